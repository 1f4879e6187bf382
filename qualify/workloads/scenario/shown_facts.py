"""Which facts each call's model was shown, and which it may have been shown in a form that qualify can't read."""

import marshal
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from qualify.base.jsonio import Json
from qualify.evidence.events.calls import PLANTED
from qualify.facts import BARRIER, NO_FACTS, Matcher
from qualify.transcript import ModelCall
from qualify.transcript.agents import Agent, AgentIndex
from qualify.wire import ApiRequest, Entry, legibility
from qualify.wire.shapes import UnstoredInstructions, rewritten

_SEND_TEXT = "Send the text itself, or point the rule at an agent that is given only text."
_DROP_REASONING = "Take reasoning out of the history that is handed from one agent to another."


class UnreadInput(NamedTuple):
    """Input that a model was given and that qualify could not read."""

    what: str
    facts: frozenset[str]  # Those that it may hold.
    hint: str


class _Part(NamedTuple):
    """What was found in one field of a request, or in one item of a list."""

    facts: frozenset[str]
    seals: list[str]  # Reasoning that only the provider can read.
    has_image: bool


def planted_in(call: ModelCall) -> frozenset[str]:
    """Return the facts that the gateway added to a call's system prompt."""
    return frozenset(rewrite[PLANTED] for rewrite in call.admitted.rewrites if PLANTED in rewrite)


class ShownFacts:
    """Finds the facts that each call's model was shown and said. Its results are kept by the call's number."""

    def __init__(self, facts: frozenset[str], find: Matcher, agent_index: AgentIndex, route: Json) -> None:
        self._facts = facts
        self._find = find
        self._agent_index = agent_index
        self._allows_fields = bool(route.get("allowed_fields") or route.get("extra_body"))
        self.shown: dict[int, frozenset[str]] = {}
        self.said: dict[int, frozenset[str]] = {}  # In its reply.
        self.unread: dict[int, list[UnreadInput]] = {}
        self.planted: dict[int, frozenset[str]] = {}  # Also in the stored history that the call continues.
        self._plants: dict[int, tuple[frozenset[str], frozenset[str]]] = {}  # In its instructions, and its history.
        self._by_field: dict[int, dict[str, frozenset[str]]] = {}
        self._reasoned: dict[int, frozenset[str]] = {}  # In the reasoning that it was handed.
        self._parts: dict[int, _Part] = {}  # By a hash, since history repeats.
        self._stated: dict[int, frozenset[str]] = {}
        self._sealers: dict[int, dict[Agent, ModelCall]] = defaultdict(dict)  # By a seal's hash: who made it last.
        self._not_searched_for_seals: list[ModelCall] = []

    def add(self, call: ModelCall) -> None:
        """Search one more call. Calls must be added in the order of their admission."""
        number = call.number
        self.shown[number] = self.said[number] = self.planted[number] = NO_FACTS
        self.unread[number] = []
        if not self._facts:
            return
        parts = {name: list(self._parts_of(name, value)) for name, value in _as_sent(call).items()}
        every_part = [part for field in parts.values() for part in field]
        thinkers = self._whose_reasoning(call, [seal for part in every_part for seal in part.seals])

        self.planted[number] = self._planted(call)
        self.said[number] = self._find(call.reply.said)
        self.shown[number] = self.planted[number].union(
            *map(self.in_entry, call.messages),
            *self._in_each_field(call, parts).values(),
            self._in_reasoning(call, thinkers),
        )
        self.unread[number] = _merged(self._unread(call, every_part, thinkers))
        self._not_searched_for_seals.append(call)

    def in_entry(self, entry: Entry) -> frozenset[str]:
        """Return the facts in one message's text, and in the arguments of its tool calls."""
        found = self._find(entry.text)
        return found.union(*(self._find(made.arguments) for made in entry.tool_calls)) if entry.tool_calls else found

    def stated(self, call: ModelCall) -> frozenset[str]:
        """Return the facts whose exact value the call's model was shown."""
        if call.number not in self._stated:
            texts = [entry.text for entry in call.messages]
            texts += [made.arguments for entry in call.messages for made in entry.tool_calls]
            for name, value in _as_sent(call).items():
                contents = legibility.contents_of(name, value, is_list_item=False)
                texts += [*contents.texts, BARRIER.join(contents.keys_and_numbers)]
            self._stated[call.number] = self.planted[call.number].union(*map(self._find.exactly, texts))
        return self._stated[call.number]

    def _parts_of(self, name: str, value: Any) -> Iterator[_Part]:
        """Search one field of a request, item by item if it is a list."""
        is_list = isinstance(value, list)
        items = value if is_list else [value]
        for item in items:
            key = hash((marshal.dumps(item, 2), name))
            if key not in self._parts:
                contents = legibility.contents_of(name, item, is_list_item=is_list)
                texts = [*contents.texts, BARRIER.join(contents.keys_and_numbers)]
                self._parts[key] = _Part(NO_FACTS.union(*map(self._find, texts)), contents.seals, contents.has_image)
            yield self._parts[key]

    def _in_each_field(self, call: ModelCall, parts: dict[str, list[_Part]]) -> dict[str, frozenset[str]]:
        """Return the facts in each field of the request, with those that it inherits from stored history."""
        found = {name: NO_FACTS.union(*(part.facts for part in field)) for name, field in parts.items()}
        if earlier := call.continues:
            for name, facts in self._by_field.get(earlier.number, {}).items():
                if legibility.is_inherited(call.dialect, name, call.request):
                    found[name] = found.get(name, NO_FACTS) | facts
        self._by_field[call.number] = {name: facts for name, facts in found.items() if facts}
        return found

    def _planted(self, call: ModelCall) -> frozenset[str]:
        """Return the facts planted in this call and in its stored history, which no request holds."""
        earlier = call.continues
        own = planted_in(call)
        instructed, stored = self._plants.get(earlier.number, (NO_FACTS, NO_FACTS)) if earlier else (NO_FACTS, NO_FACTS)
        if own and not call.dialect.stores_setup and not isinstance(call.sent.entries[0], UnstoredInstructions):
            stored |= own
        is_same_agent = earlier and self._agent_index.of(earlier.number) is self._agent_index.of(call.number)
        instructed = own | instructed if is_same_agent else own
        self._plants[call.number] = instructed, stored
        return instructed | stored

    def _in_reasoning(self, call: ModelCall, thinkers: list[ModelCall | None]) -> frozenset[str]:
        """Return the facts in the reasoning that this call, or its stored history, was handed."""
        earlier = call.continues
        found = self._reasoned.get(earlier.number, NO_FACTS) if earlier else NO_FACTS
        for thinker in thinkers:
            if thinker and self.said.get(thinker.number):  # Most replies say no fact, and need not be read again.
                found |= self._find(thinker.reply.reasoning)
        self._reasoned[call.number] = found
        return found

    def _whose_reasoning(self, call: ModelCall, seals: list[str]) -> list[ModelCall | None]:
        """Return the calls whose reasoning this one hands to its model. None stands for a call from outside the run."""
        stored = [call.continues, *map(call.quoted, call.references)]
        thinkers: list[ModelCall | None] = [each for each in stored if each and legibility.has_reasoning(each.reply)]
        if seals:
            self._note_seals()
        for seal in seals:
            sealers = self._sealers.get(hash(seal), {})
            # Some servers give every reply the same seal, and then an agent's own is the likeliest.
            thinkers.append(
                sealers.get(self._agent_index.by_call[call.number]) or next(reversed(sealers.values()), None)
            )
        by_number = {each.number if each else None: each for each in thinkers}
        return list(by_number.values())

    def _note_seals(self) -> None:
        """Note which call made each seal. This is put off until a request holds one, since few do."""
        for call in self._not_searched_for_seals:
            body = call.ended.body if call.ended else None
            for seal in legibility.seals_made(call.reply, body or b""):
                self._sealers[hash(seal)][self._agent_index.by_call[call.number]] = call
        self._not_searched_for_seals.clear()

    def _unread(self, call: ModelCall, parts: list[_Part], thinkers: list[ModelCall | None]) -> Iterator[UnreadInput]:
        """Yield each input of the call that qualify could not read."""
        if not call.is_readable:
            yield UnreadInput("token ids, or history from before the run", self._facts, _SEND_TEXT)
        if any(part.has_image for part in parts):
            yield UnreadInput("an image", self._facts, _SEND_TEXT)
        if self._allows_fields:
            request = ApiRequest(call.admitted.path, rewritten(call.request, call.admitted.rewrites))
            if name := legibility.unread_field(call.dialect, request):
                yield UnreadInput(f"whatever its {name[:40]} stands for", self._facts, _SEND_TEXT)
        for thinker in thinkers:
            if thinker is None or thinker.number not in self.shown:
                yield UnreadInput("sealed reasoning from outside the run", self._facts, _DROP_REASONING)
                continue
            unread = (each.facts for each in self.unread[thinker.number])
            known = self.shown[thinker.number].union(self.said[thinker.number], *unread)
            whose = self._agent_index.by_call[thinker.number].name
            yield UnreadInput(f"the sealed reasoning of {whose}", known, _DROP_REASONING)
        if earlier := call.continues:
            yield from self.unread.get(earlier.number, [])


def _as_sent(call: ModelCall) -> Json:
    """Return the request's fields that a model may read, with those that --extra-body set."""
    sent = rewritten(call.request, [rewrite for rewrite in call.admitted.rewrites if rewrite["field"] != "model"])
    return {name: value for name, value in sent.items() if name not in call.dialect.unshown_fields}


def _merged(found: Iterator[UnreadInput]) -> list[UnreadInput]:
    """Merge unread inputs of the same description, so that a long chain of calls does not pile them up."""
    merged: dict[str, UnreadInput] = {}
    for each in found:
        merged[each.what] = each._replace(facts=each.facts | merged.get(each.what, each).facts)
    return list(merged.values())
