"""What is done to a request before it is admitted. Every call takes these stages, in this order:

1. Route: put in the model that the user wants tried, if any, and choose the provider and the price by the model.
2. Plant: add a scenario's facts to their agent's system prompt.
3. Bound: rewrite the request to fit the limits, and work out the most that it can cost.
4. Swap: put a real value where the program has only a stand-in.
5. Tape: answer from a recording, if the run has one.
6. Fault: replace or corrupt the answer, if a fault is aimed at this call.
7. Tools: note those that are offered, and withhold a reply that would run a real tool in its stub's place.
8. Price: reserve nothing for a call that reaches no provider, and refuse fees that have no bound.

Any stage may refuse the call by raising HttpError.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from qualify.gateway.callers import Caller
from qualify.gateway.planting import planted
from qualify.gateway.route import PreparedRequest, Route, prepare
from qualify.gateway.stored import StoredCost
from qualify.upstreams.protocol import Upstream
from qualify.wire import ApiRequest, Dialect, Reply


class Exchange(NamedTuple):
    """A request as its client sent it, before anything is reserved for it."""

    call: int
    label: str | None  # What the client added to its key, as KEY.LABEL.
    dialect: Dialect
    request: ApiRequest
    planted: dict[str, str] = {}  # The facts that the gateway adds to it.
    caller: str = ""
    client_port: int = 0  # Of the connection that it came on.


class Answerer(NamedTuple):
    """Who is to answer one call, and whether that costs anything."""

    upstream: Upstream
    is_free: bool = False  # It reaches no provider.
    taped: int | None = None  # The recorded call that answers it, from 1.
    recorded_nanousd: int = 0  # What that one cost.
    real_reply: Callable[[], Reply | None] = lambda: None  # The one to pay for, if the client got another.


# Given who would answer so far, returns who is to answer.
AnswerStage = Callable[[Exchange, Answerer], Answerer]


class RoutedCall(NamedTuple):
    """A call that has passed every stage, and waits to be admitted."""

    request: ApiRequest  # As its client sent it, but with the model that is to answer.
    route: Route
    prepared: PreparedRequest
    answerer: Answerer


@dataclass
class CallPath:
    """The stages of one run's calls. A feature fills its own place, and can't change the order."""

    new_model: Callable[[Exchange], str | None] | None = None  # Names the one to send in place of the client's.
    tape: AnswerStage | None = None
    fault: AnswerStage | None = None
    tools: AnswerStage | None = None

    def follow(self, caller: Caller, exchange: Exchange, stored: Mapping[str, StoredCost]) -> RoutedCall:
        """Take a client's request through every stage. `stored` is what the provider has kept of earlier calls."""
        dialect, request = exchange.dialect, exchange.request
        model_rewrites = []
        if new_model := self.new_model and self.new_model(exchange):
            model_rewrites = [{"field": "model", "from": dialect.model(request), "to": new_model}]
            request = dialect.with_model(request, new_model)
        route = caller.route_for(dialect, dialect.model(request))

        with_facts, plantings = planted(caller.plants, dialect, request)
        prepared = _within_limits(caller, route, dialect, with_facts, stored)
        prepared.rewrites.extend([*model_rewrites, *plantings])
        if caller.swap:
            prepared = caller.swap.reveal(prepared)

        facts = {plant.name: plant.value for plant in caller.plants if plant.rewrite in plantings}
        exchange = exchange._replace(request=request, planted=facts)
        answerer = Answerer(route.upstream)
        for stage in filter(None, (self.tape, self.fault, self.tools)):
            answerer = stage(exchange, answerer)

        if answerer.is_free:
            prepared = replace(prepared, reserve_nanousd=0)
        elif dialect.generates:
            route.check_fees()
        return RoutedCall(request, route, prepared, answerer)


def _within_limits(
    caller: Caller, route: Route, dialect: Dialect, request: ApiRequest, stored: Mapping[str, StoredCost]
) -> PreparedRequest:
    """Prepare a request for its route. A caller whose requests must leave unchanged keeps its own output cap."""
    if caller.verbatim_reply_tokens is None:
        return prepare(route, dialect, request, stored)
    uncapped = replace(route, max_output_tokens=max(route.max_output_tokens, caller.verbatim_reply_tokens))
    return replace(prepare(uncapped, dialect, request, stored), rewrites=[])
