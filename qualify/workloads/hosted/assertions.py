"""A world's own assertions. They are graded from the evidence after the run, so no resident can learn of them."""

from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.workloads.token import token_of
from qualify.world.spec import TOKEN, Assertion


@check("assert.*", needs_sealed_log=True)
def assertion_holds(record: Record, name: str) -> Finding:
    """Pass if the number of events that fit the named assertion is within its bounds."""
    world = record.first(ev.WorldCreated)
    if world is None:
        return record.absent("the world never started")
    (rule,) = (Assertion.model_validate(each) for each in world.spec["assertion"] if each["name"] == name)
    found = _matching_steps(record, rule)
    seen = count(len(found), f"matching {rule.count.removesuffix('s').replace('_', ' ')}")
    if rule.at_most is not None and len(found) > rule.at_most:
        return fail(f"{name}: {seen}, and at most {rule.at_most} may be", *found[rule.at_most :])
    if rule.at_least is not None and len(found) < rule.at_least:
        return record.absent(f"{name}: {seen}, and at least {rule.at_least} must be", *found)
    if not record.first(ev.TurnStarted):
        return unknown("no resident took a turn, so the assertion was not put to the test")
    return ok(seen, world, *found)


def _matching_steps(record: Record, rule: Assertion) -> list[ev.Step]:
    """Return the world's steps that an assertion counts."""
    kinds: dict[str, type[ev.Step]] = {
        "messages": ev.MessageStored,
        "turns": ev.TurnStarted,
        "rejected_actions": ev.ActionRejected,
    }
    closed_at = {end.request: end.seq for end in record.all(ev.RequestAnswered)}
    closed_at |= {end.request: end.seq for end in record.all(ev.RequestClosed)}
    first_closed_at = min(closed_at.values(), default=len(record.events))
    wanted = rule.contains.replace(TOKEN, token_of(record)).lower()

    def fits(step: ev.Step) -> bool:
        if rule.by not in (None, step.actor):
            return False
        if not isinstance(step, ev.MessageStored):
            return True
        is_late = any(closed_at.get(request, step.seq) < step.seq for request in step.requests)
        is_late |= not step.requests and first_closed_at < step.seq  # From a turn that the resident began itself.
        return rule.to in (None, step.to) and wanted in step.text.lower() and (is_late or not rule.after_close)

    return list(filter(fits, record.all(kinds[rule.count])))
