"""What runs can share: the budget, the upstream and the loopback client."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from qualify.gateway.budget import Budget
from qualify.gateway.pacer import Pacer
from qualify.gateway.purse import Purse
from qualify.gateway.upstream import Upstream
from qualify.run.network import Network
from qualify.run.options import Setup
from qualify.scripted.player import Player
from qualify.scripted.server import ScriptedModel
from qualify.web import Server


@dataclass(frozen=True)
class Services:
    purse: Purse
    upstream: Upstream
    network: Network
    pacer: Pacer | None = None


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
        network = Network()
        stack.push_async_callback(network.http.aclose)
        yield Services(Purse(Budget(setup.limit_nanousd)), upstream, network)
