"""Loopback, without sockets: a handler has a task of its own, and hears when its client hangs up."""

import asyncio
from urllib.parse import unquote, urlsplit


class Loopback:
    def __init__(self):
        self._servers = {}

    async def listen(self, app, listener=None):
        server = _Server(app, f"http://port-{len(self._servers)}.invalid")
        self._servers[server.url] = server
        return server

    async def post(self, url, headers, body):
        """Returns the status, the headers and the body."""
        address = urlsplit(url)
        scope = {
            "type": "http",
            "method": "POST",
            "path": unquote(address.path),
            "query_string": address.query.encode(),
            "headers": [(name.encode(), value.encode()) for name, value in headers.items()],
        }
        return await self._servers[f"http://{address.netloc}"].exchange(scope, body)


class _Connection:
    """It is its own transport, which a handler closes to hang up."""

    def __init__(self, body):
        self._unread, self.sent, self.over = [{"type": "http.request", "body": body}], [], asyncio.Event()
        self.transport, self.close = self, self.over.set

    def is_whole(self):
        return len(self.sent) > 1 and not self.sent[-1].get("more_body")

    async def receive(self):
        if self._unread and not self.over.is_set():
            return self._unread.pop()
        await self.over.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        if not self.over.is_set():
            self.sent.append(message)
        if self.is_whole():
            self.over.set()


class _Server:
    def __init__(self, app, url):
        self.url, self._app = url, app
        self._open = {}  # For each handler, the event that ends its connection.

    async def exchange(self, scope, body):
        connection = _Connection(body)
        sent, over = connection.sent, connection.over
        if self._app:
            handler = asyncio.create_task(self._app(scope, connection.receive, connection.send))
            self._open[handler] = over
            handler.add_done_callback(lambda _: self._open.pop(handler).set())
            try:
                await over.wait()
            finally:
                over.set()
        if not connection.is_whole():
            raise ConnectionError
        headers = {name.decode(): value.decode() for name, value in sent[0]["headers"]}
        return sent[0]["status"], headers, b"".join(part["body"] for part in sent[1:])

    async def close(self):
        """As the real server does. Returns how many handlers were stuck."""
        self._app = None
        for grace_s in (0.05, 0.3):
            if self._open:
                await asyncio.wait(self._open, timeout=grace_s)
            for over in self._open.values():
                over.set()
        return sum(handler.cancel() for handler in list(self._open))
