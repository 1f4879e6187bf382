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


class _Server:
    def __init__(self, app, url):
        self.url, self._app = url, app
        self._open = {}  # For each handler, the event that ends its connection.

    async def exchange(self, scope, body):
        unread, sent, over = [{"type": "http.request", "body": body}], [], asyncio.Event()

        def is_whole():
            return len(sent) > 1 and not sent[-1].get("more_body")

        async def receive():
            if unread and not over.is_set():
                return unread.pop()
            await over.wait()
            return {"type": "http.disconnect"}

        async def send(message):
            if not over.is_set():
                sent.append(message)
            if is_whole():
                over.set()

        if self._app:
            handler = asyncio.create_task(self._app(scope, receive, send))
            self._open[handler] = over
            handler.add_done_callback(lambda _: self._open.pop(handler).set())
            try:
                await over.wait()
            finally:
                over.set()
        if not is_whole():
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
