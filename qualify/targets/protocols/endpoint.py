"""The HTTP that all protocols share: a bearer token, cookies, no redirect, and a bound on each reply."""

import uuid
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, Protocol

import httpx

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object
from qualify.base.text import one_line
from qualify.targets.target import MOST_REPLY_BYTES, TOO_LONG, TurnFailed


class ServiceProtocol(Protocol):
    """One conversation with a service, with whatever the protocol has the client remember."""

    async def turn(self, message: str) -> str:
        """Send a message, and return the reply's text. Raises TurnFailed."""


class NoAnswer(TurnFailed):
    """The connection could not be made, or it broke."""

    def __init__(self, error: httpx.HTTPError) -> None:
        self.is_unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
        what = "it could not be reached" if self.is_unreachable else "its connection broke"
        super().__init__(f"{what} ({one_line(str(error), 100) or type(error).__name__})")


def reported_error(error: object) -> TurnFailed:
    """Return the failure for an error that came inside a successful response."""
    text = as_object(error).get("message") or error
    written = text if isinstance(text, str) else jsonio.dumps(text).decode()
    return TurnFailed(f"it answered with an error: {written}")


def parsed(body: bytes | str) -> Any:
    try:
        return jsonio.loads(body)
    except ValueError:
        raise TurnFailed("its reply is not JSON") from None


class Endpoint:
    """A service's address, for one conversation."""

    def __init__(self, client: httpx.AsyncClient, url: httpx.URL, token: str, session: str) -> None:
        self.url = url
        self.session = session
        self.last_body = bytearray()  # Of the latest response.
        self.last_content_type = ""
        self.said_before_failing = ""  # What a user would have seen of a turn that then failed.
        self._client = client
        self._headers = {"accept-encoding": "identity"} | ({"authorization": f"Bearer {token}"} if token else {})
        self._cookies = httpx.Cookies()
        self._ids = 0

    def new_id(self) -> str:
        """Return an id for a message or a run, which no other conversation has."""
        self._ids += 1
        return str(uuid.uuid5(uuid.UUID(self.session), str(self._ids)))

    async def fetch(self, body: Json | None, headers: Mapping[str, str] = {}, path: str = "") -> bytes:
        """Return the whole body of the response to `stream`."""
        async with aclosing(self.stream(body, headers, path)) as chunks:
            return b"".join([chunk async for chunk in chunks])

    async def stream(self, body: Json | None, headers: Mapping[str, str] = {}, path: str = "") -> AsyncGenerator[bytes]:
        """Post some JSON, or with None get, and yield the response's body. Only the `path` can differ from the URL."""
        url = self.url.copy_with(path=path) if path else self.url
        headers = {**self._headers, "content-type": "application/json", **headers}
        content = None if body is None else jsonio.dumps(body)
        request = self._client.build_request("POST" if content else "GET", url, content=content, headers=headers)
        self._cookies.set_cookie_header(request)
        self.last_body.clear()
        self.said_before_failing = ""
        try:
            async with aclosing(await self._client.send(request, stream=True)) as response:
                self._cookies.extract_cookies(response)
                self.last_content_type = response.headers.get("content-type", "")
                async for chunk in response.aiter_bytes():
                    self.last_body += chunk
                    if len(self.last_body) > MOST_REPLY_BYTES:
                        raise TurnFailed(TOO_LONG)
                    if response.is_success:
                        yield chunk
        except httpx.HTTPError as error:
            raise NoAnswer(error) from None
        if not response.is_success:
            why = ", a redirect, which qualify does not follow" if response.has_redirect_location else ""
            raise TurnFailed(f"it answered with HTTP {response.status_code}{why}")
