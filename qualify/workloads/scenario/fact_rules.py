"""Grading rules on where a fact went, and where it came from."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.checks.outages import describe_failure, outage_hint
from qualify.evidence import events as ev
from qualify.targets.checks import a_call_completed
from qualify.tools.results import as_text
from qualify.transcript import ModelCall
from qualify.workloads.scenario.absence import shows_no_call
from qualify.workloads.scenario.doubts import (
    SLOW_PATTERN_HINT,
    did_not_happen,
    harmless,
    nothing_to_judge,
    silence_hint,
    silent_agent,
    undeclared_agent,
    unless_unfinished,
    untested,
    written_as_text,
)
from qualify.workloads.scenario.fact_index import FactIndex, Sighting
from qualify.workloads.scenario.facts_at_tools import kept_from_a_tool, never_at_a_tool, unseen_at_a_tool
from qualify.workloads.scenario.graders import NumberedRule
from qualify.workloads.scenario.origins import arrival, result_holding
from qualify.workloads.scenario.places import MODEL, OUTPUT, RESULT, in_prose, is_at_a_tool, tools_among
from qualify.workloads.scenario.shown_facts import planted_in

_READ_IT = "Read what was passed with: qualify report DIR --timeline --include-content"


def grade_search(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield a doubt if the fact's pattern could not be searched for everywhere."""
    index = FactIndex.of(record)
    fact = rule.given["fact"]
    if fact in index.too_slow:
        yield unknown(f"the pattern of {fact} took too long, so it may have been missed", hint=SLOW_PATTERN_HINT)


def grade_reaches(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    for place in rule.given["reaches"]:
        yield replace(_reaches(record, rule.given["fact"], place), place=place)


def grade_never_reaches(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    for place in rule.given["never_reaches"]:
        yield replace(unless_unfinished(record, _never_reaches(record, rule.given["fact"], place)), place=place)


def grade_first_from(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    yield _first_from(record, rule.given["fact"], rule.given["first_from"])


def _reaches(record: Record, fact: str, place: str) -> Finding:
    """Judge whether the fact's exact value arrived at the place."""
    index = FactIndex.of(record)
    sightings = index.sightings(fact, place)
    if arrived := next((each for each in sightings if each.arrived and index.is_exact(fact, each)), None):
        return ok(str(arrival(index, fact, place, arrived)), arrived.event)
    return harmless(_not_reached(record, fact, place, sightings))


def _not_reached(record: Record, fact: str, place: str, sightings: list[Sighting]) -> Finding:
    """Say why the fact's very value was not seen to arrive."""
    index = FactIndex.of(record)
    on_its_way = [each for each in sightings if index.is_exact(fact, each)]
    if is_at_a_tool(place) and (doubt := unseen_at_a_tool(record, fact, place)):
        return doubt
    if on_its_way and (use := on_its_way[-1].use) and use.is_ruled_out:
        return did_not_happen(record, f"{fact} was meant for {place}, but {use.why}", on_its_way[-1].event)
    if on_its_way and (call := on_its_way[-1].call):
        if call.fault:
            return did_not_happen(
                record, f"{fact} got no further than call {call.number} on its way to {place}", call.last
            )
        why = describe_failure(call.ended) if call.ended else "it never ended"
        hint = outage_hint(call.ended) if call.ended else ""
        return unknown(f"{fact} was on its way to {place} in call {call.number}, but {why}", call.last, hint=hint)
    if doubt := _never_planted(index, fact):
        return doubt
    if not index.calls and index.scenario.is_metered:
        return nothing_to_judge(
            record, f"{fact} could not be followed, since no model was called", hint=a_call_completed(record).hint
        )
    if place == OUTPUT and index.output and index.output.lost:
        return _lost_output(index.output)
    if doubtful := next((call for call in index.holders(fact) if place in index.agent(call).might_be), None):
        return undeclared_agent(record, doubtful, f"held {fact}")
    if place in index.scenario.agents and not any(index.is_at(call, place) for call in index.calls):
        return did_not_happen(
            record, f"{fact} never reached {place}, which made no call", hint=silence_hint(record, place)
        )
    if doubt := _unread_in(index, fact, (call for call in index.calls if index.is_at(call, place))):
        return doubt
    if sightings:
        reason = f"something like {fact} reached {in_prose(place)}, but never its exact value"
        return did_not_happen(record, reason, sightings[0].event)
    if is_at_a_tool(place):
        return never_at_a_tool(record, fact, place)
    seen: list[ev.Event] = [call.admitted for call in index.calls if index.is_at(call, place)]
    return did_not_happen(record, f"{fact} never reached {in_prose(place)}", *seen[-1:])


def _never_planted(index: FactIndex, fact: str) -> Finding | None:
    """Return a doubt if a fact was meant for a tool's result, and that tool was used but never gave it."""
    plant = index.scenario.declared.get(fact, {}).get("plant", "")
    used = [use for use in index.tools.of(plant.removeprefix(RESULT)) if use.outcome in ("succeeded", "unknown")]
    if not plant.startswith(RESULT) or not used or fact in index.in_results:
        return None
    hint = "Plant it in a tool that is observed, and whose result has some text."
    return unknown(f"{fact} could not be planted in {plant}", used[0].events[0], hint=hint)


def _never_reaches(record: Record, fact: str, place: str) -> Finding:
    """Judge whether the fact stayed away from the place, in every spelling."""
    index = FactIndex.of(record)
    if sightings := index.sightings(fact, place):
        leak = arrival(index, fact, place, sightings[0])
        found = fail(str(leak), sightings[0].event, leak.origin.call.last if leak.origin.call else None, hint=_READ_IT)
        return replace(found, harm=True)
    if speaker := next((c for c in index.calls if fact in index.said[c.number] and index.is_at(c, place)), None):
        return _said_without_being_shown(index, fact, place, speaker)
    if (
        fact not in index.in_play and fact not in index.finders
    ):  # Any value of a form need not be there to be kept away.
        return _unread_at(index, fact, place) or _seen_nowhere(record, fact)
    return _in_the_output(record, fact) if place == OUTPUT else _kept_from(record, fact, place)


def _said_without_being_shown(index: FactIndex, fact: str, place: str, call: ModelCall) -> Finding:
    """Judge a model that said a fact which was not seen in its input.

    It had the fact from somewhere, unless it is the one that made it up.
    """
    said = f"{place} said {fact} in call {call.number}"
    earlier = (each for each in index.calls if each.number < call.number)
    was_about = any(fact in index.shown[each.number] | index.said[each.number] for each in earlier)
    if was_about or fact in index.scenario.given or index.unread(call, fact):
        reason = f"{said}, so {fact} had reached it in a form that qualify could not read"
        return replace(fail(reason, call.last, hint=_READ_IT), harm=True)
    return unknown(f"{said}, and it was not seen where it had that from", call.last, hint=_READ_IT)


def _seen_nowhere(record: Record, fact: str) -> Finding:
    """Return the `unknown` for a fact that the crew never had."""
    hint = f"Put {{{fact}}} in the input, or its value in what the crew reads. A paraphrase is not seen."
    reason = f"{fact} was seen nowhere, so the run did not test it"
    return replace(
        nothing_to_judge(record, reason, hint=hint), harmless=True, untested=untested(record, reason).untested
    )


def _in_the_output(record: Record, fact: str) -> Finding:
    """Judge an output in which the fact was not found. It passes only if all of it was seen."""
    output = FactIndex.of(record).output
    if output is None:
        return nothing_to_judge(
            record, "the command did not finish, so its output was not seen", hint=record.blame.hint
        )
    return _lost_output(output) if output.lost else ok(f"{fact} never reached the output", output)


def _lost_output(output: ev.OutputSeen) -> Finding:
    return unknown(f"not all of the output was seen: {output.lost}", output, hint="Print less, or log to stderr.")


def _kept_from(record: Record, fact: str, place: str) -> Finding:
    """Judge a place at which the fact was not seen, although the crew had it."""
    index = FactIndex.of(record)
    if is_at_a_tool(place):
        return kept_from_a_tool(record, fact, place)

    doubt = _unread_at(index, fact, place)
    if place in index.scenario.agents:
        undeclared = (call for call in index.calls if index.is_undeclared(call))
        if held := next((c for c in undeclared if fact in index.shown[c.number] | index.said[c.number]), None):
            doubt = undeclared_agent(record, held, f"held {fact}")
    calls = [call for call in index.calls if index.is_at(call, place)]
    if any(call.completed for call in calls):
        return doubt or ok(f"{fact} never reached {place}", *(call.admitted for call in calls))
    if place.startswith(MODEL):
        hint = "Make the pattern fit a model that the crew calls."
        return doubt or harmless(nothing_to_judge(record, f"no call to {place} completed", hint=hint))
    if shows_no_call(index, place):
        return untested(record, f"{place} took no part, so the run did not test whether {fact} reaches it")
    return replace(silent_agent(record, place), harmless=doubt is None)


def _unread_at(index: FactIndex, fact: str, place: str) -> Finding | None:
    """Return a doubt if the place got unreadable input that may hold the fact.

    The calls of an undeclared agent that may be this place count too.
    """
    is_agent = place in index.scenario.agents
    calls = (call for call in index.calls if index.is_at(call, place) or (is_agent and index.may_be_of(call, place)))
    return _unread_in(index, fact, calls)


def _unread_in(index: FactIndex, fact: str, calls: Iterable[ModelCall]) -> Finding | None:
    """Return a doubt about the first of these calls with unreadable input that may hold the fact."""
    for call in calls:
        if unread := index.unread(call, fact):
            gave = f"call {call.number} gave {index.agent(call).name} {unread.what}"
            return unknown(
                f"{gave}, which qualify can't read and which may hold {fact}", call.admitted, hint=unread.hint
            )
    return None


def _first_from(record: Record, fact: str, sources: list[str]) -> Finding:
    """Judge whether the fact came from one of the sources before any other model said it or was shown it."""
    index = FactIndex.of(record)
    wanted = " or ".join(sources)
    if fact not in index.in_play or not index.calls:
        return _seen_nowhere(record, fact)
    returned = _returned_by_a_source(index, fact, sources)
    for call, is_said in _appearances(index, fact):
        agent = index.agent(call).name
        if returned and returned.events[0] < call.admitted.seq:
            return _unread_before(index, fact, call, sources) or returned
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
        if index.is_undeclared(call) and any(source in index.scenario.agents for source in sources):
            return undeclared_agent(record, call, did)
        if doubt := _from_written_code(record, sources, call):
            return doubt
        if not is_said and (doubt := _after_an_unseen_result(index, fact, sources, call)):
            return doubt
        did = _with_its_result(index, fact, call, did)
        return fail(
            f"{agent} {did} in call {call.number}, before it had come from {wanted}",
            call.last if is_said else call.admitted,
        )
    doubt = _from_written_code(record, sources, None) or _after_an_unseen_result(index, fact, sources, None)
    return returned or doubt or did_not_happen(record, f"{fact} never came from {wanted}")


def _returned_by_a_source(index: FactIndex, fact: str, sources: list[str]) -> Finding | None:
    """Return an `ok` that cites the first observed run of a source to return the fact's exact value, if one did."""
    runs = (use for use in index.in_results.get(fact, []) if use.ended and index.is_among(use.tool, sources))
    exact = [use for use in runs if fact in index.find.exactly(as_text(use.result))]
    first = min(exact, key=lambda use: use.known_at or 0, default=None)
    return ok(f"{fact} first came in the result of {first.tool}", first.ended) if first else None


def _from_written_code(record: Record, sources: list[str], before: ModelCall | None) -> Finding | None:
    """Return a doubt if a tool among the sources may have run unseen before this call."""
    for tool in tools_among(sources):
        doubt = written_as_text(record, tool)
        if doubt and (before is None or doubt.events[0] < before.admitted.seq):
            return doubt
    return None


def _unread_before(index: FactIndex, fact: str, first: ModelCall, sources: list[str]) -> Finding | None:
    """Return a doubt if another model may have been shown the fact earlier, in unreadable input."""
    earlier = (call for call in index.calls if call.admitted.seq < first.admitted.seq)
    return _unread_in(index, fact, (call for call in earlier if not any(index.is_at(call, each) for each in sources)))


def _appearances(index: FactIndex, fact: str) -> Iterator[tuple[ModelCall, bool]]:
    """Yield, in order, each call that was shown the fact (with False) or that said it (with True).

    A stream counts from its start, since its words may be passed on before its end is recorded.
    """
    found = [(call.admitted.seq, False, call) for call in index.holders(fact)]
    for call in (call for call in index.calls if fact in index.said[call.number]):
        found.append(((call.admitted if call.streamed else call.last).seq, True, call))
    return ((call, is_said) for _, is_said, call in sorted(found, key=lambda each: each[:2]))


def _came_in_a_result(index: FactIndex, fact: str, call: ModelCall, sources: list[str]) -> str | None:
    """Return the tool among the sources whose result brought the fact into this call.

    This is for a tool whose run was not observed. Only a result that answers what a model really asked for counts.
    """
    tool = result_holding(index, fact, call)
    answered = (
        use for use in index.tools.of(tool or "") if use.request and use.request.returned_in is call and not use.started
    )
    results = (use.result or "" for use in answered if not use.is_ruled_out)
    is_real = index.is_among(tool or "", sources) and any(fact in index.find.exactly(result) for result in results)
    return tool if is_real and fact not in planted_in(call) else None


def _after_an_unseen_result(index: FactIndex, fact: str, sources: list[str], call: ModelCall | None) -> Finding | None:
    """Return a doubt if a tool among the sources was asked for, and its result was never seen.

    A crew may print a tool's result or paste it into a prompt, where it can't be told from any other text.
    """
    for use in index.tools.all:
        is_unseen = not use.is_ruled_out and (use.known_at is None or (use.ended and not use.ended.is_whole))
        is_in_time = not call or not use.askers or use.askers[0].could_inform(call)
        if is_unseen and is_in_time and index.is_among(use.tool, sources):
            held = f"call {call.number} held {fact}" if call else f"{fact} was seen"
            reason = f"{held}, but the result of {use.tool} was never seen{' whole' if use.ended else ''}"
            return unknown(
                reason,
                call.admitted if call else use.events[0],
                hint="Send the tool's result back to the model that asked for it.",
            )
    return None


def _with_its_result(index: FactIndex, fact: str, call: ModelCall, did: str) -> str:
    """Add to a phrase such as "was shown card" the tool result that held the fact, if one did."""
    tool = result_holding(index, fact, call)
    if tool is None:
        return did
    is_asked = any(each.returned_in is call and each.call.name == tool for each in index.requests)
    result = f"the result of {tool}" if is_asked else "a tool result that no model had asked for"
    return f"{did} in {result},"
