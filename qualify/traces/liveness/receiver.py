"""An OTLP/HTTP receiver that says how the agents behind the spans are doing."""

import asyncio
import gzip
import io
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing

import anyio
from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from qualify.base.errors import HttpError, UsageError
from qualify.base.http import is_loopback_host
from qualify.base.jsonio import Json
from qualify.base.web import Server, json_response
from qualify.run.supervisor import Supervisor
from qualify.traces.liveness import describe, parse_question
from qualify.traces.liveness.model import duration_text
from qualify.traces.liveness.monitoring import (
    MONITOR_VARIABLE,
    Gauge,
    Route,
    asked_question,
    given_monitor_key,
    listen_on,
    monitoring_routes,
    require_key,
)
from qualify.traces.liveness.traces import Traces

MOST_BYTES = 64 * 2**20  # Of one request, both before and after it is decompressed.
MOST_HELD_BYTES = 2 * MOST_BYTES  # Of all the requests that are on their way in.
UPLOAD_S = 60

PROTOBUF, JSON = "application/x-protobuf", "application/json"
_RPC_CODES = {400: 3, 401: 16, 404: 5, 405: 12, 413: 8, 415: 3, 429: 8, 503: 14}  # gRPC's code for each HTTP status.
# An exporter sends again after a 429 or a 503, and one without the key is not known to be ours.
_LOST_FOR_GOOD = (400, 413, 415)
_REJECTED = "a span needs a valid trace id, span id and start time"


class Receiver:
    """An ASGI app that takes OTLP exports, and answers `/v1/liveness`, `/metrics` and `/healthz` from them."""

    def __init__(self, window: str, stall_after: str, loop_after: int, expect: Sequence[str], key: str) -> None:
        self._defaults = (window, stall_after, loop_after)
        self._expect = expect
        self._keys = [key] if key else []
        self._window_s = parse_question(None, *self._defaults).window_s
        self._traces = Traces(self._window_s)
        self._held_bytes = self._taken = self._refused = self._rejected = 0
        self._routes: dict[str, Route] = {"POST /v1/traces": self._export, "GET /v1/liveness": self._liveness}
        self._routes |= monitoring_routes(self.answer, self._keys, self._gauges)

    def close(self) -> None:
        self._traces.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self._route(request)
        except HttpError as error:
            if scope["method"] == "POST" and scope["path"] == "/v1/traces":
                self._refused += 1
                if error.status in _LOST_FOR_GOOD:
                    self._traces.note_loss(f"an export was refused ({error.message})")
            response = _error_response(error, _media_type(request))
        await response(scope, receive, send)

    async def _route(self, request: Request) -> Response:
        require_key(request, self._keys)
        path = request.scope["path"]
        if (route := self._routes.get(f"{request.method} {path}")) is None:
            status = 405 if any(name.endswith(f" {path}") for name in self._routes) else 404
            raise HttpError(status, "not_found", f"the routes are: {', '.join(self._routes)}")
        try:
            return await route(request)
        except sqlite3.OperationalError as error:
            raise HttpError(503, "disk", f"can't keep the spans in a temporary file: {error}") from None

    def answer(self, asked: QueryParams) -> Json:
        """Return the liveness answer to a query. A window that is longer than what is kept is shortened."""
        if "at" in asked:
            raise HttpError(400, "bad_question", "a receiver knows only the present, so it takes no at")
        question = asked_question(asked, *self._defaults)
        notes = []
        if question.window_s > self._window_s:
            notes.append(f"This receiver keeps only {duration_text(self._window_s)}.")
            question = question._replace(window_s=self._window_s)
        survey = self._traces.survey(question)
        survey = survey._replace(notes=[*notes, *survey.notes])
        return describe(survey, question, [*self._expect, *asked.getlist("expect")])

    def _gauges(self) -> list[Gauge]:
        return [
            Gauge("exports_taken_total", "Export requests that were read.", self._taken),
            Gauge("exports_refused_total", "Export requests that got an error.", self._refused),
            Gauge("spans_rejected_total", "Unreadable spans in requests that were read.", self._rejected),
        ]

    async def _liveness(self, request: Request) -> Response:
        return json_response(self.answer(request.query_params))

    async def _export(self, request: Request) -> Response:
        """Take one export request, and say how many of its spans were rejected."""
        if (media_type := _media_type(request)) not in (PROTOBUF, JSON):
            raise HttpError(415, "media_type", f"send {PROTOBUF} or {JSON}")
        body = _decompressed(await self._read_body(request), request.headers.get("content-encoding", ""))
        try:
            rejected = self._traces.add_json(body) if media_type == JSON else self._traces.add_protobuf(body)
        except ValueError as error:
            raise HttpError(400, "bad_data", f"the body is {error}") from None
        self._taken += 1
        self._rejected += rejected
        if media_type == JSON:
            partly = {"partialSuccess": {"rejectedSpans": str(rejected), "errorMessage": _REJECTED}}
            return json_response(partly if rejected else {})
        return Response(
            _bytes_field(1, _number_and_text(rejected, _REJECTED)) if rejected else b"", media_type=PROTOBUF
        )

    async def _read_body(self, request: Request) -> bytes:
        """Return a request's whole body, within the limits on size and time. Raises HttpError."""
        declared = request.headers.get("content-length", "")
        body = bytearray()
        if declared.isdecimal() and int(declared) > MOST_BYTES:
            raise _too_large()
        try:
            with anyio.fail_after(UPLOAD_S):
                async for chunk in request.stream():
                    body += chunk
                    self._held_bytes += len(chunk)
                    if len(body) > MOST_BYTES:
                        raise _too_large()
                    if self._held_bytes > MOST_HELD_BYTES:
                        raise HttpError(429, "busy", "too much is being sent at once")
        except (ClientDisconnect, TimeoutError):
            raise HttpError(503, "cut_short", "the body did not arrive") from None
        finally:
            self._held_bytes -= len(body)
        # A parser that takes an offer to upgrade for the end of the request drops the body, and an empty one is valid.
        is_dropped = not body and "upgrade" in request.headers and "transfer-encoding" in request.headers
        if is_dropped or (declared.isdecimal() and int(declared) != len(body)):
            raise HttpError(503, "cut_short", "the body did not arrive")
        return bytes(body)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _too_large() -> HttpError:
    return HttpError(413, "too_large", f"the body is larger than {MOST_BYTES // 2**20} MiB: send smaller batches")


def _decompressed(body: bytes, encoding: str) -> bytes:
    """Undo a body's content encoding. Raises HttpError if it is unknown, damaged or too large."""
    try:
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip":
                body, is_whole = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MOST_BYTES + 1), True
            case "deflate":
                inflater = zlib.decompressobj()
                body, is_whole = inflater.decompress(body, MOST_BYTES + 1), inflater.eof
            case _:
                raise HttpError(415, "encoding", "the content encoding must be gzip, deflate or none")
    except (OSError, EOFError, zlib.error):
        body, is_whole = b"", False
    if len(body) > MOST_BYTES:
        raise _too_large()
    if not is_whole:
        raise HttpError(400, "bad_data", "the body can't be decompressed")
    return body


def _error_response(error: HttpError, media_type: str) -> Response:
    """Return an error as a google.rpc.Status, in the request's own media type."""
    code = _RPC_CODES[error.status]
    headers = {"retry-after": "1"} if error.status in (429, 503) else None
    if media_type == PROTOBUF:
        return Response(_number_and_text(code, error.message), error.status, headers, PROTOBUF)
    return json_response({"code": code, "message": error.message}, error.status, headers)


def _number_and_text(number: int, text: str) -> bytes:
    """Encode a protobuf message of a number and then a text.

    A status and a partial success both have that shape, which is not worth a package.
    """
    return b"\x08" + _varint(number) + _bytes_field(2, text.encode())


def _bytes_field(number: int, data: bytes) -> bytes:
    """Encode a protobuf field that is preceded by its length."""
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


async def receive(
    supervisor: Supervisor, host: str, port: int, window: str, stall_after: str, loop_after: int, expect: Sequence[str]
) -> Json:
    """Serve a `Receiver` until a signal comes, and return its last answer."""
    key = given_monitor_key()
    stopped = anyio.Event()
    loop = asyncio.get_running_loop()
    if not key and not is_loopback_host(host):
        raise UsageError(f"--host {host} is not loopback, so it needs a key: set {MONITOR_VARIABLE}")
    with closing(Receiver(window, stall_after, loop_after, expect, key)) as app, listen_on(host, port) as listener:
        supervisor.on_signal.append(lambda: loop.call_soon_threadsafe(stopped.set))
        server = Server(app, listener)
        await server.start()
        supervisor.warn(f"taking traces at {server.url}/v1/traces")
        if not supervisor.signal:
            await stopped.wait()
        await server.close()
        return app.answer(QueryParams())
