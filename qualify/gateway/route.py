"""A place that a run may send calls to, and what a request must look like to go there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from urllib.parse import urlsplit

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_object
from qualify.gateway.budget import Price
from qualify.gateway.prices import Listing, price_list
from qualify.gateway.stored import StoredCost
from qualify.upstreams.protocol import Upstream
from qualify.wire import DIALECTS, ApiRequest, Dialect, Reply, RouteTerms, UnboundedCost, Usage, Wire
from qualify.wire.fees import PER_REQUEST, extra_work
from qualify.wire.roles import Reference
from qualify.wire.shapes import ANY_MODEL, names_model, rewritten

# A token is at least a byte, so bytes bound the text. This covers what a chat template wraps around each part.
OVERHEAD_TOKENS = 64


@dataclass(frozen=True)
class Route:
    """One model at one base URL, with its price and the limits on requests to it."""

    upstream: Upstream = field(repr=False, compare=False)
    base_url: str
    api: str
    model: str
    price: Price
    max_output_tokens: int
    cap_field: str  # The request's field that carries the output cap.
    extra_body: Json = field(default_factory=dict)
    aliases: tuple[str, ...] = ()  # Other names that replies may give the model.
    allowed_fields: tuple[str, ...] = ()
    listing: Listing | None = field(default=None, compare=False)  # None if the user gave the price.
    built_in: bool = field(default=False, compare=False)  # Its caller is qualify's own.

    @property
    def wire(self) -> Wire:
        return DIALECTS[self.api].wire

    @cached_property
    def provider(self) -> str:
        """The wire's name if the host is its vendor's own, and else the host."""
        host = urlsplit(self.base_url).hostname or ""
        return self.wire.name if self.wire.is_own_host(host) else host

    @property
    def terms(self) -> RouteTerms:
        """What a dialect needs to know of this route, to bound a request."""
        allowed = {*self.allowed_fields, *self.extra_body}
        own_host = self.provider == self.wire.name
        return RouteTerms(
            self.model, self.max_output_tokens, self.cap_field, self.extra_body, allowed, own_host, self.built_in
        )

    def names(self, reported: str) -> bool:
        """Whether the model that a reply reported is this route's."""
        return names_model(reported, self.model, self.aliases)

    def check_fees(self) -> None:
        """Raise HttpError if the model, under any name that it has here, costs more than its tokens.

        A price that the user gave is for tokens, so it changes nothing. A deployment's own name is arbitrary, so
        it counts only if no model is declared for it, or if the price list knows it.
        """
        declared = [alias for alias in self.aliases if alias != ANY_MODEL]
        names = declared if declared and self.wire.names_are_arbitrary else [self.model, *declared]
        listed = [model.id for _, model in self.listing.offers] if self.listing else []
        for name in [*names, *listed]:
            work = extra_work(name)
            is_reserved = work == PER_REQUEST and self.price.cost_nanousd(0, 0) > 0
            if work and not is_reserved and {name, self.model}.isdisjoint(self.allowed_fields):
                message = f"the model {name} is refused, since it {work}, and no token price bounds that cost"
                raise HttpError(400, "field_refused", f"{message} (--allow-field {name} allows it)", "model")

    def bill_nanousd(self, dialect: Dialect, reply: Reply, at_unix: float, input_factor: int) -> int:
        """Return the least that a reply cost, going by the usage that it reported."""
        if not (usage := reply.least_usage) or not any(usage):
            return 0
        if self.listing:
            return self.listing.bill_nanousd(dialect, reply, usage, at_unix, long_cache=input_factor > 1)
        return self.price.cost_nanousd(usage.input_tokens * input_factor, usage.output_tokens)

    def record(self) -> Json:
        """Return the route's settings as the evidence stores them."""
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return {**settings, "price": vars(self.price), "provider": self.provider, "price_list": price_list()}


@dataclass(frozen=True)
class PreparedRequest:
    """A request that has been rewritten to fit its route's limits, with the most that it can cost."""

    body: Json  # Before the rewrites.
    data: bytes  # After them, as it is sent.
    rewrites: list[Json]
    reserve_nanousd: int
    most_stored: Usage  # What a request that continues this one may bring back.
    streamed: bool
    hide_usage: bool  # The gateway asked for a usage chunk that the client doesn't expect.
    input_factor: int = 1  # How many times the input rate it may be billed at.
    choices: int = 1


def prepare(route: Route, dialect: Dialect, request: ApiRequest, stored: Mapping[str, StoredCost]) -> PreparedRequest:
    """Return the request as it will be sent, with its worst-case cost. Raises HttpError if that has no bound.

    `stored` has the most that each id can stand for, of the replies that this gateway saw.
    """
    body = request.body
    try:
        bounded = dialect.bound(request, route.terms)
    except UnboundedCost as problem:
        where, name = problem.where[:120], problem.name[:80]
        message = f"{where} is refused, since a request's size does not bound its cost (--allow-field {name} allows it)"
        raise HttpError(400, "field_refused", message, name) from None

    rewrites = [
        {"field": name, "from": body.get(name), "to": value}
        for name, value in bounded.changes.items()
        if body.get(name) != value or (value is None and name in body)
    ]
    rewrites += [
        {"field": f"{outer}.{name}", "within": outer, "from": before, "to": value}
        for (outer, name), value in bounded.inner_changes.items()
        if (before := as_object(body.get(outer)).get(name)) != value
    ]
    data = jsonio.dumps(rewritten(body, rewrites))
    history = [_stored_cost(reference, stored, route) for reference in dialect.references(body)]
    from_history = sum(each.tokens + OVERHEAD_TOKENS for each in history)
    input_factor = max([bounded.input_factor, *(each.input_factor for each in history)])
    input_tokens = len(data) + OVERHEAD_TOKENS * bounded.parts + bounded.hidden_tokens + from_history
    cost = route.price.cost_nanousd(input_tokens * input_factor, bounded.output_tokens)
    return PreparedRequest(
        body=body,
        data=data,
        rewrites=rewrites,
        reserve_nanousd=math.ceil(cost * bounded.surcharge) if route.listing else cost,
        most_stored=Usage(input_tokens - bounded.unstored_tokens, bounded.output_tokens),
        streamed=dialect.is_streamed(request),
        hide_usage=bounded.hide_usage,
        input_factor=input_factor,
        choices=bounded.choices,
    )


def _stored_cost(reference: Reference, stored: Mapping[str, StoredCost], route: Route) -> StoredCost:
    """Return the most that a reference to stored history stands for. Raises HttpError if that is not known."""
    if reference.id not in stored and reference.field not in ("", *route.allowed_fields):
        message = (
            f"{reference.where} is refused: it stands for history that this run never saw, so its cost has no bound"
        )
        way_out = f"send the history itself, or pass --allow-field {reference.field}"
        raise HttpError(400, "field_refused", f"{message} ({way_out})", reference.field)
    return stored.get(reference.id, StoredCost())
