"""One call: what a model was shown, and what it said."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Generic, TypeVar

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.wire import DIALECTS, ApiRequest, Dialect, Entry, Reply, Tool
from qualify.wire.stored_conversations import Conversation, StoredConversations

T = TypeVar("T")


def reply_of(api: str, ended: ev.CallEnded) -> Reply:
    """Return what the model said in a call, read from the stored body if there is one."""
    dialect = DIALECTS[api]
    return dialect.restore(ended.reply) if ended.body is None else dialect.read(ended.body, streamed=ended.streamed)


class _RecentCache(Generic[T]):
    """Keeps one value for each of the calls that were read last.

    To keep all would hold a conversation once for each of its turns.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: dict[int, T] = {}

    def __contains__(self, call: int) -> bool:
        return call in self._values

    def get(self, call: int, read: Callable[[], T]) -> T:
        if call not in self._values:
            if len(self._values) >= self._most:
                del self._values[next(iter(self._values))]
            self._values[call] = read()
        return self._values[call]


class CallCache:
    """What has been parsed of one transcript's calls. They all share it."""

    def __init__(self) -> None:
        self.calls: list[ModelCall] = []
        self.requests = _RecentCache[Json](4)
        self.sent = _RecentCache[Conversation](16)
        self.continued = _RecentCache[Conversation](256)  # These share their entries.
        self.replies = _RecentCache[Reply](1024)
        self.streamed: dict[int, bool] = {}

    @cached_property
    def by_reply(self) -> dict[str, list["ModelCall"]]:
        """The calls by the id of their reply."""
        return self._index(lambda call: [call.ended.reply_id] if call.ended else [])

    @cached_property
    def by_item(self) -> dict[str, list["ModelCall"]]:
        """The calls by the id of each item that the provider stored from their reply."""
        return self._index(lambda call: call.reply.stored)

    def _index(self, ids: Callable[["ModelCall"], Iterable[str]]) -> dict[str, list["ModelCall"]]:
        index: dict[str, list[ModelCall]] = {}
        for call in self.calls:
            for each in filter(None, ids(call)):
                index.setdefault(each, []).append(call)
        return index


@dataclass(frozen=True, eq=False, slots=True)
class ModelCall(Attempt):
    """One attempt, read as a conversation. Each part of it is parsed only when it is asked for."""

    _cache: CallCache = field(default_factory=CallCache, repr=False, kw_only=True)

    @property
    def caller(self) -> str:
        return self.admitted.caller

    @property
    def number(self) -> int:
        return self.admitted.call

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.admitted.api]

    @property
    def request(self) -> Json:
        return self._cache.requests.get(self.number, lambda: self.admitted.request)

    @property
    def sent(self) -> Conversation:
        """What the request itself holds, without the stored history that it refers to."""
        dialect = self.dialect
        return self._cache.sent.get(
            self.number, lambda: Conversation(dialect.entries(self.request), dialect.tools(self.request))
        )

    @property
    def messages(self) -> list[Entry]:
        """The whole conversation that the model was given, with the stored history that it continues."""
        return self._conversation().entries

    @property
    def tools(self) -> list[Tool]:
        return self._conversation().tools

    @property
    def shown(self) -> str:
        """All the text in the request, wherever it stands, and in the history that it continues."""
        stored = self.messages if self.references else []
        said = (text for entry in stored for text in (entry.text, *(made.arguments for made in entry.tool_calls)))
        return "\n".join([jsonio.strings(self.request), *said])

    @property
    def references(self) -> list[str]:
        """The ids of the stored replies and items that the request refers to."""
        return [reference.id for reference in self.dialect.references(self.request)]

    @property
    def continues(self) -> "ModelCall | None":
        """The call whose stored reply this one goes on from."""
        return next(filter(None, (self._latest(self._cache.by_reply, each) for each in self.references)), None)

    @property
    def is_readable(self) -> bool:
        """Whether all its input is known: none is token ids, or history from before the run."""
        if not self.dialect.generates:
            return any(entry.text for entry in self.sent.entries)
        named = (reference.id for reference in self.dialect.references(self.request) if reference.field)
        return all(self._latest(self._cache.by_reply, each) or self.quoted(each) for each in named)

    def quoted(self, item: str) -> "ModelCall | None":
        """Return the call whose reply had the stored item with that id."""
        return self._latest(self._cache.by_item, item)

    def _latest(self, index: dict[str, list["ModelCall"]], stored_id: str) -> "ModelCall | None":
        """Return the last call before this one that the index has under that id."""
        return next(
            (call for call in reversed(index.get(stored_id, [])) if call.admitted.seq < self.admitted.seq), None
        )

    def _conversation(self) -> Conversation:
        """Return the request's messages and tools, with those of the stored history before them."""
        known = self._cache.continued
        if self.number not in known and not self.references:
            return self.sent
        chain = [self]  # A loop, since a chain may be thousands long.
        while chain[-1].number not in known and (earlier := chain[-1].continues):
            chain.append(earlier)
        whole = Conversation([], [])
        for call in reversed(chain):
            whole = known.get(call.number, partial(call._after, whole))
        return whole

    def _after(self, before: Conversation) -> Conversation:
        """Return this call's whole conversation, given that of the call that it continues."""
        threads = StoredConversations()
        for call in filter(None, map(self.quoted, self.references)):
            threads.remember(Conversation([], []), call.reply)
        if earlier := self.continues:
            threads.remember(before, earlier.reply)
        return threads.expand(self.dialect, self.request)

    @property
    def reply(self) -> Reply:
        """What the model said, as far as it got."""
        end = self.ended
        return self._cache.replies.get(self.number, lambda: reply_of(self.admitted.api, end)) if end else Reply()

    @property
    def streamed(self) -> bool:
        known = self._cache.streamed
        if self.number not in known:
            known[self.number] = self.dialect.is_streamed(ApiRequest(self.admitted.path, self.request))
        return known[self.number]

    def could_inform(self, later: "ModelCall") -> bool:
        """Whether its reply was there when the other was sent. A client may act on a stream before its last event."""
        if self.ended is None:
            return False
        available = self.admitted if self.streamed else self.ended
        return available.seq < later.admitted.seq
