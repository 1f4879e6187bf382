"""What the runs of a campaign share, and a run by itself has alone."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from qualify.base.http import connection_settings
from qualify.gateway.budget import Budget
from qualify.gateway.budget_queue import BudgetQueue
from qualify.gateway.pacer import RatePacer
from qualify.run.network import Network
from qualify.run.setup import Setup
from qualify.upstreams.http import HttpUpstream


@dataclass(frozen=True)
class SharedServices:
    """The budget, the network and the rate pacer that a run uses."""

    budget_queue: BudgetQueue
    network: Network
    pacer: RatePacer | None = None
    shared: bool = False  # The run is one of several that use them.


@asynccontextmanager
async def open_services(setup: Setup) -> AsyncIterator[SharedServices]:
    """Yield new services for a setup. When the block ends, close them and the setup's upstreams."""
    _check_connection(setup)
    async with AsyncExitStack() as stack:
        upstreams = {route.upstream for route in (*setup.agents.values(), setup.route)}
        upstreams |= {source.upstream for source in setup.routes.sources.values()}
        for upstream in upstreams:
            stack.push_async_callback(upstream.close)
        network = setup.machine.network()
        stack.push_async_callback(network.http.aclose)
        yield SharedServices(BudgetQueue(Budget(setup.limit_nanousd)), network)


def _check_connection(setup: Setup) -> None:
    """Raise UsageError if the environment's proxy or certificates rule out every call to the route's upstream.

    Another wire may never be used, so its calls find that out for themselves.
    """
    source = setup.routes.sources[setup.route.wire.name]
    if isinstance(source.upstream, HttpUpstream) and not source.lack:
        connection_settings(source.base_url)
