"""A place that a run may send calls to, and what a request must look like to go there."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from urllib.parse import urlsplit

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.gateway.budget import Price
from qualify.upstreams.protocol import Upstream
from qualify.wire import DIALECTS, ApiRequest, Dialect, Terms, UnboundedCost, Wire
from qualify.wire.shapes import names_model, rewritten

# A token is at least a byte, so bytes bound the text. This covers what a chat template wraps around each part.
OVERHEAD_TOKENS = 64


@dataclass(frozen=True)
class Route:
    upstream: Upstream = field(repr=False, compare=False)
    base_url: str
    api: str
    model: str
    price: Price
    max_output_tokens: int
    cap_field: str
    extra_body: Json = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    allowed_fields: tuple[str, ...] = ()
    built_in: bool = field(default=False, compare=False)  # Its caller is qualify's own.

    @property
    def wire(self) -> Wire:
        return DIALECTS[self.api].wire

    @cached_property
    def provider(self) -> str:
        host = urlsplit(self.base_url).hostname or ""
        return self.wire.name if self.wire.is_own_host(host) else host

    @property
    def terms(self) -> Terms:
        allowed, own_host = {*self.allowed_fields, *self.extra_body}, self.provider == self.wire.name
        return Terms(
            self.model, self.max_output_tokens, self.cap_field, self.extra_body, allowed, own_host, self.built_in
        )

    def names(self, reported: str) -> bool:
        return names_model(reported, self.model, self.aliases)

    def record(self) -> Json:
        settings = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        return {**settings, "price": vars(self.price), "provider": self.provider}


@dataclass(frozen=True)
class Prepared:
    data: bytes
    rewrites: list[Json]
    reserve_nanousd: int
    streamed: bool
    hide_usage: bool  # The gateway asked for a usage chunk that the client doesn't expect.
    input_factor: int = 1  # How many times the input rate it may be billed at.


def prepare(route: Route, dialect: Dialect, request: ApiRequest) -> Prepared:
    """The request as it will be sent, with its worst-case cost. Raises HttpError if that can't be bounded."""
    model, body = dialect.model(request), request.body
    if model != route.model:
        message = f"this run is locked to model {route.model!r}, and the request names {str(model)[:80]!r}"
        raise HttpError(400, "wrong_model", message, "model")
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
    data = jsonio.dumps(rewritten(body, rewrites))
    input_tokens = len(data) + OVERHEAD_TOKENS * bounded.parts + bounded.hidden_tokens
    return Prepared(
        data=data,
        rewrites=rewrites,
        reserve_nanousd=route.price.cost_nanousd(input_tokens * bounded.input_factor, bounded.output_tokens),
        streamed=dialect.is_streamed(request),
        hide_usage=bounded.hide_usage,
        input_factor=bounded.input_factor,
    )
