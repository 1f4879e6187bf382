"""A provider on loopback that misbehaves on request. It shares no HTTP code with the product."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from qualify.upstreams.scripted.player import TOKEN, play
from qualify.upstreams.scripted.upstream import ScriptedUpstream
from qualify.wire import DIALECTS, MOCKS, ApiRequest
from qualify.wire.sse import sse_event


@dataclass
class Raw:
    """A reply. A body that is an iterator is sent chunk by chunk; a chunk of None drops the connection."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


def error(status, message="it broke", code=None, **headers):
    """Return an error reply that may be retried at once."""
    headers = {"retry-after": "0"} | {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw({"error": {"message": message, "code": code}}, status, headers)


def events(*chunks):
    """Return a stream of server-sent events. Bytes are sent as they are, and None drops the connection."""
    return Raw(iter([c if c is None or isinstance(c, bytes) else sse_event(c) for c in chunks]), headers=SSE)


SSE = {"content-type": "text/event-stream"}


@dataclass
class Seen:
    """One request that the provider received, with ways to answer it."""

    upstream: "Upstream"
    number: int
    path: str
    headers: dict
    body: dict

    @property
    def _found(self):
        """Any base URL will do, so the longest end of the path that a dialect serves says which it is."""
        path, _, query = self.path.partition("?")
        ends = (path[n:] for n, char in enumerate(path) if char == "/")
        return next((a, ApiRequest(end, self.body, query)) for end in ends for a in DIALECTS.values() if a.serves(end))

    @property
    def api(self):
        return self._found[0]

    @property
    def streamed(self):
        return self.api.is_streamed(self._found[1])

    @property
    def mock(self):
        return MOCKS[self.api.name]

    @property
    def token(self):
        """The token in the system message, which only the holder has."""
        system = " ".join(entry.text for entry in self.api.entries(self.body) if entry.role == "system")
        return found[0] if (found := TOKEN.search(system)) else None

    def play(self, player=play, **changes):
        """What the scripted model would send, with top-level fields replaced."""
        reply = ScriptedUpstream("", player).reply(self.mock, self._found[1])
        reply.id = f"reply-{self.number}"
        reply.tool_calls = [c._replace(id=f"call_{self.number}_{n}") for n, c in enumerate(reply.tool_calls)]
        if self.streamed:
            return events(*self.mock.write_stream(reply, self.body))
        return Raw(self.mock.write_for(reply, self.body) | changes)

    def trickle(self, filler=b" ", first=b""):
        """Sends something for ever, so that no read timeout fires."""

        def chunks():
            yield first or filler
            while not self.upstream.closing.wait(0.02):
                yield filler

        return Raw(chunks(), headers=SSE if self.streamed else {})


class Upstream:
    """A provider that keeps each request, and answers it with `respond(seen)`."""

    def __init__(self, respond=Seen.play, tls=None):
        self.respond = respond
        self.requests = []
        self.bodiless = []  # The method and path of each GET and DELETE, which are all answered with `fetched`.
        self.fetched = {"object": "list", "data": [{"id": "gpt-6-luna", "object": "model"}]}
        self.asked = threading.Event()
        self.hung_up = threading.Event()
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.upstream = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def record(self, path, headers, body):
        with self._lock:
            self.requests.append(seen := Seen(self, len(self.requests) + 1, path, headers, body))
        self.asked.set()
        return seen

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose here.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        upstream = self.server.upstream
        upstream.bodiless.append(f"{self.command} {self.path}")
        self._send(Raw(upstream.fetched))

    do_DELETE = do_GET

    def do_POST(self):
        upstream = self.server.upstream
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        seen = upstream.record(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        try:
            self._send(upstream.respond(seen))
        except ConnectionError:
            upstream.hung_up.set()
            self.close_connection = True

    def _send(self, raw):
        body = json.dumps(raw.body).encode() if isinstance(raw.body, dict | list) else raw.body
        self.send_response(raw.status)
        framing = {"content-length": len(body)} if isinstance(body, bytes) else {"transfer-encoding": "chunked"}
        for name, value in {"content-type": "application/json", **raw.headers, **framing}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for chunk in body:
            if chunk is None:
                self.close_connection = True
                with suppress(OSError):
                    self.connection.shutdown(2)
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
