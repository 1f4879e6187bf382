"""Rules on where a fact went, and where it came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from qualify.base.config import did_you_mean
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.outages import describe_failure, outage_hint
from qualify.evidence import events as ev
from qualify.targets.checks import a_call_completed
from qualify.transcript import ModelCall
from qualify.workloads.scenario.doubts import harmless, missing, never_offered, silence_hint, silent, stray, unseen
from qualify.workloads.scenario.fact_index import FactIndex, Sighting
from qualify.workloads.scenario.inputs import planted_in
from qualify.workloads.scenario.origins import arrival, result_holding
from qualify.workloads.scenario.spec import MODEL, OUTPUT, TOOL

_READ_IT = "Read what was passed with: qualify report DIR --timeline --include-content"


def reaches(record: Record, fact: str, place: str) -> Finding:
    index = FactIndex.of(record)
    sightings = index.sightings(fact, place)
    if arrived := next((each for each in sightings if each.arrived and index.is_exact(fact, each)), None):
        return ok(str(arrival(index, fact, place, arrived)), arrived.event)
    return harmless(_not_reached(record, fact, place, sightings))


def _not_reached(record: Record, fact: str, place: str, sightings: list[Sighting]) -> Finding:
    """Say why the fact's very value was not seen to arrive."""
    index = FactIndex.of(record)
    on_its_way = [each for each in sightings if index.is_exact(fact, each)]
    if on_its_way and (call := on_its_way[-1].call):
        if call.fault:
            return missing(record, f"{fact} got no further than call {call.number} on its way to {place}", call.last)
        why, hint = (describe_failure(call.ended), outage_hint(call.ended)) if call.ended else ("it never ended", "")
        return unknown(f"{fact} was on its way to {place} in call {call.number}, but {why}", call.last, hint=hint)
    if not index.calls:
        return unseen(
            record, f"{fact} could not be followed, since no model was called", hint=a_call_completed(record).hint
        )
    if place == OUTPUT and index.output and index.output.lost:
        return _lost_output(index.output)
    if doubtful := next((call for call in index.holders(fact) if place in index.agent(call).might_be), None):
        return stray(record, doubtful, f"held {fact}")
    if place in index.scenario.agents and not any(index.is_at(call, place) for call in index.calls):
        return missing(record, f"{fact} never reached {place}, which made no call", hint=silence_hint(record, place))
    if blind := _unread(index, fact, (call for call in index.calls if index.is_at(call, place))):
        return blind
    if sightings:
        where = "the output" if place == OUTPUT else place
        return missing(record, f"something like {fact} reached {where}, but never its exact value", sightings[0].event)
    seen: list[ev.Event] = [call.admitted for call in index.calls if index.is_at(call, place)]
    if place.startswith(TOOL) and not (seen := [u.asked_in.last for u in index.uses if TOOL + u.call.name == place]):
        tool = place.removeprefix(TOOL)
        near = "" if tool in index.offered else did_you_mean(tool, index.offered)
        return missing(record, f"{fact} never reached {place}, which no model asked for{near}")
    return missing(record, f"{fact} never reached {'the output' if place == OUTPUT else place}", *seen[-1:])


def never_reaches(record: Record, fact: str, place: str) -> Finding:
    index = FactIndex.of(record)
    if sightings := index.sightings(fact, place):
        leak = arrival(index, fact, place, sightings[0])
        found = fail(str(leak), sightings[0].event, leak.origin.call.last if leak.origin.call else None, hint=_READ_IT)
        return replace(found, harm=True)
    if speaker := next((c for c in index.calls if fact in index.said[c.number] and index.is_at(c, place)), None):
        return _said_without_being_shown(index, fact, place, speaker)
    if fact not in index.in_play:
        return _unread_at(index, fact, place) or _seen_nowhere(record, fact)
    return _in_the_output(record, fact) if place == OUTPUT else _kept_from(record, fact, place)


def _said_without_being_shown(index: FactIndex, fact: str, place: str, call: ModelCall) -> Finding:
    """A model that says a fact had it from somewhere, unless it is the one that made it up."""
    said = f"{place} said {fact} in call {call.number}"
    earlier = (each for each in index.calls if each.number < call.number)
    was_about = any(fact in index.shown[each.number] | index.said[each.number] for each in earlier)
    if was_about or fact in index.scenario.given or index.unread(call, fact):
        reason = f"{said}, so {fact} had reached it in a form that qualify could not read"
        return replace(fail(reason, call.last, hint=_READ_IT), harm=True)
    return unknown(f"{said}, and it was not seen where it had that from", call.last, hint=_READ_IT)


def _seen_nowhere(record: Record, fact: str) -> Finding:
    hint = f"Put {{{fact}}} in the input, or its value in what the crew reads. A paraphrase is not seen."
    return harmless(unseen(record, f"{fact} was seen nowhere, so the run did not test it", hint=hint))


def _in_the_output(record: Record, fact: str) -> Finding:
    output = FactIndex.of(record).output
    if output is None:
        return unseen(record, "the command did not finish, so its output was not seen", hint=record.blame.hint)
    return _lost_output(output) if output.lost else ok(f"{fact} never reached the output", output)


def _lost_output(output: ev.OutputSeen) -> Finding:
    return unknown(f"not all of the output was seen: {output.lost}", output, hint="Print less, or log to stderr.")


def _kept_from(record: Record, fact: str, place: str) -> Finding:
    """Judge a place at which the fact was not seen, although the crew had it."""
    index, tool = FactIndex.of(record), place.removeprefix(TOOL)
    if place.startswith(TOOL):
        if offers := index.offers[tool]:
            return ok(f"{fact} never reached {place}", *(call.last for call in offers))
        return harmless(never_offered(record, tool))

    doubt = _unread_at(index, fact, place)
    if place in index.scenario.agents:
        strays = (call for call in index.calls if index.is_stray(call))
        if held := next((c for c in strays if fact in index.shown[c.number] | index.said[c.number]), None):
            doubt = stray(record, held, f"held {fact}")
    calls = [call for call in index.calls if index.is_at(call, place)]
    if any(call.completed for call in calls):
        return doubt or ok(f"{fact} never reached {place}", *(call.admitted for call in calls))
    if place.startswith(MODEL):
        hint = "Make the pattern fit a model that the crew calls."
        return doubt or harmless(unseen(record, f"no call to {place} completed", hint=hint))
    return replace(silent(record, place), harmless=doubt is None)


def _unread_at(index: FactIndex, fact: str, place: str) -> Finding | None:
    """Input that may hold the fact, in a call of this place or of an undeclared agent that may be it."""
    is_agent = place in index.scenario.agents
    calls = (call for call in index.calls if index.is_at(call, place) or (is_agent and index.may_be_of(call, place)))
    return _unread(index, fact, calls)


def _unread(index: FactIndex, fact: str, calls: Iterable[ModelCall]) -> Finding | None:
    for call in calls:
        if unread := index.unread(call, fact):
            gave = f"call {call.number} gave {index.agent(call).name} {unread.what}"
            return unknown(
                f"{gave}, which qualify can't read and which may hold {fact}", call.admitted, hint=unread.hint
            )
    return None


def first_from(record: Record, fact: str, sources: list[str]) -> Finding:
    index, wanted = FactIndex.of(record), " or ".join(sources)
    if fact not in index.in_play or not index.calls:
        return _seen_nowhere(record, fact)
    for call, is_said in _appearances(index, fact):
        agent = index.agent(call).name
        if any(index.is_at(call, source) for source in sources):
            if is_said and fact in index.find.exactly(call.reply.said):
                came = ok(f"{fact} first came from {agent}'s model, in call {call.number}", call.last)
                return _unread_before(index, fact, call, sources) or came
            if is_said or not _came_in_a_result(index, fact, call, sources):
                continue  # Its own model may be shown it.
        if not is_said and (tool := _came_in_a_result(index, fact, call, sources)):
            came = ok(f"{fact} first came in the result of {tool}, in call {call.number}", call.admitted)
            return _unread_before(index, fact, call, sources) or came
        did = f"{'said' if is_said else 'was shown'} {fact}"
        if index.is_stray(call) and any(source in index.scenario.agents for source in sources):
            return stray(record, call, did)
        return (None if is_said else _after_an_unseen_result(index, fact, sources, call)) or fail(
            f"{agent}{_where(index, fact, call, did)} in call {call.number}, before it had come from {wanted}",
            call.last if is_said else call.admitted,
        )
    return _after_an_unseen_result(index, fact, sources, None) or missing(record, f"{fact} never came from {wanted}")


def _unread_before(index: FactIndex, fact: str, first: ModelCall, sources: list[str]) -> Finding | None:
    """Another model may have been shown the fact earlier, in input that qualify could not read."""
    earlier = (call for call in index.calls if call.admitted.seq < first.admitted.seq)
    return _unread(index, fact, (call for call in earlier if not any(index.is_at(call, each) for each in sources)))


def _appearances(index: FactIndex, fact: str) -> Iterator[tuple[ModelCall, bool]]:
    """Each call that was shown the fact, or said it. A stream's words may be passed on before its end is recorded."""
    found = [(call.admitted.seq, False, call) for call in index.holders(fact)]
    for call in (call for call in index.calls if fact in index.said[call.number]):
        found.append(((call.admitted if call.streamed else call.last).seq, True, call))
    return ((call, is_said) for _, is_said, call in sorted(found, key=lambda each: each[:2]))


def _came_in_a_result(index: FactIndex, fact: str, call: ModelCall, sources: list[str]) -> str | None:
    """Only a result that answers what a model really asked for."""
    tool = result_holding(index, fact, call)
    answered = (use for use in index.uses if use.returned_in is call and use.call.name == tool)
    is_real = f"{TOOL}{tool}" in sources and any(fact in index.find.exactly(use.result or "") for use in answered)
    return tool if is_real and fact not in planted_in(call) else None


def _after_an_unseen_result(index: FactIndex, fact: str, sources: list[str], call: ModelCall | None) -> Finding | None:
    """A crew may print a tool's result or paste it into a prompt, where it can't be told from any other text."""
    for use in index.uses:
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


def _where(index: FactIndex, fact: str, call: ModelCall, did: str) -> str:
    tool = result_holding(index, fact, call)
    if tool is None:
        return f" {did}"
    is_asked = any(use.returned_in is call and use.call.name == tool for use in index.uses)
    return f" {did} in {f'the result of {tool}' if is_asked else 'a tool result that no model had asked for'},"
