"""The least that a gateway on qualify's stack could do: python benchmarks/bare_relay.py URL

Uvicorn takes a call, its body is synced to disk, and httpx passes it on. Nothing is parsed, priced or recorded.
"""

import asyncio
import os
import sys
import tempfile

import httpx
import uvloop
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from qualify.base.web import Server


async def main(upstream: str) -> None:
    async def relay(scope: Scope, receive: Receive, send: Send) -> None:
        os.write(log.fileno(), body := await Request(scope, receive).body())
        await asyncio.to_thread(os.fsync, log)
        async with client.stream("POST", f"{upstream}/chat/completions", content=body) as reply:
            await send({"type": "http.response.start", "status": reply.status_code, "headers": reply.headers.raw})
            async for chunk in reply.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    with tempfile.TemporaryFile() as log:
        client, server = httpx.AsyncClient(), Server(relay)
        await server.start()
        print(server.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1]))
