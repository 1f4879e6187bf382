"""One call: what a model was shown, and what it said."""

from dataclasses import dataclass
from functools import cached_property

from qualify.base import jsonio
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.wire import DIALECTS, ApiRequest, Entry, Reply, Tool


def reply_of(api: str, ended: ev.CallEnded) -> Reply:
    dialect = DIALECTS[api]
    return dialect.restore(ended.reply) if ended.body is None else dialect.read(ended.body, streamed=ended.streamed)


@dataclass(frozen=True, eq=False)
class ModelCall(Attempt):
    """Each part is read when it is first asked for."""

    @property
    def caller(self) -> str:
        return self.admitted.caller

    @cached_property
    def messages(self) -> list[Entry]:
        return DIALECTS[self.admitted.api].entries(self.admitted.request)

    @cached_property
    def tools(self) -> list[Tool]:
        return DIALECTS[self.admitted.api].tools(self.admitted.request)

    @property
    def shown(self) -> str:
        """All the text in the request, wherever it stands."""
        return jsonio.strings(self.admitted.request)

    @cached_property
    def reply(self) -> Reply:
        """As far as it got."""
        return reply_of(self.admitted.api, self.ended) if self.ended else Reply()

    @property
    def streamed(self) -> bool:
        dialect = DIALECTS[self.admitted.api]
        return dialect.is_streamed(ApiRequest(self.admitted.path or dialect.path, self.admitted.request))

    def could_inform(self, later: "ModelCall") -> bool:
        """Whether its reply was there when the other was sent. A client may act on a stream before its last event."""
        return self.ended is not None and (self.admitted if self.streamed else self.ended).seq < later.admitted.seq
