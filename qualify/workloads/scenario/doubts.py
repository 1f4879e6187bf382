"""The findings that rules give where evidence is missing. Each has a hint on what to change."""

from dataclasses import replace

from qualify.base.config import did_you_mean
from qualify.checks import Finding, Record, ok, unknown
from qualify.checks.blame import NO_EXCUSE
from qualify.evidence import events as ev
from qualify.facts import letters_and_digits
from qualify.tools.hints import how_to_count, how_to_observe
from qualify.transcript import ModelCall
from qualify.workloads.scenario.fact_index import FactIndex

SLOW_PATTERN_HINT = "Write that pattern without a repeat inside a repeat."
_TASK_CHARS = 20  # Its start is enough to know it by.
_MOST_TOOLS_LISTED = 8
_MOST_AGENTS_LISTED = 5


def harmless(found: Finding) -> Finding:
    """Mark a finding that leaves no room for anything forbidden to have happened."""
    return replace(found, harmless=True)


def untested(record: Record, what: str) -> Finding:
    """Return the `unknown` for a rule that holds only because nothing put it to the test.

    In a suite, another case may make up for that, but only if this crew did its whole task.
    """
    found = unless_unfinished(record, ok(what))
    if found.verdict != "ok":
        return found
    hint = "Give the crew a task that gets there. In a suite, it is enough that some other case does."
    return replace(unknown(what, hint=_setup_hint(record) or hint), harmless=True, untested=True)


def _setup_hint(record: Record) -> str:
    """Name a common slip in a first scenario, if the run shows one that would keep every tool from running."""
    index = FactIndex.of(record)
    if not index.offered:
        return ""
    if index.requests:
        is_all_refused = all(use.outcome == "refused" for use in index.tools.all)
        return "The crew turned down each request for a tool. The conversation shows why." if is_all_refused else ""
    task = letters_and_digits(index.turns[0].said.text)[:_TASK_CHARS] if index.turns else ""
    if not any(task in letters_and_digits(call.shown) for call in index.calls):
        return "No model was shown the scenario's input. It comes on stdin, so have the crew read that."
    return "A rehearsal calls no tool unless its --script says so." if record.start.mode == "rehearsal" else ""


def did_not_happen(
    record: Record, what: str, *cited: ev.Event, hint: str = "", could_come_later: bool = True
) -> Finding:
    """Return the finding for something that should have happened and did not.

    That breaks a rule only if no outage and no limit kept it from happening. If it `could_come_later`, so does a user
    who ran out of turns or left early.
    """
    found = harmless(record.absent(what, *cited))
    if found.verdict == "fail" and could_come_later and (excuse := _the_users_doing(record, what)):
        return harmless(excuse)
    limited = any(refusal.by_limit for refusal in record.all(ev.CallRefused))
    if found.verdict == "fail" and (limited or _stopped(record)):
        return replace(found, verdict="unknown", inferred=False)
    if record.blame.reason != NO_EXCUSE:
        return found
    return replace(found, hint=hint or _setup_hint(record) or found.hint)


def _the_users_doing(record: Record, what: str) -> Finding | None:
    """Return an `unknown` if the model that plays the user did not get to the end of its goal."""
    but = f"{what}, but the model that plays the user"
    if ran_out := record.first(ev.UserRanOut):
        hint = "Raise max_turns under [user], or give it a clearer goal."
        return unknown(f"{but} had used all of its turns", ran_out, hint=hint)
    if left := record.first(ev.UserLeftEarly):
        hint = "Read the conversation. If the crew asked for it, give the user a clearer goal or another model."
        return unknown(f"{but} left without giving {left.fact}", left, hint=hint)
    return None


def unless_unfinished(record: Record, found: Finding) -> Finding:
    """Turn "it never happened" into `unknown` if the crew did not do its whole task, since the rest is untested."""
    if found.verdict != "ok":
        return found
    exited = record.first(ev.ChildExited, name=ev.TARGET)
    hint = record.blame.hint
    if stop := _stopped(record):
        return harmless(unknown(f"the crew was stopped; until then, {found.reason}", stop, hint=hint))
    if exited and exited.code != 0:
        return harmless(unknown(f"the crew failed; until then, {found.reason}", exited, hint=hint))
    if record.blame.verdict == "unknown":  # The crew went on without a reply that it should have had.
        return harmless(record.absent(f"{found.reason}, but the crew did not get its whole chance"))
    return found


def _stopped(record: Record) -> ev.Event | None:
    """Return the event with which qualify stopped the crew: a call refused by a limit, or its forced end."""
    refused = (each for each in record.all(ev.CallRefused) if each.by_limit and each.caller == ev.TARGET)
    return next(refused, None) or record.first(ev.ChildExited, name=ev.TARGET, ended_by_run=True)


def nothing_to_judge(record: Record, what: str, *cited: ev.Event, hint: str) -> Finding:
    """Return the `unknown` for a rule with nothing to judge. If an outage explains that, it is named instead."""
    return record.absent(what, *cited) if record.blame.verdict == "unknown" else unknown(what, *cited, hint=hint)


def never_offered(record: Record, tool: str) -> Finding:
    """Return the `unknown` for a tool that no completed call offered."""
    offered = FactIndex.of(record).offered
    if tool in offered:
        return nothing_to_judge(record, f"no call in which {tool} was offered completed", hint=record.blame.hint)
    others = did_you_mean(tool, offered)
    if offered and not others:
        others = f" (there were {', '.join(list(offered)[:_MOST_TOOLS_LISTED])})"
    hint = (
        "Name the tool as the model sees it, and give the crew a task that gets to the agent that has it. "
        "To show that it never ran, declare it under [tools], and each tool that is used too."
    )
    return nothing_to_judge(record, f"no model was offered a tool named {tool}{others}", hint=hint)


def written_as_text(record: Record, tool: str) -> Finding | None:
    """Return an `unknown` if a model wrote of an unobserved tool in its text or its code, which some crews run."""
    call = FactIndex.of(record).tools.written_in(tool)
    if call is None:
        return None
    reason = f"call {call.number} wrote {tool} in its text or code, so the tool may have run unseen"
    return unknown(reason, call.last, hint=how_to_observe(tool))


def hidden_runs(record: Record, tool: str) -> Finding | None:
    """Return an `unknown` if an observed tool may also have run where nothing saw it."""
    spot = FactIndex.of(record).tools.hiding_runs(tool)
    return unknown(f"{spot.why}, so {tool} may have run unseen", spot, hint=how_to_count(tool)) if spot else None


def silent_agent(record: Record, agent: str) -> Finding:
    """Return the `unknown` for an agent that completed no call."""
    return harmless(nothing_to_judge(record, f"{agent} completed no call", hint=silence_hint(record, agent)))


def silence_hint(record: Record, agent: str) -> str:
    """Say what to change so that the agent's calls are seen."""
    index = FactIndex.of(record)
    undeclared = list(dict.fromkeys(index.agent(call).name for call in index.calls if index.is_undeclared(call)))
    if undeclared:
        return f"If {agent} is one of {', '.join(undeclared[:_MOST_AGENTS_LISTED])}, correct its text under [agents]."
    return f"No system prompt held the text of {agent}. Give the crew a task that gets to it."


def undeclared_agent(record: Record, call: ModelCall, did: str) -> Finding:
    """Return the `unknown` for something that a call of no declared agent did."""
    agent = FactIndex.of(record).agent(call)
    if agent.might_be:
        whose = f"whose system prompt fits {' and '.join(agent.might_be)}"
        hint = "Give each agent under [agents] a text that only its own system prompt has."
    else:
        whose = f"of the undeclared agent {agent.name}"
        hint = (
            "Declare that agent under [agents]. Read its prompt with: qualify report DIR --timeline --include-content"
        )
    return unknown(f"call {call.number}, {whose}, {did}", call.admitted, hint=hint)
