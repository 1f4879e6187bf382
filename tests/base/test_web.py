import asyncio

import httpx
from starlette.requests import Request
from starlette.responses import Response

from qualify.base.web import Server


def test_every_server_gets_the_body_of_a_request_that_offers_an_upgrade():
    """The gateway, the span receiver and a served world all run on this one. The connection stays usable."""

    async def echo(scope, receive, send):
        await Response(await Request(scope, receive).body())(scope, receive, send)

    async def post_twice():
        server = Server(echo)
        await server.start()
        offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAEAAEAA"}
        async with httpx.AsyncClient(headers=offer, verify=False, trust_env=False) as client:
            echoed = [(await client.post(server.url, content=body)).content for body in (b"one", b"two")]
        await server.close()
        return echoed

    assert asyncio.run(post_twice()) == [b"one", b"two"]
