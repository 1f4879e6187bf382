"""What runs can share: the budget, the upstream and the loopback client."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import httpx2

from qualify.gateway.budget import Budget
from qualify.gateway.purse import Purse
from qualify.gateway.upstream import Upstream, http_client
from qualify.run.options import Setup
from qualify.scripted.player import Player
from qualify.scripted.server import ScriptedModel
from qualify.web import Server


@dataclass(frozen=True)
class Services:
    purse: Purse
    upstream: Upstream
    http: httpx2.AsyncClient


@asynccontextmanager
async def open_services(setup: Setup, player: Player) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        base_url = setup.route.base_url
        if setup.options.rehearse:
            server = Server(ScriptedModel(setup.route.model, setup.script.before(player) if setup.script else player))
            await server.start()
            stack.push_async_callback(server.close)
            base_url = f"{server.url}/v1"
        upstream = Upstream(base_url, setup.key, setup.redactor)
        stack.push_async_callback(upstream.close)
        http = await stack.enter_async_context(http_client(loopback=True))
        yield Services(Purse(Budget(setup.limit_nanousd)), upstream, http)
