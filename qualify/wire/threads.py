"""Conversations that the provider stores, put together again from the calls that were seen."""

import math
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.wire.roles import Dialect
from qualify.wire.shapes import Entry, Reply, Tool, UnstoredInstructions


class Conversation(NamedTuple):
    entries: list[Entry]
    tools: list[Tool]


class Threads:
    def __init__(self, most: float = math.inf) -> None:
        self._most = most
        self._replies: dict[str, tuple[Conversation, Entry]] = {}
        self._items: dict[str, Entry] = {}

    def expand(self, dialect: Dialect, body: Json) -> Conversation:
        """A request that continues another keeps its instructions and tools, if its API does and it brings none."""
        entries, tools = dialect.entries(body), dialect.tools(body)
        entries = [self._items.get(entry.answers, entry) if entry.role == "stored" else entry for entry in entries]
        for reference in dialect.references(body):
            if reference.id not in self._replies:
                continue
            before, said = self._replies[reference.id]
            if not dialect.stores_setup:
                (own, rest), (_, earlier) = _split_fleeting(entries), _split_fleeting(before.entries)
                entries = [*own, *earlier, said, *rest]
            else:
                (own, rest), (kept, earlier) = _split(entries), _split(before.entries)
                entries = [*(own or kept), *earlier, said, *rest]
                tools = tools or before.tools
        return Conversation(entries, tools)

    def remember(self, asked: Conversation, reply: Reply) -> None:
        self._replies[reply.id] = asked, Entry("assistant", reply.text, tuple(reply.tool_calls))
        self._items |= reply.stored
        for known in (self._replies, self._items):
            while len(known) > self._most:
                del known[next(iter(known))]


def _split(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The instructions, and the rest. A system message that comes later adds to them."""
    count = next((index for index, entry in enumerate(entries) if entry.role != "system"), len(entries))
    return entries[:count], entries[count:]


def _split_fleeting(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    count = int(bool(entries) and isinstance(entries[0], UnstoredInstructions))
    return entries[:count], entries[count:]
