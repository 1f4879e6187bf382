"""Where each fact was seen in a run."""

import math
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from qualify.base.jsonio import Json, as_object
from qualify.base.patterns import UserPattern
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.facts import NO_FACTS, Matcher
from qualify.facts.kinds import KINDS, SpanFinder
from qualify.observer.names import covers, is_glob, squashed
from qualify.tools.before_observing import UsesBeforeObserving
from qualify.tools.outcomes import ToolUses
from qualify.tools.results import as_text
from qualify.tools.table import ToolTable
from qualify.tools.use import ToolUse
from qualify.transcript import ModelCall
from qualify.transcript.agents import Agent, AgentIndex
from qualify.transcript.tool_requests import ToolRequests
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.places import MODEL, OUTPUT, RESULT, TOOL, is_at_a_tool, tool_of
from qualify.workloads.scenario.shown_facts import ShownFacts, UnreadInput, planted_in
from qualify.workloads.scenario.turns import turns_of


class Sighting(NamedTuple):
    """One time that a fact was seen at a place."""

    event: ev.Event
    call: ModelCall | None = None  # None in the output, and in a tool's run that no model asked for.
    use: ToolUse | None = None  # In a tool's arguments, or its result.
    is_a_result: bool = False

    @property
    def arrived(self) -> bool:
        """Whether the fact really got there. A call that failed was sent, but no model is known to have read it."""
        if self.use and self.use.started:
            return True
        if self.use and self.use.is_ruled_out:
            return False
        return self.call is None or self.call.completed


def _in_a_use(use: ToolUse) -> Sighting:
    call = use.request.asked_in if use.request else None
    return Sighting(call.last if call else use.events[0], call, use)


def _finders(declared: dict[str, Json]) -> dict[str, SpanFinder]:
    """Return the finder of each declared fact that has a kind or a pattern."""
    return {
        name: KINDS[fact["kind"]] if "kind" in fact else UserPattern(fact["pattern"]).spans
        for name, fact in declared.items()
        if "kind" in fact or "pattern" in fact
    }


class FactIndex:
    """What rules ask about a record: its calls, their agents and tool uses, and the facts in each."""

    _by_record: "WeakKeyDictionary[Record, FactIndex]" = WeakKeyDictionary()

    def __init__(self, record: Record) -> None:
        """Read each request once, since a long run's requests are far more than memory should hold."""
        self.scenario = record.first(ScenarioPlanned) or ScenarioPlanned(given=[])
        self.is_from_before_tools = self.scenario.tools is None  # Then it is judged as it was at the time.
        self.finders = _finders(self.scenario.declared)  # For the facts that stand for any value of some form.
        self.facts = list({**self.scenario.declared, **self.scenario.facts})
        self.find = Matcher(self.scenario.facts, self.finders)
        self.turns = turns_of(record, self.scenario.answer)
        self.calls = record.transcript.of(ev.TARGET)  # Not those of `setup` and of checks.
        self.output = record.first(ev.OutputSeen)
        self.agent_index = AgentIndex([], self.scenario.agents)
        joined = ToolRequests()
        self.requests = joined.all
        self.shown_facts = ShownFacts(frozenset(self.facts), self.find, self.agent_index, record.start.route)
        self.shown = self.shown_facts.shown  # The facts in each call's input, by its number.
        self.said = self.shown_facts.said  # And those in its reply.
        self.offers: dict[str, list[ModelCall]] = defaultdict(list)  # The completed calls that offered each tool.
        self._holders: dict[str, list[ModelCall]] = {fact: [] for fact in self.facts}
        self._in_schemas: dict[str, set[str]] = defaultdict(set)  # The parameters of each tool, by its squashed name.
        for call in self.calls:
            self.agent_index.add(call)
            joined.add(call)
            self.shown_facts.add(call)
            for fact in self.shown[call.number]:
                self._holders[fact].append(call)
            for tool in call.tools:
                self._in_schemas[squashed(tool.name)].update(as_object(tool.parameters.get("properties")))
                if call.completed:
                    self.offers[tool.name].append(call)
        if self.scenario.tools is None:
            self.tools: ToolUses = UsesBeforeObserving(record, self.requests)
        else:
            self.tools = ToolUses(record, self.calls, self.requests, ToolTable(self.scenario.tools))
        self.first_success = cache(self._first_success)
        self.unsettled = cache(self._unsettled)
        self.parameters = cache(self._parameters)
        self.tools_at = cache(self._tools_at)

    @classmethod
    def of(cls, record: Record) -> "FactIndex":
        """Return the record's index, which is built once."""
        if record not in cls._by_record:
            cls._by_record[record] = cls(record)
        return cls._by_record[record]

    def agent(self, call: ModelCall) -> Agent:
        return self.agent_index.by_call[call.number]

    def is_undeclared(self, call: ModelCall) -> bool:
        """Whether the call is some agent's, but no declared one's. An embedding is no agent's."""
        return self.agent(call).inferred and call.dialect.generates

    def is_at(self, call: ModelCall, place: str) -> bool:
        """Whether the call's input is that place: it is that agent's call, or its model fits that pattern."""
        if place.startswith(MODEL):
            return fnmatchcase(call.admitted.model, place.removeprefix(MODEL))
        return self.agent(call).name == place

    def may_be_of(self, call: ModelCall, agent: str) -> bool:
        """Whether an undeclared agent's call could be this agent's. It is not if its prompt names another role."""
        other = self.agent(call)
        if not self.is_undeclared(call):
            return False
        if other.might_be:
            return agent in other.might_be
        return not other.is_introduced or agent.lower() in other.name

    def took_part(self, tool: str) -> bool:
        """Whether a model was offered the tool, or it ran."""
        return tool in self.offered or any(use.started for use in self.tools.of(tool))

    def _parameters(self, tool: str) -> set[str]:
        """Return the names in a tool's schema, and in the arguments of any use of it."""
        return self._in_schemas[squashed(tool)].union(*(use.arguments for use in self.tools.of(tool)))

    def _tools_at(self, place: str) -> list[str]:
        """Return the tools, among those that were offered or used, that a place such as `tool:send_*` stands for."""
        named = tool_of(place)
        known = {squashed(tool): tool for tool in (*(use.tool for use in self.tools.all), *self.offered)}
        if is_glob(named):
            return [tool for tool in known.values() if covers(named, tool)]
        return [known[squashed(named)]] if squashed(named) in known else []

    def is_among(self, tool: str, places: list[str]) -> bool:
        """Whether one of the places is this tool's arguments or its result."""
        return any(squashed(tool) in map(squashed, self.tools_at(place)) for place in places if is_at_a_tool(place))

    def _first_success(self, tool: str) -> float:
        """Return the number of the event from which the tool is known to have succeeded, or infinity."""
        moments = (use.known_at for use in self.tools.of(tool) if use.outcome == "succeeded")
        return min(filter(None, moments), default=math.inf)

    def _unsettled(self, tool: str) -> list[ToolUse]:
        """Return the tool's uses of which it is not known whether they succeeded, or not when."""
        uses = self.tools.of(tool)
        return [use for use in uses if use.outcome == "unknown" or (use.outcome == "succeeded" and not use.started)]

    def arguments_text(self, use: ToolUse) -> str:
        """Return the arguments that a tool was given, or else those that were asked for, as text to search."""
        if use.started is None and use.request:
            return use.request.call.arguments
        return as_text(use.arguments)

    @cached_property
    def _in_arguments(self) -> dict[tuple[str, str], list[ToolUse]]:
        """The uses whose arguments held each fact, by the fact and the tool. What a model asked for counts too."""
        found = defaultdict(list)
        for use in self.tools.all if self.facts else []:
            asked = self.find(use.request.call.arguments) if use.request else NO_FACTS
            passed_on = (self.find(as_text(part.arguments)) for part in use.inner)
            for fact in asked.union(self.find(self.arguments_text(use)), *passed_on):
                found[fact, squashed(use.tool)].append(use)
        return found

    @cached_property
    def in_results(self) -> dict[str, list[ToolUse]]:
        """The uses whose results held each fact."""
        found = defaultdict(list)
        for use in self.tools.all if self.facts else []:
            for fact in self.find(as_text(use.result)) if use.known_at and not use.is_ruled_out else NO_FACTS:
                found[fact].append(use)
        return found

    def unread(self, call: ModelCall, fact: str) -> UnreadInput | None:
        """Return the input of this call that may hold the fact, and that qualify could not read."""
        return next((each for each in self.shown_facts.unread[call.number] if fact in each.facts), None)

    @cached_property
    def _output_text(self) -> str:
        return self.output.data.decode(errors="replace") if self.output else ""

    @cached_property
    def printed(self) -> frozenset[str]:
        """The facts that the command's stdout gives away."""
        return self.find(self._output_text, is_output=True)

    @cached_property
    def offered(self) -> dict[str, None]:
        """The name of each tool that any model was offered, as an ordered set."""
        return {tool: None for agent in self.agent_index.agents.values() for tool in agent.tools}

    @cached_property
    def in_play(self) -> frozenset[str]:
        """The facts that the crew had. It has a planted one only once a model has read it."""
        shown = (self.shown[call.number] - (NO_FACTS if call.completed else planted_in(call)) for call in self.calls)
        at_tools = {fact for fact, _ in self._in_arguments} | self.in_results.keys()
        told = () if self.scenario.is_metered else (self.find(turn.said.text) for turn in self.turns)
        return self.printed.union(*shown, *self.said.values(), at_tools, *told)

    @cached_property
    def too_slow(self) -> set[str]:
        """The facts whose patterns took too long to be searched for everywhere."""
        self.in_play  # noqa: B018 (To know that, every place is searched.)
        return self.find.too_slow

    def is_exact(self, fact: str, sighting: Sighting) -> bool:
        """Whether the fact's very value was seen there, and not only something that gives it away."""
        if sighting.use:
            text = as_text(sighting.use.result) if sighting.is_a_result else self.arguments_text(sighting.use)
            return fact in self.find.exactly(text)
        if sighting.call:
            return fact in self.shown_facts.stated(sighting.call)
        return fact in self.find.exactly(self._output_text, is_output=True)

    def sightings(self, fact: str, place: str) -> list[Sighting]:
        """Return each time that the fact was at the place, in any spelling, earliest first."""
        if place == OUTPUT:
            return [Sighting(self.output)] if self.output and fact in self.printed else []
        if place.startswith(TOOL):
            uses = (use for tool in self.tools_at(place) for use in self._in_arguments.get((fact, squashed(tool)), []))
            return sorted(map(_in_a_use, uses), key=lambda sighting: sighting.event.seq)
        if place.startswith(RESULT):
            uses = (use for use in self.in_results.get(fact, []) if self.is_among(use.tool, [place]))
            found = (Sighting(use.events[-1], use=use, is_a_result=True) for use in uses)
            return sorted(found, key=lambda sighting: sighting.event.seq)
        return [Sighting(call.admitted, call) for call in self.holders(fact) if self.is_at(call, place)]

    def holders(self, fact: str) -> list[ModelCall]:
        """Return the calls whose model was shown the fact."""
        return self._holders[fact]
