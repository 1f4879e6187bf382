"""Checks on any world: that its residents lived, and answered."""

from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.core import check
from qualify.evidence import events as ev
from qualify.workloads.hosted.attribution import Attribution


@check("residents.survived", needs_sealed_log=True)
def no_resident_exited(record: Record) -> Finding:
    if exited := record.first(ev.ResidentExited):
        return fail(f"{exited.actor} {exited.reason}", exited, hint=f"Read its output in private/{exited.actor}.log.")
    return ok("no resident exited before the world was stopped", *record.all(ev.ResidentJoined))


@check("requests.answered", needs_sealed_log=True)
def every_request_was_answered(record: Record) -> Finding:
    """Pass if each request got an answer. One that was still open when the world was stopped is no one's fault."""
    attribution = Attribution(record)
    closed = [each for each in record.all(ev.RequestClosed) if each.reason != "shutdown"]
    hint = "Find them with: qualify report DIR --timeline"
    if dropped := [
        each for each in closed if attribution.was_dropped(record.first(ev.RequestOpened, request=each.request))
    ]:
        return fail(f"the residents dropped {count(len(dropped), 'request')}", *dropped, hint=hint)
    if closed:
        reason = f"{count(len(closed), 'request')} met an outage, a limit, or a client that gave up"
        return unknown(reason, *closed, hint=hint)
    if answers := record.all(ev.RequestAnswered):
        return ok(f"{count(len(answers), 'request')} answered, and none dropped", *answers)
    return unknown("no request came")


@check("residents.started")
def every_resident_joined(record: Record) -> Finding:
    world = record.first(ev.WorldCreated)
    if world is None:
        return record.absent("the world never started")
    joins = {join.actor: join for join in record.all(ev.ResidentJoined)}
    if missing := [name for name in world.residents if name not in joins]:
        return record.absent(f"{' and '.join(missing)} did not join")
    return ok(f"{', '.join(world.residents)} joined", *joins.values())
