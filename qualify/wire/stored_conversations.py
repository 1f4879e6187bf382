"""Conversations that the provider stores, put together again from the calls that were seen."""

import math
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.wire.roles import Dialect
from qualify.wire.shapes import Entry, Reply, Tool, UnstoredInstructions


class Conversation(NamedTuple):
    """All that a model was given in one call, including what the provider had stored."""

    entries: list[Entry]
    tools: list[Tool]


class StoredConversations:
    """Remembers the latest `most` replies and their items, to fill in the requests that refer to them."""

    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._replies: dict[str, tuple[Conversation, Entry]] = {}
        self._items: dict[str, Entry] = {}

    def expand(self, dialect: Dialect, body: Json) -> Conversation:
        """Return a request's whole conversation, with its references replaced by what they stand for.

        It takes over the earlier instructions and tools if its API stores them, and it brings none of its own.
        """
        entries = [
            self._items.get(entry.answers, entry) if entry.role == "stored" else entry
            for entry in dialect.entries(body)
        ]
        tools = dialect.tools(body)
        for reference in dialect.references(body):
            if reference.id not in self._replies:
                continue
            before, said = self._replies[reference.id]
            if dialect.stores_setup:
                instructions, new = _split_instructions(entries)
                earlier_instructions, earlier = _split_instructions(before.entries)
                instructions = instructions or earlier_instructions
                tools = tools or before.tools
            else:
                instructions, new = _split_unstored_instructions(entries)
                _, earlier = _split_unstored_instructions(before.entries)
            entries = [*instructions, *earlier, said, *new]
        return Conversation(entries, tools)

    def remember(self, asked: Conversation, reply: Reply) -> None:
        """Keep a reply with the conversation that led to it, and forget the oldest if there are too many."""
        self._replies[reply.id] = asked, Entry("assistant", reply.text, tuple(reply.tool_calls))
        self._items |= reply.stored
        for known in (self._replies, self._items):
            while len(known) > self._most:
                del known[next(iter(known))]


def _split_instructions(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Return the leading system entries, and the rest. A system message that comes later stays in the rest."""
    count = next((index for index, entry in enumerate(entries) if entry.role != "system"), len(entries))
    return entries[:count], entries[count:]


def _split_unstored_instructions(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Return the instructions that hold for one request only, if there are any, and the rest."""
    if entries and isinstance(entries[0], UnstoredInstructions):
        return entries[:1], entries[1:]
    return [], entries
