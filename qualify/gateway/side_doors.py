"""What a run's children may post to the gateway that is no model call."""

from collections.abc import Awaitable, Callable

from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.base.text import one_line
from qualify.base.web import parse_json
from qualify.evidence.events.calls import BYPASS
from qualify.gateway.callers import Caller

# Is given who posted and the body, and returns the answer. It raises HttpError to refuse.
SideDoor = Callable[[Caller, bytes], Awaitable[Json]]


class BypassReports:
    """The side door at which the observer says that it refused a connection to a provider."""

    def __init__(self, record_refusal: Callable[[str, HttpError], None]) -> None:
        self._record_refusal = record_refusal
        self._seen: set[tuple[str, str]] = set()

    async def __call__(self, caller: Caller, body: bytes) -> Json:
        """Record the connection as a refused call, once for each caller and address, since clients retry."""
        address = one_line(str(parse_json(body).get("address")), 200)
        if (caller.name, address) not in self._seen:
            self._seen.add((caller.name, address))
            error = HttpError(400, BYPASS, f"it tried to connect to {address} by itself, around the gateway")
            self._record_refusal(caller.name, error)
        return {}
