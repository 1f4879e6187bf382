"""One call: what a model was shown, and what it said."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from qualify.base import jsonio
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.wire import DIALECTS, ApiRequest, Entry, Reply, Tool

T = TypeVar("T")


def reply_of(api: str, ended: ev.CallEnded) -> Reply:
    dialect = DIALECTS[api]
    return dialect.restore(ended.reply) if ended.body is None else dialect.read(ended.body, streamed=ended.streamed)


class _Recent(Generic[T]):
    """One part of the calls that were read last. To keep all would hold a conversation once for each of its turns."""

    def __init__(self, most: int) -> None:
        self._most, self._parts = most, dict[int, T]()

    def get(self, call: int, read: Callable[[], T]) -> T:
        if call not in self._parts:
            if len(self._parts) >= self._most:
                del self._parts[next(iter(self._parts))]
            self._parts[call] = read()
        return self._parts[call]


class Parts:
    """What the calls of one transcript remember."""

    def __init__(self) -> None:
        self.messages = _Recent[list[Entry]](16)
        self.replies = _Recent[Reply](1024)
        self.streamed: dict[int, bool] = {}


@dataclass(frozen=True, eq=False, slots=True)
class ModelCall(Attempt):
    """Each part is read when it is asked for."""

    _parts: Parts = field(default_factory=Parts, repr=False, kw_only=True)

    @property
    def caller(self) -> str:
        return self.admitted.caller

    @property
    def messages(self) -> list[Entry]:
        sent = self.admitted
        return self._parts.messages.get(sent.call, lambda: DIALECTS[sent.api].entries(sent.request))

    @property
    def tools(self) -> list[Tool]:
        return DIALECTS[self.admitted.api].tools(self.admitted.request)

    @property
    def shown(self) -> str:
        """All the text in the request, wherever it stands."""
        return jsonio.strings(self.admitted.request)

    @property
    def reply(self) -> Reply:
        """As far as it got."""
        sent, end = self.admitted, self.ended
        return self._parts.replies.get(sent.call, lambda: reply_of(sent.api, end)) if end else Reply()

    @property
    def streamed(self) -> bool:
        sent, known, dialect = self.admitted, self._parts.streamed, DIALECTS[self.admitted.api]
        if sent.call not in known:
            known[sent.call] = dialect.is_streamed(ApiRequest(sent.path or dialect.path, sent.request))
        return known[sent.call]

    def could_inform(self, later: "ModelCall") -> bool:
        """Whether its reply was there when the other was sent. A client may act on a stream before its last event."""
        return self.ended is not None and (self.admitted if self.streamed else self.ended).seq < later.admitted.seq
