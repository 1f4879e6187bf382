"""The table of routes: which wires a run can reach, which models it admits on them, and at what price."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from qualify.base.errors import HttpError
from qualify.gateway.budget import Price
from qualify.gateway.prices import Listing, find_listing, no_price
from qualify.gateway.route import Route
from qualify.upstreams.protocol import Upstream
from qualify.wire import Dialect, Wire
from qualify.wire.shapes import ANY_MODEL


class ProviderAccess(NamedTuple):
    """Where one wire's calls go."""

    base_url: str
    upstream: Upstream
    lack: str = ""  # Why no call can be sent there.
    priced_at: str = ""  # The provider's address, which is not `base_url` if calls chain through another run.


@dataclass(frozen=True)
class Routes:
    sources: Mapping[str, ProviderAccess]  # By the wire's name.
    locked_wire: str | None = None  # On it, a caller may name only its own model.
    allowed: Sequence[str] = ()  # Patterns. If there are any, they say which other models may be named, on every wire.
    prices: Mapping[str, Price] = field(default_factory=dict)
    fallback_price: Price | None = None
    aliases: Sequence[str] = ()  # Each NAME or MODEL=NAME.
    _listings: dict[tuple[str, str], Listing] = field(default_factory=dict, repr=False, compare=False)

    def source(self, wire: Wire) -> ProviderAccess:
        source = self.sources[wire.name]
        if source.lack:
            raise HttpError(400, "no_key", source.lack)
        return source

    def choose(self, own: Route, dialect: Dialect, model: object) -> Route:
        """The route of a caller's request."""
        self.source(dialect.wire)
        if model == own.model and dialect.wire is own.wire:
            if own.listing and dialect.generates and not own.listing.generates:
                raise HttpError(400, "wrong_model", f"{own.model!r} is listed as a model for embeddings only", "model")
            return own
        name = str(model)[:80]
        if not isinstance(model, str) or not 0 < len(model) <= 256 or not model.isprintable():
            raise HttpError(400, "wrong_model", f"{name!r} is not a model's name", "model")
        is_open = (
            any(fnmatchcase(model, each) for each in self.allowed)
            if self.allowed
            else dialect.wire.name != self.locked_wire
        )
        if not is_open:
            admitted = " or ".join(map(repr, [own.model] * (dialect.wire is own.wire) + [*self.allowed] or [own.model]))
            rule = f"admits only {admitted} for {dialect.title}" if self.allowed else f"is locked to model {admitted}"
            message = f"this run {rule}, and the request names {name!r} (--allow-model admits it)"
            raise HttpError(400, "wrong_model", message, "model")
        if route := self.to(own, dialect, model):
            return route
        way_out = f"give --model-price {name}=IN,OUT"
        if dialect.wire.names_are_arbitrary:
            way_out = f"it names a deployment, so say which model that is with --model-alias {name}=MODEL, or {way_out}"
        raise HttpError(400, "no_price", f"{no_price(model)}; {way_out}", "model")

    def to(self, like: Route, dialect: Dialect, model: str) -> Route | None:
        """A route to another model, on the terms of one that there is. None if it has no price."""
        source, is_home = self.sources[dialect.wire.name], dialect.wire is like.wire
        is_deployment = dialect.wire.names_are_arbitrary
        names = (model, *(self.aliases_of(model, or_any=True) if is_deployment else ()))
        listing = None if model in self.prices else self._dearest(names, dialect)
        if listing and dialect.needs_a_price(like.extra_body if is_home else {}, like.allowed_fields):
            return None  # Neither its listed price nor the route's bounds what it costs on that tier.
        price = listing.worst if listing else self.prices.get(model, self._fallback(like, source))
        if price is None:
            return None
        aliases = self.aliases_of(model, or_any=listing is None or is_deployment)
        return replace(
            like,
            upstream=source.upstream,
            base_url=source.base_url,
            api=like.api if is_home else dialect.name,
            model=model,
            price=price,
            listing=listing,
            aliases=aliases or ((ANY_MODEL,) if is_deployment and not listing else ()),
            extra_body=like.extra_body if is_home else {},
        )

    def _fallback(self, like: Route, source: ProviderAccess) -> Price | None:
        """The price of a model that is not listed. That the route's own server is free says nothing of another."""
        is_free = self.fallback_price == Price(0, 0)
        is_same_address = urlsplit(source.base_url).netloc == urlsplit(like.base_url).netloc
        is_same_server = is_same_address or source.upstream is like.upstream
        return None if is_free and not is_same_server else self.fallback_price

    def _dearest(self, names: Sequence[str], dialect: Dialect) -> Listing | None:
        """Any of these models may answer."""
        found = [listing for name in names if (listing := self.listing(name, dialect))]
        return replace(found[0], offers=tuple(offer for each in found for offer in each.offers)) if found else None

    def listing(self, model: str, dialect: Dialect) -> Listing | None:
        key = (model, dialect.name)
        if key not in self._listings and (
            found := find_listing(model, dialect, self.sources[dialect.wire.name].priced_at)
        ):
            self._listings[key] = found
        return self._listings.get(key)

    def aliases_of(self, model: str, *, or_any: bool) -> tuple[str, ...]:
        """An alias that names no model is for the route's, and for those whose names only the user knows."""
        pairs = (alias.rpartition("=") for alias in self.aliases)
        return tuple(name for owner, _, name in pairs if owner == model or (or_any and not owner))
