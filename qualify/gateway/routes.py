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
    """Finds the route for whichever model a request names, or says why there is none."""

    sources: Mapping[str, ProviderAccess]  # By the wire's name.
    locked_wire: str | None = None  # On it, a caller may name only its own model.
    allowed: Sequence[str] = ()  # Patterns. If there are any, they say which other models may be named, on every wire.
    prices: Mapping[str, Price] = field(default_factory=dict)
    fallback_price: Price | None = None
    aliases: Sequence[str] = ()  # Each NAME or MODEL=NAME.
    _listings: dict[tuple[str, str], Listing] = field(default_factory=dict, repr=False, compare=False)

    def source(self, wire: Wire) -> ProviderAccess:
        """Return where a wire's calls go. Raises HttpError if they can't be sent, as when there is no key."""
        source = self.sources[wire.name]
        if source.lack:
            raise HttpError(400, "no_key", source.lack)
        return source

    def choose(self, own: Route, dialect: Dialect, model: object) -> Route:
        """Return the route for a request from a caller whose own route is `own`. Raises HttpError if it has none."""
        self.source(dialect.wire)
        if model == own.model and dialect.wire is own.wire:
            if own.listing and dialect.generates and not own.listing.generates:
                raise HttpError(400, "wrong_model", f"{own.model!r} is listed as a model for embeddings only", "model")
            return own
        name = str(model)[:80]
        if not isinstance(model, str) or not 0 < len(model) <= 256 or not model.isprintable():
            raise HttpError(400, "wrong_model", f"{name!r} is not a model's name", "model")
        if not self._allows(dialect, model):
            rule = self._describe_lock(own, dialect)
            message = f"this run {rule}, and the request names {name!r} (--allow-model admits it)"
            raise HttpError(400, "wrong_model", message, "model")
        if route := self.to(own, dialect, model):
            return route
        way_out = f"give --model-price {name}=IN,OUT"
        if dialect.wire.names_are_arbitrary:
            way_out = f"it names a deployment, so say which model that is with --model-alias {name}=MODEL, or {way_out}"
        raise HttpError(400, "no_price", f"{no_price(model)}; {way_out}", "model")

    def _allows(self, dialect: Dialect, model: str) -> bool:
        """Whether a caller may name this model, which is not its own."""
        if self.allowed:
            return any(fnmatchcase(model, pattern) for pattern in self.allowed)
        return dialect.wire.name != self.locked_wire

    def _describe_lock(self, own: Route, dialect: Dialect) -> str:
        """Say which models a caller may name, in words that follow "this run"."""
        if not self.allowed:
            return f"is locked to model {own.model!r}"
        names = [own.model, *self.allowed] if dialect.wire is own.wire else self.allowed
        return f"admits only {' or '.join(map(repr, names))} for {dialect.title}"

    def to(self, like: Route, dialect: Dialect, model: str) -> Route | None:
        """Return a route to another model, with the limits of the route `like`. None if the model has no price."""
        source = self.sources[dialect.wire.name]
        is_home = dialect.wire is like.wire
        is_deployment = dialect.wire.names_are_arbitrary
        names = (model, *(self.aliases_of(model, or_any=True) if is_deployment else ()))
        listing = None if model in self.prices else self._joint_listing(names, dialect)
        if listing and dialect.needs_a_price(like.extra_body if is_home else {}, like.allowed_fields):
            return None  # Neither its listed price nor the route's bounds what it costs on that tier.
        price = listing.worst if listing else self.prices.get(model, self._unlisted_price(like, source))
        if price is None:
            return None
        aliases = self.aliases_of(model, or_any=listing is None or is_deployment)
        if not aliases and is_deployment and not listing:
            aliases = (ANY_MODEL,)
        return replace(
            like,
            upstream=source.upstream,
            base_url=source.base_url,
            api=like.api if is_home else dialect.name,
            model=model,
            price=price,
            listing=listing,
            aliases=aliases,
            extra_body=like.extra_body if is_home else {},
        )

    def _unlisted_price(self, like: Route, source: ProviderAccess) -> Price | None:
        """Return the price of a model that is not listed. A price of zero holds only for the route's own server."""
        is_free = self.fallback_price == Price(0, 0)
        is_same_address = urlsplit(source.base_url).netloc == urlsplit(like.base_url).netloc
        is_same_server = is_same_address or source.upstream is like.upstream
        return None if is_free and not is_same_server else self.fallback_price

    def _joint_listing(self, names: Sequence[str], dialect: Dialect) -> Listing | None:
        """Return one listing with the offers of all these models, since any of them may answer."""
        found = [listing for name in names if (listing := self.listing(name, dialect))]
        return replace(found[0], offers=tuple(offer for each in found for offer in each.offers)) if found else None

    def listing(self, model: str, dialect: Dialect) -> Listing | None:
        """Return a model's entry in the price list. One that is found is cached."""
        key = (model, dialect.name)
        if key not in self._listings:
            found = find_listing(model, dialect, self.sources[dialect.wire.name].priced_at)
            if found is None:
                return None
            self._listings[key] = found
        return self._listings[key]

    def aliases_of(self, model: str, *, or_any: bool) -> tuple[str, ...]:
        """Return the other names that the user gave for a model.

        `or_any` adds the aliases that were given without MODEL=. Those are for the route's model, and for models whose
        names only the user knows.
        """
        pairs = (alias.rpartition("=") for alias in self.aliases)
        return tuple(name for owner, _, name in pairs if owner == model or (or_any and not owner))
