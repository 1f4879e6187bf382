"""Turns a span as OTLP has it into the facts that are kept of it."""

import base64
import math
import re
from contextlib import suppress
from typing import Any

from qualify.base.text import hide_tokens, one_line
from qualify.traces.spans.conventions import interpret
from qualify.traces.spans.span import (
    CALL,
    FAILED,
    INCONCLUSIVE,
    OK,
    TURN,
    UNFINISHED,
    Object,
    Span,
    attributes,
    new_tuple,
    objects,
)

MOST_LINKS = 32
_NO_SPAN = "0" * 16
_LATEST_TIME = 2e10  # In Unix seconds: about the year 2600.
# LangGraph and Pydantic AI raise these to pause for a person, or to hand over. Some tracers mark that as an error.
_CONTROL_FLOW = re.compile(r"([\w.]+\.)?(GraphInterrupt|NodeInterrupt|ParentCommand|ApprovalRequired|CallDeferred)\b")


def read_span(raw: Object, service: str) -> tuple[str, str, Span]:
    """Return a span's trace id, its own id, and what is kept of it.

    Raises ValueError, TypeError or OverflowError if it has no readable id or start time.
    """
    get = raw.get
    values = attributes(raw)
    trace = get("traceId") or get("trace_id") or ""
    own = get("spanId") or get("span_id") or ""
    parent = get("parentSpanId") or get("parent_span_id") or ""
    ids = trace + own + parent
    is_usual = len(trace) == 32 and len(own) == 16 and len(parent) in (0, 16) and _NO_SPAN not in (own, parent)
    if not (is_usual and type(ids) is str and ids.isascii() and ids.islower()):
        trace, own, parent = _id(trace, 32), _id(own, 16), _id(parent, 16)
    started = float(get("startTimeUnixNano") or get("start_time_unix_nano") or 0) / 1e9
    ended = float(get("endTimeUnixNano") or get("end_time_unix_nano") or 0) / 1e9
    if not (own and 0 < started < _LATEST_TIME and 0 <= ended < _LATEST_TIME):
        raise ValueError("a span needs an id and a start")
    kind, agent, tools, call = interpret(get("name"), values, not parent)
    outcome, error = OK, ""
    if not ended:
        outcome, ended = UNFINISHED, math.inf
    elif get("status") or "error.type" in values:
        outcome, error = _outcome(raw, values)
    links: tuple[tuple[str, str], ...] = ()
    trigger = ""
    if kind == TURN:
        links = _links(raw) if "links" in raw else ()
        said = values.get("qualify.turn.trigger")
        trigger = said if said in ("request", "peer", "self") else ""
        if outcome == OK and values.get("qualify.turn.cut_off") is True:
            outcome = INCONCLUSIVE
    elif kind == CALL and outcome == OK and call is None:  # A cancelled call has the status of one that succeeded.
        outcome = INCONCLUSIVE
    elif call and call.abort_reason and outcome == OK:
        outcome, error = FAILED, f"the provider gave up on the reply, with the finish reason {call.abort_reason}"
    ended = ended if ended > started else started
    fields = (parent, kind, agent, service, started, ended, outcome, error, tools, links, trigger, call)
    return trace, own, new_tuple(Span, fields)


def _outcome(raw: Object, values: Object) -> tuple[int, str]:
    """Return how a span ended, and its error if it failed."""
    status = raw["status"] if isinstance(raw.get("status"), dict) else {}
    code = str(status.get("code")).upper().removeprefix("STATUS_CODE_")
    error_type = values.get("error.type")
    if error_type == "unfinished":  # In qualify's own export: still open where the evidence stops.
        return UNFINISHED, ""
    if values.get("qualify.call.outcome") == "cancelled":
        return INCONCLUSIVE, ""
    if "qualify.request.id" in values and error_type in ("shutdown", "abandoned"):  # No resident's error.
        return INCONCLUSIVE, ""
    if code in ("2", "ERROR") or (error_type and code not in ("1", "OK")):
        thrown = (attributes(event).get("exception.type") for event in objects(raw, "events"))
        recorded = (status.get("message"), error_type, next(filter(None, thrown), ""))
        signs = [str(sign)[:2000] for sign in recorded if sign]
        if any(map(_CONTROL_FLOW.match, signs)):
            return INCONCLUSIVE, ""
        error = one_line(hide_tokens(signs[0]), 200) if signs else ""
        return FAILED, error or "no reason was recorded"
    return OK, ""


def _id(given: Any, digits: int) -> str:
    """Return an id in lower-case hex, or nothing if there is none.

    It may be given in hex, as OTLP has it, or in base64, as protobuf's own JSON has it.
    """
    if type(given) is str and len(given) == digits:
        if not given.isascii():
            raise ValueError("not an id")
        return "" if given == _NO_SPAN else given.lower()
    if not given:
        return ""
    found = base64.b64decode(given + "==", b"-_").hex()
    if len(found) != digits:
        raise ValueError("not an id")
    return _id(found, digits)


def _links(raw: Object) -> tuple[tuple[str, str], ...]:
    """Return the trace id and span id of each readable link."""
    found = []
    for link in objects(raw, "links")[:MOST_LINKS]:
        with suppress(ValueError, TypeError):
            trace, span = link.get("traceId") or link.get("trace_id"), link.get("spanId") or link.get("span_id")
            found.append((_id(trace, 32), _id(span, 16)))
    return tuple(found)
