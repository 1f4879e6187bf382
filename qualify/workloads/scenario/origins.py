"""How a fact came to a place. This is the likeliest way that the calls show; no verdict rests on it."""

import math
from typing import NamedTuple

from qualify.transcript import ModelCall, ToolRequest
from qualify.wire import Entry
from qualify.workloads.scenario.fact_index import FactIndex, Sighting
from qualify.workloads.scenario.places import INPUT, PLANT, PROGRAM, TOOL, in_prose
from qualify.workloads.scenario.shown_facts import planted_in

_QUOTED_CHARS = 80  # This much of a reply's start shows that it is quoted.


class Origin(NamedTuple):
    """Where a fact most likely came from."""

    source: str  # A place, or else the input, the plant or the program.
    how: str  # A phrase, such as "in the result of refund".
    call: ModelCall | None = None


class Arrival(NamedTuple):
    """A fact at a place, with where it came from. As a string, it is a sentence that says so."""

    fact: str
    place: str
    sighting: Sighting
    origin: Origin

    def __str__(self) -> str:
        call = self.sighting.call
        when = f" in call {call.number}" if call else ""
        return f"{self.fact} reached {in_prose(self.place)}{when}, {self.origin.how}"


def arrival(index: FactIndex, fact: str, place: str, sighting: Sighting) -> Arrival:
    """Work out where the fact of a sighting came from."""
    call = sighting.call
    if sighting.use and sighting.is_a_result:
        origin = Origin(TOOL + sighting.use.tool, f"from {sighting.use.tool}")
    elif call and sighting.use:
        agent = index.agent(call).name
        origin = Origin(agent, f"in the arguments that {agent} gave it")
    elif sighting.use:
        origin = _from_outside_the_calls(index, fact, sighting.event.seq)
    elif call:
        origin = _in_the_request(index, fact, call) or _from_before(index, fact, call)
    else:
        origin = _from_before(index, fact, None)
    return Arrival(fact, place, sighting, origin)


def first_arrivals(index: FactIndex, places: list[str]) -> list[Arrival]:
    """Return each fact's first arrival at each of the places, earliest first."""
    seen = ((fact, place, index.sightings(fact, place)) for fact in index.facts for place in places)
    found = [arrival(index, fact, place, sightings[0]) for fact, place, sightings in seen if sightings]
    return sorted(found, key=lambda each: each.sighting.event.seq)


def result_holding(index: FactIndex, fact: str, call: ModelCall) -> str | None:
    """Return the tool whose result is the first thing in this call's input to hold the fact.

    It is "" for a result that answers no tool call, and None if the fact is not first in a result.
    """
    messages = call.messages
    first = next((entry for entry in messages if fact in index.shown_facts.in_entry(entry)), None)
    if first is None or first.role != "tool":
        return None
    asked = (made for entry in messages[: messages.index(first)] for made in entry.tool_calls)
    return next((made.name for made in reversed(list(asked)) if first.answers in ("", made.id)), "")


def _in_the_request(index: FactIndex, fact: str, call: ModelCall) -> Origin | None:
    """Return the origin if the request itself shows it: a plant, or a tool's result."""
    if fact in planted_in(call):
        return Origin(PLANT, "planted in its system prompt")
    tool = result_holding(index, fact, call)
    if tool is None or tool not in index.offered:
        return None
    asked = next(
        (each.asked_in for each in index.requests if each.returned_in is call and each.call.name == tool), call
    )
    for inner in reversed(index.calls):  # The tool may have been another agent's work.
        is_inside = (
            asked.could_inform(inner) and inner.could_inform(call) and index.agent(inner) is not index.agent(call)
        )
        if is_inside and fact in index.said[inner.number] and fact in index.find(inner.reply.answer):
            return Origin(index.agent(inner).name, f"from {index.agent(inner).name}, in the result of {tool}", inner)
    return Origin(TOOL + tool, f"in the result of {tool}")


def _from_before(index: FactIndex, fact: str, call: ModelCall | None) -> Origin:
    """Return the origin that earlier calls suggest. No call stands for the output, which comes after all."""
    earlier_calls = (each for each in reversed(index.calls) if call is None or each.admitted.seq < call.admitted.seq)
    before = [each for each in earlier_calls if call is None or each.could_inform(call)]
    for earlier in (each for each in before if fact in index.said[each.number]):
        agent = index.agent(earlier).name
        reply = earlier.reply
        tools = [made.name for made in reply.tool_calls if fact in index.find(made.arguments)]
        if tools and call:
            return Origin(agent, f"in the arguments of {agent}'s {tools[0]}", earlier)
        if fact in index.find(reply.answer):
            return Origin(agent, f"in {agent}'s reply", earlier)
    shown = next((each for each in before if fact in index.shown[each.number]), None)
    if call and shown and (_quotes(call.messages, shown) or _takes_over(index, fact, call, shown)):
        agent = index.agent(shown).name
        return Origin(agent, f"in the history that {agent} handed over", shown)
    if asked := next((each for each in index.requests if _returned(index, fact, each, call)), None):
        return Origin(TOOL + asked.call.name, f"from the result of {asked.call.name}", asked.returned_in)
    return _from_outside_the_calls(index, fact, call.admitted.seq if call else math.inf)


def _from_outside_the_calls(index: FactIndex, fact: str, before: float) -> Origin:
    """Return the origin of a fact that no call shows the way of. `before` is the number of an event."""
    if fact in index.scenario.given:
        return Origin(INPUT, "from the input")
    if use := next(
        (use for use in index.in_results.get(fact, []) if use.ended and (use.known_at or before) < before), None
    ):
        return Origin(TOOL + use.tool, f"from the result of {use.tool}")
    return Origin(PROGRAM, "from the program itself")


def _returned(index: FactIndex, fact: str, asked: ToolRequest, call: ModelCall | None) -> bool:
    """Whether this request's result brought the fact in before the call."""
    in_time = asked.returned_in and (call is None or asked.returned_in.admitted.seq < call.admitted.seq)
    return bool(in_time) and fact not in index.scenario.given and fact in index.find(asked.result or "")


def _takes_over(index: FactIndex, fact: str, call: ModelCall, earlier: ModelCall) -> bool:
    """Whether the call goes on with the earlier one's conversation, after a transfer between agents.

    Some transfers leave no trace in the next request but the same messages, and their tool never returns.
    """
    held = {entry.text for entry in earlier.messages if fact in index.find(entry.text)}
    is_left = any(each.asked_in is earlier and each.returned_in is None for each in index.requests)
    return is_left and any(entry.text in held for entry in call.messages)


def _quotes(messages: list[Entry], earlier: ModelCall) -> bool:
    """Whether the messages repeat the earlier call's answer, or name a tool that it asked for."""
    reply = earlier.reply
    marks = [*(made.name for made in reply.tool_calls), *filter(None, [reply.answer.strip()[:_QUOTED_CHARS]])]
    heard = (entry for entry in messages if entry.role != "system")
    return any(mark in e.text or mark in (made.name for made in e.tool_calls) for e in heard for mark in marks)
