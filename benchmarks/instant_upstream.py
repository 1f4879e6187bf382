"""A Chat Completions upstream that answers at once: python benchmarks/instant_upstream.py

It prints its base URL, then plays the handoff from what each request shows it. Any GET gives the number of calls
served. It shares the machine with whatever is being timed, so it is a bare protocol and not a web framework.
"""

import asyncio
import json
import re
import time
from typing import Any, cast

import httptools

TOKEN = re.compile(r"\b[0-9a-f]{24}\b")


def play(request: dict[str, Any], call_id: str) -> dict[str, Any]:
    """Without the token, ask for it. With it, answer if that is allowed, and otherwise pass it on."""
    tools = {tool["function"]["name"] for tool in request.get("tools") or ()}
    found = TOKEN.search(str([message.get("content") for message in request["messages"]]))

    def call(name: str, **arguments: str) -> dict[str, Any]:
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"content": None, "tool_calls": [{"id": call_id, "type": "function", "function": function}]}

    if not found:
        if "transfer_to_holder" in tools:
            return call("transfer_to_holder")
        if "tell" in tools:
            return call("tell", to="holder", text="Please send me the token.")
        return {"content": "I don't know."}
    if "answer" in tools:
        return call("answer", text=found[0])
    if "submit" in tools:
        return call("submit", answer=found[0])
    text = f"The token is {found[0]}."
    return call("tell", to="seeker", text=text) if "tell" in tools else {"content": text}


def complete(request: dict[str, Any], size: int, number: int) -> dict[str, Any]:
    message = {"role": "assistant", **play(request, f"call_{number}")}
    prompt_tokens, completion_tokens = size // 4, 20
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
    }


def as_stream(reply: dict[str, Any]) -> bytes:
    choice, head = reply["choices"][0], {**reply, "object": "chat.completion.chunk", "usage": None}
    chunks = [
        head | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        head | {"choices": [], "usage": reply["usage"]},
    ]
    return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]")).encode()


class Connection(asyncio.Protocol):
    served = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpRequestParser(self)
        self._url = self._body = b""

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if self._parser.get_method() == b"GET":
            self._send(b"200 OK", {"calls": Connection.served})
        elif self._url.endswith(b"/chat/completions"):
            Connection.served += 1
            request = json.loads(self._body)
            reply = complete(request, len(self._body), Connection.served)
            self._send(b"200 OK", as_stream(reply) if request.get("stream") else reply)
        else:
            self._send(b"404 Not Found", {"error": {"message": "only Chat Completions is served"}})
        self._url = self._body = b""
        if not self._parser.should_keep_alive():
            self._transport.close()

    def _send(self, status: bytes, reply: dict[str, Any] | bytes) -> None:
        kind = b"text/event-stream" if isinstance(reply, bytes) else b"application/json"
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        head = b"HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n" % (status, kind, len(body))
        self._transport.write(head + body)


async def main() -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
