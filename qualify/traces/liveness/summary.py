"""Turns what was counted of traces into a survey of the residents."""

import math
from collections import Counter, defaultdict

from qualify.base.text import count
from qualify.traces.liveness.counting import PICO, tool_counter
from qualify.traces.liveness.model import Activity, Question, Repeat, Survey, WorkCount, duration_text, judge
from qualify.traces.liveness.tally import OTHERS, Account, Owner, Tally
from qualify.traces.spans.span import Trace

BLIND_SPOTS = (
    "Traces hold only spans that have ended, so they can't show that an agent is dead or idle, a hung model call, "
    "or retries inside an SDK."
)
STUCK_S = 86400  # How long a receiver waits for a turn's end. The process that had it may be long gone.
LAG_S = 30  # Spans that a receiver took while a question waited its turn count as of that question's moment.
NO_SERVICE = "(unnamed)"

_NOTES = {
    "unreadable": ("span", "Skipped {} without a readable id or start time."),
    "repeated": ("span", "Skipped {} that the source repeats."),
    "other": ("span", "Skipped {} of other kinds than agents, model calls and tools, except to find parents."),
    "later": ("span", "Skipped {} that began after the moment asked about."),
    "nameless": ("call", "Skipped {} with no agent's name there or on any ancestor, and nothing amiss."),
    "unpriced": ("call", "Costs leave out {} to models with no known price."),
    "split": ("time", "A trace was too long to hold, {}, so its parts were read apart."),
    "forgotten": ("silent resident", "Forgot {} to make room for others."),
}


def summarize(settled: Tally, unsettled: Tally, waiting: dict[str, Trace], question: Question) -> Survey:
    """Merge two tallies into a survey: that of the traces that are done with, and that of those still `waiting`."""
    skipped = Counter(settled.skipped)
    skipped.update(unsettled.skipped)
    with_agents = settled.services_with_agents | unsettled.services_with_agents
    oldest = -math.inf if settled.question else question.at - max(STUCK_S, question.window_s)
    ends = _oldest_loose_ends(settled, unsettled, waiting, oldest)
    named: dict[str, list[tuple[Owner, Account]]] = defaultdict(list)
    for tally in (settled, unsettled):
        for owner, account in tally.accounts.items():
            named[owner[0]].append((owner, account))
    residents = []
    for name in sorted(named):
        owners, accounts = zip(*named[name], strict=True)
        seen = _activity(name or NO_SERVICE, accounts, settled, question)
        unpriced = seen.counts.pop("unpriced", 0)
        lost = (account.lost_end for account in accounts if account.lost_end > oldest)
        age = question.at - min(*(ends[owner] for owner in owners), *lost, math.inf)
        if age > question.stall_after_s:
            seen.doubt = f"possibly stalled: a turn that was under way {duration_text(age)} ago has no recorded end"
        if seen.last_seen > question.at + LAG_S and not settled.question:
            seen.doubt = "spans have come since the moment asked about, and a receiver keeps no history"
        if OTHERS in owners:
            if seen.last_seen < question.at - question.window_s and not seen.doubt:
                continue
            seen.doubt = f"there are more than {count(settled.most, 'resident')}, and the rest can't be told apart"
        # A service that names no agent is taken to be one. One that does is shown only for trouble that has no name.
        if not any(is_agent for _, is_agent in owners) and (not name or name in with_agents):
            state, reason = judge(seen, question)
            if state in ("working", "unknown") and not reason.startswith("possibly"):
                skipped["nameless"] += seen.calls
                continue
        skipped["unpriced"] += unpriced
        residents.append(seen)
    notes = [form.format(count(skipped[what], noun)) for what, (noun, form) in _NOTES.items() if skipped[what] > 0]
    if question.window_s > settled.window_s:
        notes.append(f"Counts reach back only {duration_text(settled.window_s)}, which is all that is kept.")
    return Survey(residents, [*notes, BLIND_SPOTS])


def _oldest_loose_ends(
    settled: Tally, unsettled: Tally, waiting: dict[str, Trace], not_before: float
) -> dict[Owner, float]:
    """Return since when each owner has had a turn with no recorded end. That is infinity if it has none."""
    ends: dict[Owner, float] = defaultdict(lambda: math.inf)
    for tally in (settled, unsettled):
        for trace_id, loose in tally.loose_ends.items():
            for key, (owner, since) in loose.items():
                has_come = tally is settled and key.removesuffix(" open") in waiting.get(trace_id, ())
                if since > not_before and not has_come:
                    owner = owner if owner in tally.accounts else OTHERS
                    ends[owner] = min(ends[owner], since)
    return ends


def _activity(name: str, accounts: tuple[Account, ...], tally: Tally, question: Question) -> Activity:
    """Merge the accounts of one name. In a receiver, times after the moment asked about are moved back to it."""
    seen = Activity(name)
    parts = [account.seen for account in accounts]
    now = math.inf if tally.question else question.at
    seen.last_seen = max(account.latest for account in accounts)
    seen.last_completed_call = min(now, max(part.last_completed_call or 0 for part in parts)) or None
    seen.last_finished_turn = min(now, max(part.last_finished_turn or 0 for part in parts)) or None
    seen.oldest_open_turn = min((part.oldest_open_turn for part in parts if part.oldest_open_turn), default=None)
    for failure in {each for part in parts for each in (*part.failures, part.last_failed_call, part.last_failed_turn)}:
        if failure:
            seen.note_failure(failure._replace(at=min(now, failure.at)))
    for account in accounts:
        seen.counts.update(tally.counts(account, question))
        seen.repeats += [each._replace(at=min(now, each.at)) for each in account.repeats]
    answered = max(account.answered for account in accounts)
    if asked := {when for account in accounts for when in account.asked if when > answered}:
        seen.repeats.append(Repeat(min(now, max(asked)), "", len(asked), is_exact=False))
    seen.repeats.sort()
    seen.counts = +seen.counts  # Drops the counts that came to zero.
    seen.turns = WorkCount(seen.counts.pop("turns_finished", 0), seen.counts.pop("turns_failed", 0))
    seen.tools = _take_tool_results(seen.counts, accounts, question)
    picousd = seen.counts.pop("picousd", 0)
    seen.cost_usd = picousd / PICO if any(part.cost_usd is not None for part in parts) else None
    return seen


def _take_tool_results(counts: Counter[str], accounts: tuple[Account, ...], question: Question) -> dict[str, WorkCount]:
    """Move each tool's runs out of the counts, and give it its latest error."""
    errors = sorted((latest, name) for account in accounts for name, latest in account.tool_errors.items())
    latest_error = {name: error for (_, error), name in errors}
    results = {}
    for name, error in latest_error.items():
        done = counts.pop(tool_counter(name, failed=False), 0)
        failed = counts.pop(tool_counter(name, failed=True), 0)
        worked_at = max(account.tool_worked_at.get(name, 0) for account in accounts)
        failures = (at for account in accounts for at in account.tool_failed_at.get(name, ()))
        in_a_row = sum(at > worked_at and question.in_window(at) for at in failures)
        results[name] = WorkCount(done, failed, error, in_a_row)
    return results
