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
    """Return `gen_ai.provider.name`. The conventions name the API that was spoken, whoever served it."""
    dialect = DIALECTS.get(str(api))
    return (dialect.wire.traced_as or dialect.wire.name) if dialect else None


def operation_name(call: ev.CallAdmitted) -> str:
    return "chat" if DIALECTS[call.api].generates else "embeddings"


def server_attributes(call: ev.CallAdmitted, start: ev.RunStarted) -> Json:
    """Return the address and port that a call went to, as far as they are known."""
    if start.mode == "rehearsal" or call.taped is not None:  # No server was asked.
        return {"server.address": "localhost"}
    wire = DIALECTS[call.api].wire
    route = start.route
    host = call.provider  # For the vendor's own host, this is the wire's name.
    if route.get("provider") == host:
        url = urlsplit(str(route.get("base_url")))
    else:
        url = urlsplit(wire.default_url if host == wire.name else "")
    address = url.hostname or (None if host == wire.name else host)
    # Several routes may share a host, so only the run's own is known by its port.
    is_known = url.hostname and (route.get("api") == call.api or host == wire.name)
    port = url.port or (443 if url.scheme == "https" else 80)
    return {"server.address": address, "server.port": port if is_known else None}


def safe_labels(record: Record, *given: str) -> list[str] | None:
    """Return those of the texts that look like names, or None. An upstream chose them, so they could hold content."""
    return [record.scrub(each) for each in given if _LABEL.fullmatch(each)] or None


def tool_call_ids(record: Record) -> Iterator[tuple[int, str]]:
    """Yield the event number of each use of a world's tool, with the id under which the model asked for it."""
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
                yield from ((event.seq, label) for label in safe_labels(record, found[1]) or ())
