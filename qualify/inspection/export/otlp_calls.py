"""What the GenAI conventions ask of a model call, beyond what its events say outright."""

import re
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import urlsplit

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.wire import DIALECTS

_LABEL = re.compile(r"[\w.:-]{1,128}")


def provider_name(api: object) -> str | None:
    """The conventions name the API that was spoken, whoever served it."""
    dialect = DIALECTS.get(str(api))
    return (dialect.wire.traced_as or dialect.wire.name) if dialect else None


def operation(call: ev.CallAdmitted) -> str:
    return "chat" if DIALECTS[call.api].generates else "embeddings"


def server(call: ev.CallAdmitted, start: ev.RunStarted) -> Json:
    """A call's `provider` is its host, unless that is the vendor's own."""
    if start.mode == "rehearsal" or call.taped is not None:  # No server was asked.
        return {"server.address": "localhost"}
    wire, host, route = DIALECTS[call.api].wire, call.provider, start.route
    is_home = route.get("provider") == host
    url = urlsplit(str(route.get("base_url")) if is_home else wire.default_url if host == wire.name else "")
    address = url.hostname or (None if host == wire.name else host)
    # Several routes may share a host, so only the run's own is known by its port.
    is_known = url.hostname and (route.get("api") == call.api or host == wire.name)
    port = url.port or (443 if url.scheme == "https" else 80)
    return {"server.address": address, "server.port": port if is_known else None}


def labels(record: Record, *given: str) -> list[str] | None:
    """An upstream chose these, so only those that look like names are let out."""
    return [record.scrub(each) for each in given if _LABEL.fullmatch(each)] or None


def tool_call_ids(record: Record) -> Iterator[tuple[int, str]]:
    """For each use of a world's tool, by its event's number: the id under which the model asked for it."""
    asked: dict[str | None, list[tuple[str, str]]] = defaultdict(list)
    for event in record.events:
        if isinstance(event, ev.CallEnded) and event.turn and event.outcome == "completed":
            asked[event.turn] = [(call.name, call.id) for call in record.transcript.call(event).reply.tool_calls]
        elif isinstance(event, ev.TurnEnded):
            asked.pop(event.turn, None)
        elif isinstance(event, ev.ToolUsed):
            name = event.input.get("tool")
            if found := next((each for each in asked.get(event.turn, ()) if each[0] == name), None):
                asked[event.turn].remove(found)
                yield from ((event.seq, label) for label in labels(record, found[1]) or ())
