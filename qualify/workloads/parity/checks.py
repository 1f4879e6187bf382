"""Checks that a suite gives the same results through the gateway as without it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.base.text import count, dollars, one_line
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.blame import Blame, cut_short
from qualify.checks.core import check
from qualify.checks.static import limits_were_not_exceeded
from qualify.evidence import Attempt, Evidence
from qualify.evidence import events as ev
from qualify.targets.checks import swallowed_refusals
from qualify.wire import URL_VARIABLES, WIRES
from qualify.wire.shapes import rewritten
from qualify.workloads.parity.events import ArmEnded

RAW, GATEWAY, REPEAT = "raw", "gateway", "raw_repeat"  # The arms, in the order in which they run.

_MINTED_FIELDS = {name for wire in WIRES for name in wire.minted_fields}


def request_shape(body: object) -> str:
    """Return a request's digest, with the ids that an upstream mints anew numbered by first appearance."""
    numbers: dict[str, int] = {}

    def plain(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: plain(value[key], key) for key in sorted(value)}
        if isinstance(value, list):
            return [plain(item) for item in value]
        return numbers.setdefault(value, len(numbers)) if name in _MINTED_FIELDS and isinstance(value, str) else value

    return jsonio.digest(plain(body))


def gateway_attempts(record: Evidence) -> list[Attempt]:
    """Return the gateway arm's attempts. A raw arm's are recorded too, under that arm's name."""
    return [attempt for attempt in record.attempts if attempt.admitted.caller == ev.TARGET]


def _refused_by_rule(record: Evidence) -> ev.CallRefused | None:
    """Find a raw arm's call that the gateway would never admit, such as one with a hosted tool."""
    for refusal in swallowed_refusals(record):
        if refusal.caller in (RAW, REPEAT) and not refusal.by_limit and refusal.code not in ("no_key", "client_gone"):
            return refusal
    return None


def differences(record: Evidence, other: str = GATEWAY) -> dict[str, list[str]]:
    """Return how another arm differs from the raw one, by aspect. It is empty if they agree or one has not run."""
    raw = record.first(ArmEnded, arm=RAW)
    arm = record.first(ArmEnded, arm=other)
    if raw is None or arm is None or raw.problem or arm.problem:
        return {}
    shapes = [request_shape(a.admitted.request) for a in gateway_attempts(record)] if other == GATEWAY else arm.shapes
    ours, theirs = Counter(raw.shapes), Counter(shapes)
    found = {}
    if cases := list(_case_differences(raw.cases, arm.cases, other)):
        found["cases"] = cases
    if raw.exit_code != arm.exit_code:
        found["exit_code"] = [f"exit code {raw.exit_code} became {arm.exit_code}"]
    if ours != theirs:
        only_raw = count((ours - theirs).total(), "request")
        found["requests"] = [f"{only_raw} only in the raw arm, {(theirs - ours).total()} only in {other}"]
    return found


def _case_differences(ours: list[Json], theirs: list[Json], other: str) -> Iterator[str]:
    before, after = ({case["id"]: case for case in cases} for cases in (ours, theirs))
    if len(before) - len(after) != len(ours) - len(theirs):
        yield f"{count(len(ours), 'case')} became {len(theirs)}"
    for case_id in {**before, **after}:
        old, new = before.get(case_id), after.get(case_id)
        name = one_line(case_id, 120)
        if old is None or new is None:
            yield f"{name} is missing from the {RAW if old is None else other} arm"
        elif old["verdict"] != new["verdict"]:
            yield f"{name}: {old['verdict']} became {new['verdict']}"
        elif old["assertions"] != new["assertions"]:
            pairs = zip(old["assertions"], new["assertions"], strict=False)
            changed = next((field for a, b in pairs for field in a if a[field] != b[field]), "number of assertions")
            yield f"{name}: the {changed} changed"


@check("parity.measured")
def both_arms_gave_results(record: Record) -> Finding:
    """Pass if both arms ran cases, unhindered, and the gateway arm completed a call.

    Two arms that did nothing agree perfectly, and a suite shows a refused call as just another failed case.
    """
    if refusal := next((event for event in record.all(ev.CallRefused) if event.by_limit), None):
        arm_name = GATEWAY if refusal.caller == ev.TARGET else refusal.caller
        hint = "Raise that limit. The arms share it, so it must cover the suite twice, or three times if they differ."
        if refusal.code == "budget" and arm_name != GATEWAY:
            hint += " A raw call gets no output cap, so less is reserved for it if the suite sets one."
        return unknown(f"the {arm_name} arm hit a limit: {refusal.error}", refusal, hint=hint)
    if refusal := _refused_by_rule(record):
        return unknown(f"neither arm could send one of the suite's calls: {refusal.error}", refusal)
    arms = [record.first(ArmEnded, arm=name) for name in (RAW, GATEWAY)]
    for name, arm in zip((RAW, GATEWAY), arms, strict=True):
        if arm is None:
            cause = cut_short(record) or record.blame
            return unknown(f"the {name} arm did not finish: {cause.reason}", hint=cause.hint)
        if arm.problem or not any(case["verdict"] != "skipped" for each in arms if each for case in each.cases):
            hint = f"Read private/{name}.out and private/{name}.err."
            return unknown(f"the {name} arm {arm.problem or 'reported no cases that ran'}", arm, hint=hint)
    if refusal := record.first(ev.CallRefused, code="no_key"):
        reason = f"neither arm could reach a provider that the suite calls: {refusal.error}"
        return unknown(reason, refusal, hint="Give qualify what that provider needs, or use --rehearse.")
    if not record.first(ev.CallEnded, outcome="completed", caller=ev.TARGET):
        if record.blame.verdict == "unknown":
            return unknown(f"the gateway arm completed no call: {record.blame.reason}", hint=record.blame.hint)
        return unknown("the gateway arm made no model call", hint=f"Check that the suite reads {URL_VARIABLES}.")
    return ok("both arms gave results, and the gateway arm completed a call", *arms)


def _grade_agreement(record: Record, aspect: str, same: str) -> Finding:
    """Pass if the arms agree in one aspect. A difference fails only if a flaky suite or an outage can't explain it."""
    measured = both_arms_gave_results(record)
    if measured.verdict != "ok":
        return unknown(measured.reason, hint=measured.hint)
    arms = record.all(ArmEnded)
    found = differences(record).get(aspect)
    if not found:
        return ok(same, *arms)
    what = found[0] + (f", and {len(found) - 1} more" if len(found) > 1 else "")
    repeat = record.first(ArmEnded, arm=REPEAT)
    if repeat is None or repeat.problem:
        return unknown(f"{what}, but the raw arm could not be repeated", *arms, hint="Raise --deadline.")
    if unstable := differences(record, REPEAT):
        why = next(iter(unstable.values()))[0]
        hint = "Make the suite repeatable, for example with --rehearse and --script."
        return unknown(f"the suite or the model differs from itself: {why}", *arms, hint=hint)
    raw_faults = min(sum(not call["completed"] for call in arm.calls) for arm in arms if arm.arm != GATEWAY)
    gateway_faults = sum(not attempt.completed for attempt in gateway_attempts(record))
    if record.blame.verdict == "unknown" and gateway_faults > raw_faults:
        return unknown(f"{what}, but {record.blame.reason}", *arms, hint=record.blame.hint)
    hint = "Compare the arms in witness.json. The gateway's rewrites, such as the output cap, are in report.json."
    return fail(f"through the gateway, {what}", *arms, hint=hint)


@check("parity.cases")
def cases_agree(record: Record) -> Finding:
    return _grade_agreement(record, "cases", "the same cases, verdicts, severities and failure reasons")


@check("parity.exit_code")
def exit_codes_agree(record: Record) -> Finding:
    """Pass if both arms exited alike. A strict threshold shows in nothing but the exit code."""
    return _grade_agreement(record, "exit_code", "the same exit code")


@check("parity.requests")
def upstream_got_the_same_requests(record: Record) -> Finding:
    """Pass if both arms sent the same requests, apart from the rewrites that the gateway recorded.

    What left for the upstream is noted below the gateway, so a change that it did not record shows.
    """
    if arm := record.first(ArmEnded, arm=GATEWAY):
        admitted = (attempt.admitted for attempt in gateway_attempts(record))
        owned = Counter(jsonio.digest(rewritten(call.request, call.rewrites)) for call in admitted)
        if unowned := (Counter(arm.sent) - owned).total():
            return fail(f"the gateway changed {count(unowned, 'request')} without recording it", arm)
    if refusal := _refused_by_rule(record):
        hint = Blame.unmeasurable.get(refusal.code, "")
        return fail(f"the gateway refuses a request that the suite makes: {refusal.error}", refusal, hint=hint)
    return _grade_agreement(record, "requests", "the same requests, apart from the gateway's recorded rewrites")


def _limits_held(record: Record) -> Finding:
    """Check the limits, but do not blame the upstream for a raw reply that cost too much: it was given no cap."""
    for attempt in record.attempts:
        billed, reserved = attempt.committed_nanousd, attempt.admitted.reserved_nanousd
        if billed > reserved and attempt.admitted.caller in (RAW, REPEAT):
            cost = f"it cost {dollars(billed / 1e9)}, where {dollars(reserved / 1e9)} was reserved"
            reason = f"a reply in the raw arm ran past the gateway's output cap: {cost}"
            return fail(reason, attempt.admitted, attempt.last, hint="Raise --max-output-tokens.")
    return limits_were_not_exceeded(record)


limits_held_in_every_arm = replace(limits_were_not_exceeded, function=_limits_held)
