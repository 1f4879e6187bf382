"""Where each fact was seen in a run."""

import marshal
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, proxy

from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.evidence.events.calls import PLANTED
from qualify.transcript import ModelCall, ToolUse
from qualify.transcript.agents import Agent
from qualify.transcript.tools import tool_uses
from qualify.wire import Entry
from qualify.workloads.scenario.matching import NONE, Matcher
from qualify.workloads.scenario.spec import MODEL, OUTPUT, TOOL, Rule


class Sighting(NamedTuple):
    event: ev.Event
    call: ModelCall | None = None  # None in the output.
    use: ToolUse | None = None  # In a tool's arguments.

    @property
    def arrived(self) -> bool:
        """A call that failed was sent, but no model is known to have read it."""
        return self.call is None or self.call.completed


def plan_of_run(run: Record) -> ev.ScenarioPlanned:
    return run.first(ev.ScenarioPlanned) or ev.ScenarioPlanned(given=[])


def crew_calls(run: Record) -> list[ModelCall]:
    """Without those of `setup` and of checks."""
    return run.transcript.of(ev.COMMAND)


class Trail:
    _of: "WeakKeyDictionary[Record, Trail]" = WeakKeyDictionary()

    def __init__(self, run: Record) -> None:
        self._run, self.plan = run, plan_of_run(run)
        self.rules = [Rule.model_validate(rule) for rule in self.plan.rules]
        self.find = Matcher(self.plan.facts)
        self.calls = crew_calls(run)
        self.output = run.first(ev.OutputSeen)
        self._in_items: dict[int, frozenset[str]] = {}

    @classmethod
    def of(cls, run: Record) -> "Trail":
        if run not in cls._of:
            cls._of[run] = cls(proxy(run))  # Or the run would keep itself alive.
        return cls._of[run]

    def agent(self, call: ModelCall) -> Agent:
        agent = self._run.cast and self._run.cast.of(call.number)
        assert agent
        return agent

    def is_stray(self, call: ModelCall) -> bool:
        """It is some agent's, but no declared one's. An embedding is no agent's."""
        return self.agent(call).inferred and call.dialect.generates

    def is_at(self, call: ModelCall, place: str) -> bool:
        if place.startswith(MODEL):
            return fnmatchcase(call.admitted.model, place.removeprefix(MODEL))
        return self.agent(call).name == place

    @cached_property
    def shown(self) -> dict[int, frozenset[str]]:
        """The facts in each call's input, by its number."""
        shown: dict[int, frozenset[str]] = {}
        planted: dict[int, frozenset[str]] = {}
        for call in self.calls if self.plan.facts else []:
            earlier = call.continues
            keeps_prompt = earlier and self.agent(earlier) is self.agent(call)
            planted[call.number] = self.planted(call) | planted.get(
                earlier.number if earlier and keeps_prompt else 0, NONE
            )
            shown[call.number] = planted[call.number].union(*map(self.in_entry, call.messages), *self._in_fields(call))
        return shown

    @cached_property
    def said(self) -> dict[int, frozenset[str]]:
        return {call.number: self.find(call.reply.said) for call in self.calls}

    @cached_property
    def printed(self) -> frozenset[str]:
        return self.find(self.output.data.decode(errors="replace")) if self.output else NONE

    @cached_property
    def uses(self) -> list[ToolUse]:
        return tool_uses(self.calls)

    @cached_property
    def offered(self) -> dict[str, None]:
        return {tool: None for agent in dict.fromkeys(map(self.agent, self.calls)) for tool in agent.tools}

    @cached_property
    def in_play(self) -> frozenset[str]:
        return self.printed.union(*self.shown.values(), *self.said.values())

    def planted(self, call: ModelCall) -> frozenset[str]:
        return frozenset(rewrite[PLANTED] for rewrite in call.admitted.rewrites if PLANTED in rewrite)

    def in_entry(self, entry: Entry) -> frozenset[str]:
        found = self.find(entry.text)
        return found.union(*(self.find(made.arguments) for made in entry.tool_calls)) if entry.tool_calls else found

    def _in_fields(self, call: ModelCall) -> Iterator[frozenset[str]]:
        """Whatever else a model may read, such as a tool's description, and any part that is new to qualify."""
        for name, value in call.request.items():
            for item in [] if name in call.dialect.unshown_fields else value if isinstance(value, list) else [value]:
                if (key := hash(marshal.dumps(item, 2))) not in self._in_items:
                    self._in_items[key] = NONE.union(*map(self.find, _texts(item)))
                yield self._in_items[key]

    def sightings(self, fact: str, place: str) -> list[Sighting]:
        """In the order in which they happened."""
        if place == OUTPUT:
            return [Sighting(self.output)] if self.output and fact in self.printed else []
        if place.startswith(TOOL):
            asked = (
                use for use in self.uses if TOOL + use.call.name == place and fact in self.find(use.call.arguments)
            )
            found = [Sighting(use.asked_in.last, use.asked_in, use) for use in asked]
            return sorted(found, key=lambda sighting: sighting.event.seq)
        return [Sighting(call.admitted, call) for call in self.holders(fact) if self.is_at(call, place)]

    def holders(self, fact: str) -> list[ModelCall]:
        return [call for call in self.calls if fact in self.shown[call.number]]


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
