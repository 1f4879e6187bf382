"""Where each fact was seen in a run."""

import json
import marshal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.evidence.events.calls import PLANTED
from qualify.transcript import ModelCall, ToolUse
from qualify.transcript.agents import Agent, Cast
from qualify.transcript.tools import ToolUses
from qualify.wire import Entry
from qualify.wire.shapes import Fleeting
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


class Trail:
    _of: "WeakKeyDictionary[Record, Trail]" = WeakKeyDictionary()

    def __init__(self, run: Record) -> None:
        """Each request is read once, since a long run's requests are far more than memory should hold."""
        self.plan = run.first(ev.ScenarioPlanned) or ev.ScenarioPlanned(given=[])
        self.rules = [Rule.model_validate(rule) for rule in self.plan.rules]
        self.find = Matcher(self.plan.facts)
        self.calls = run.transcript.of(ev.COMMAND)  # Not those of `setup` and of checks.
        self.output = run.first(ev.OutputSeen)
        self.cast, joined = Cast([], self.plan.agents), ToolUses()
        self.uses = joined.uses
        self.shown: dict[int, frozenset[str]] = {}  # The facts in each call's input, by its number.
        self.said: dict[int, frozenset[str]] = {}
        self.unreadable: list[ModelCall] = []
        self.offers: dict[str, list[ModelCall]] = defaultdict(list)  # The completed calls that offered each tool.
        self._holders: dict[str, list[ModelCall]] = {fact: [] for fact in self.plan.facts}
        self._in_items: dict[int, frozenset[str]] = {}
        self._plants: dict[int, tuple[frozenset[str], frozenset[str]]] = {}  # In its instructions, and its history.
        for call in self.calls:
            self.cast.add(call)
            joined.add(call)
            self._search(call)
            for tool in call.tools if call.completed else []:
                self.offers[tool.name].append(call)

    @classmethod
    def of(cls, run: Record) -> "Trail":
        if run not in cls._of:
            cls._of[run] = cls(run)
        return cls._of[run]

    def agent(self, call: ModelCall) -> Agent:
        return self.cast.by_call[call.number]

    def is_stray(self, call: ModelCall) -> bool:
        """It is some agent's, but no declared one's. An embedding is no agent's."""
        return self.agent(call).inferred and call.dialect.generates

    def is_at(self, call: ModelCall, place: str) -> bool:
        if place.startswith(MODEL):
            return fnmatchcase(call.admitted.model, place.removeprefix(MODEL))
        return self.agent(call).name == place

    def _search(self, call: ModelCall) -> None:
        parts = [*map(self.in_entry, call.messages), *self._in_fields(call)] if self.plan.facts else []
        self.shown[call.number] = self._unwritten(call).union(*parts)
        self.said[call.number] = self.find(call.reply.said)
        for fact in self.shown[call.number]:
            self._holders[fact].append(call)
        if not call.is_readable:
            self.unreadable.append(call)

    def _unwritten(self, call: ModelCall) -> frozenset[str]:
        """What its model was shown and no request holds: what was planted, and the reasoning in stored history."""
        earlier, own = call.continues, self.planted(call)
        instructed, stored = self._plants.get(earlier.number, (NONE, NONE)) if earlier else (NONE, NONE)
        stored |= self.find(earlier.reply.reasoning) if earlier else NONE
        if own and not call.dialect.stores_setup and not isinstance(call.sent.entries[0], Fleeting):
            stored |= own
        instructed = own | (instructed if earlier and self.cast.of(earlier.number) is self.agent(call) else NONE)
        self._plants[call.number] = instructed, stored
        return instructed | stored

    @cached_property
    def printed(self) -> frozenset[str]:
        return self.find(self.output.data.decode(errors="replace")) if self.output else NONE

    @cached_property
    def offered(self) -> dict[str, None]:
        return {tool: None for agent in self.cast.agents.values() for tool in agent.tools}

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
                yield self._in_item(item, _texts)
        yield self._in_item([tool.parameters for tool in call.tools], _written)  # With their keys and numbers.

    def _in_item(self, item: Any, read: Callable[[Any], Iterable[str]]) -> frozenset[str]:
        if (key := hash((marshal.dumps(item, 2), read))) not in self._in_items:
            self._in_items[key] = NONE.union(*map(self.find, read(item)))
        return self._in_items[key]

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
        return self._holders[fact]


def _written(values: list[Any]) -> Iterator[str]:
    return map(json.dumps, values)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
