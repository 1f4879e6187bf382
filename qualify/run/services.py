"""What the runs of a campaign share, and a run by itself has alone."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from qualify.gateway.budget import Budget
from qualify.gateway.pacer import Pacer
from qualify.gateway.purse import Purse
from qualify.run.network import Network
from qualify.run.setup import Setup


@dataclass(frozen=True)
class Services:
    purse: Purse
    network: Network
    pacer: Pacer | None = None
    shared: bool = False


@asynccontextmanager
async def open_services(setup: Setup) -> AsyncIterator[Services]:
    async with AsyncExitStack() as stack:
        for upstream in {each.upstream for each in (*setup.agents.values(), setup.route)} | {
            source.upstream for source in setup.routes.sources.values()
        }:
            stack.push_async_callback(upstream.close)
        network = setup.machine.network()
        stack.push_async_callback(network.http.aclose)
        yield Services(Purse(Budget(setup.limit_nanousd)), network)
