"""Any JSON endpoint: the file gives the request's body, and where in the response the reply is."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import as_object
from qualify.base.slots import filled_throughout
from qualify.targets.protocols.endpoint import Endpoint, parsed, reported_error
from qualify.targets.spec import ServiceTable
from qualify.targets.target import CannotConverse, TurnFailed

_ERROR_KEYS = ("error", "errors", "__error__")
_FAILED = ("error", "failed", "failure")


class JsonProtocol:
    """Posts the file's `body` for each turn. The service keeps the history, by `{session}` or by a cookie."""

    def __init__(self, endpoint: Endpoint, service: ServiceTable, values: Mapping[str, str]) -> None:
        self._endpoint = endpoint
        self._service = service
        self._values = {**values, "session": endpoint.session}

    async def turn(self, message: str) -> str:
        body = await self._endpoint.fetch(filled_throughout(self._service.body, self._values | {"message": message}))
        if not body.strip():
            raise TurnFailed("its response is empty")
        if self._endpoint.last_content_type.startswith("text/event-stream"):
            raise CannotConverse("the service answers with a stream of events", "Give [service] its protocol.")
        path = self._service.reply.split(".") if self._service.reply else []
        try:
            whole = parsed(body)
        except TurnFailed:
            if path:
                raise
            return body.decode(errors="replace")
        nodes = [whole]
        for step in path:
            nodes.append(_child(nodes[-1], step))
        reply = nodes[-1]
        if error := next(filter(None, map(_error_in, nodes)), None):
            self._endpoint.said_before_failing = reply if isinstance(reply, str) else ""
            raise reported_error(error)
        if reply is None:
            raise TurnFailed(f"its response has nothing at {self._service.reply or 'all'}")
        return reply if isinstance(reply, str) else jsonio.dumps(reply).decode()


def _child(node: Any, step: str) -> Any:
    """Return what a key or an index leads to, or None. -1 is a list's last item."""
    with suppress(LookupError, ValueError):
        return node[int(step)] if isinstance(node, list) else as_object(node)[step]
    return None


def _error_in(node: object) -> object:
    """Return the error that a table reports, if it does."""
    table = as_object(node)
    if error := next(filter(None, map(table.get, _ERROR_KEYS)), None):
        return error
    has_failed = str(table.get("status")).lower() in _FAILED or any(
        table.get(key) is False for key in ("ok", "success")
    )
    return table.get("message") or "it says that it failed" if has_failed else None
