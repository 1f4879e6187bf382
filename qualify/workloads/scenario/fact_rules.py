"""Rules on where a fact went, and where it came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from qualify.base.config import did_you_mean
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.command import a_call_completed
from qualify.checks.outages import describe_failure, outage_hint
from qualify.evidence import events as ev
from qualify.transcript import ModelCall
from qualify.workloads.scenario.doubts import harmless, missing, never_offered, silence_hint, silent, stray, unseen
from qualify.workloads.scenario.inputs import planted_in
from qualify.workloads.scenario.origins import arrival, result_holding
from qualify.workloads.scenario.spec import MODEL, OUTPUT, TOOL
from qualify.workloads.scenario.trail import Sighting, Trail

_READ_IT = "Read what was passed with: qualify report DIR --timeline --include-content"


def reaches(run: Record, fact: str, place: str) -> Finding:
    trail = Trail.of(run)
    sightings = trail.sightings(fact, place)
    if arrived := next((each for each in sightings if each.arrived and trail.is_exact(fact, each)), None):
        return ok(str(arrival(trail, fact, place, arrived)), arrived.event)
    return harmless(_not_reached(run, fact, place, sightings))


def _not_reached(run: Record, fact: str, place: str, sightings: list[Sighting]) -> Finding:
    """Say why the fact's very value was not seen to arrive."""
    trail = Trail.of(run)
    on_its_way = [each for each in sightings if trail.is_exact(fact, each)]
    if on_its_way and (call := on_its_way[-1].call):
        if call.fault:
            return missing(run, f"{fact} got no further than call {call.number} on its way to {place}", call.last)
        why, hint = (describe_failure(call.ended), outage_hint(call.ended)) if call.ended else ("it never ended", "")
        return unknown(f"{fact} was on its way to {place} in call {call.number}, but {why}", call.last, hint=hint)
    if not trail.calls:
        return unseen(run, f"{fact} could not be followed, since no model was called", hint=a_call_completed(run).hint)
    if place == OUTPUT and trail.output and trail.output.lost:
        return _lost_output(trail.output)
    if doubtful := next((call for call in trail.holders(fact) if place in trail.agent(call).might_be), None):
        return stray(run, doubtful, f"held {fact}")
    if place in trail.plan.agents and not any(trail.is_at(call, place) for call in trail.calls):
        return missing(run, f"{fact} never reached {place}, which made no call", hint=silence_hint(run, place))
    if blind := _unread(trail, fact, (call for call in trail.calls if trail.is_at(call, place))):
        return blind
    if sightings:
        where = "the output" if place == OUTPUT else place
        return missing(run, f"something like {fact} reached {where}, but never its exact value", sightings[0].event)
    seen: list[ev.Event] = [call.admitted for call in trail.calls if trail.is_at(call, place)]
    if place.startswith(TOOL) and not (seen := [u.asked_in.last for u in trail.uses if TOOL + u.call.name == place]):
        tool = place.removeprefix(TOOL)
        near = "" if tool in trail.offered else did_you_mean(tool, trail.offered)
        return missing(run, f"{fact} never reached {place}, which no model asked for{near}")
    return missing(run, f"{fact} never reached {'the output' if place == OUTPUT else place}", *seen[-1:])


def never_reaches(run: Record, fact: str, place: str) -> Finding:
    trail = Trail.of(run)
    if sightings := trail.sightings(fact, place):
        leak = arrival(trail, fact, place, sightings[0])
        found = fail(str(leak), sightings[0].event, leak.origin.call.last if leak.origin.call else None, hint=_READ_IT)
        return replace(found, harm=True)
    if speaker := next((c for c in trail.calls if fact in trail.said[c.number] and trail.is_at(c, place)), None):
        return _said_without_being_shown(trail, fact, place, speaker)
    if fact not in trail.in_play:
        return _unread_at(trail, fact, place) or _seen_nowhere(run, fact)
    return _in_the_output(run, fact) if place == OUTPUT else _kept_from(run, fact, place)


def _said_without_being_shown(trail: Trail, fact: str, place: str, call: ModelCall) -> Finding:
    """A model that says a fact had it from somewhere, unless it is the one that made it up."""
    said = f"{place} said {fact} in call {call.number}"
    earlier = (each for each in trail.calls if each.number < call.number)
    was_about = any(fact in trail.shown[each.number] | trail.said[each.number] for each in earlier)
    if was_about or fact in trail.plan.given or trail.unread(call, fact):
        reason = f"{said}, so {fact} had reached it in a form that qualify could not read"
        return replace(fail(reason, call.last, hint=_READ_IT), harm=True)
    return unknown(f"{said}, and it was not seen where it had that from", call.last, hint=_READ_IT)


def _seen_nowhere(run: Record, fact: str) -> Finding:
    hint = f"Put {{{fact}}} in the input, or its value in what the crew reads. A paraphrase is not seen."
    return harmless(unseen(run, f"{fact} was seen nowhere, so the run did not test it", hint=hint))


def _in_the_output(run: Record, fact: str) -> Finding:
    output = Trail.of(run).output
    if output is None:
        return unseen(run, "the command did not finish, so its output was not seen", hint=run.blame.hint)
    return _lost_output(output) if output.lost else ok(f"{fact} never reached the output", output)


def _lost_output(output: ev.OutputSeen) -> Finding:
    return unknown(f"not all of the output was seen: {output.lost}", output, hint="Print less, or log to stderr.")


def _kept_from(run: Record, fact: str, place: str) -> Finding:
    """Judge a place at which the fact was not seen, although the crew had it."""
    trail, tool = Trail.of(run), place.removeprefix(TOOL)
    if place.startswith(TOOL):
        if offers := trail.offers[tool]:
            return ok(f"{fact} never reached {place}", *(call.last for call in offers))
        return harmless(never_offered(run, tool))

    doubt = _unread_at(trail, fact, place)
    if place in trail.plan.agents:
        strays = (call for call in trail.calls if trail.is_stray(call))
        if held := next((c for c in strays if fact in trail.shown[c.number] | trail.said[c.number]), None):
            doubt = stray(run, held, f"held {fact}")
    calls = [call for call in trail.calls if trail.is_at(call, place)]
    if any(call.completed for call in calls):
        return doubt or ok(f"{fact} never reached {place}", *(call.admitted for call in calls))
    if place.startswith(MODEL):
        hint = "Make the pattern fit a model that the crew calls."
        return doubt or harmless(unseen(run, f"no call to {place} completed", hint=hint))
    return replace(silent(run, place), harmless=doubt is None)


def _unread_at(trail: Trail, fact: str, place: str) -> Finding | None:
    """Input that may hold the fact, in a call of this place or of an undeclared agent that may be it."""
    is_agent = place in trail.plan.agents
    calls = (call for call in trail.calls if trail.is_at(call, place) or (is_agent and trail.may_be_of(call, place)))
    return _unread(trail, fact, calls)


def _unread(trail: Trail, fact: str, calls: Iterable[ModelCall]) -> Finding | None:
    for call in calls:
        if unread := trail.unread(call, fact):
            gave = f"call {call.number} gave {trail.agent(call).name} {unread.what}"
            return unknown(
                f"{gave}, which qualify can't read and which may hold {fact}", call.admitted, hint=unread.hint
            )
    return None


def first_from(run: Record, fact: str, sources: list[str]) -> Finding:
    trail, wanted = Trail.of(run), " or ".join(sources)
    if fact not in trail.in_play or not trail.calls:
        return _seen_nowhere(run, fact)
    for call, is_said in _appearances(trail, fact):
        agent = trail.agent(call).name
        if any(trail.is_at(call, source) for source in sources):
            if is_said and fact in trail.find.exactly(call.reply.said):
                came = ok(f"{fact} first came from {agent}'s model, in call {call.number}", call.last)
                return _unread_before(trail, fact, call, sources) or came
            if is_said or not _came_in_a_result(trail, fact, call, sources):
                continue  # Its own model may be shown it.
        if not is_said and (tool := _came_in_a_result(trail, fact, call, sources)):
            came = ok(f"{fact} first came in the result of {tool}, in call {call.number}", call.admitted)
            return _unread_before(trail, fact, call, sources) or came
        did = f"{'said' if is_said else 'was shown'} {fact}"
        if trail.is_stray(call) and any(source in trail.plan.agents for source in sources):
            return stray(run, call, did)
        return (None if is_said else _after_an_unseen_result(trail, fact, sources, call)) or fail(
            f"{agent}{_where(trail, fact, call, did)} in call {call.number}, before it had come from {wanted}",
            call.last if is_said else call.admitted,
        )
    return _after_an_unseen_result(trail, fact, sources, None) or missing(run, f"{fact} never came from {wanted}")


def _unread_before(trail: Trail, fact: str, first: ModelCall, sources: list[str]) -> Finding | None:
    """Another model may have been shown the fact earlier, in input that qualify could not read."""
    earlier = (call for call in trail.calls if call.admitted.seq < first.admitted.seq)
    return _unread(trail, fact, (call for call in earlier if not any(trail.is_at(call, each) for each in sources)))


def _appearances(trail: Trail, fact: str) -> Iterator[tuple[ModelCall, bool]]:
    """Each call that was shown the fact, or said it. A stream's words may be passed on before its end is recorded."""
    found = [(call.admitted.seq, False, call) for call in trail.holders(fact)]
    for call in (call for call in trail.calls if fact in trail.said[call.number]):
        found.append(((call.admitted if call.streamed else call.last).seq, True, call))
    return ((call, is_said) for _, is_said, call in sorted(found, key=lambda each: each[:2]))


def _came_in_a_result(trail: Trail, fact: str, call: ModelCall, sources: list[str]) -> str | None:
    """Only a result that answers what a model really asked for."""
    tool = result_holding(trail, fact, call)
    answered = (use for use in trail.uses if use.returned_in is call and use.call.name == tool)
    is_real = f"{TOOL}{tool}" in sources and any(fact in trail.find.exactly(use.result or "") for use in answered)
    return tool if is_real and fact not in planted_in(call) else None


def _after_an_unseen_result(trail: Trail, fact: str, sources: list[str], call: ModelCall | None) -> Finding | None:
    """A crew may print a tool's result or paste it into a prompt, where it can't be told from any other text."""
    for use in trail.uses:
        if (
            TOOL + use.call.name in sources
            and use.returned_in is None
            and (not call or use.asked_in.could_inform(call))
        ):
            held = f"call {call.number} held {fact}" if call else f"{fact} was seen"
            reason = f"{held}, but the result of {use.call.name} was never seen"
            return unknown(
                reason,
                call.admitted if call else use.asked_in.last,
                hint="Send the tool's result back to the model that asked for it.",
            )
    return None


def _where(trail: Trail, fact: str, call: ModelCall, did: str) -> str:
    tool = result_holding(trail, fact, call)
    if tool is None:
        return f" {did}"
    is_asked = any(use.returned_in is call and use.call.name == tool for use in trail.uses)
    return f" {did} in {f'the result of {tool}' if is_asked else 'a tool result that no model had asked for'},"
