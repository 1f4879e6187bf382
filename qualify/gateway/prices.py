"""What a model may cost at worst, and what a call did cost."""

import difflib
import importlib.metadata
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from functools import cache, cached_property, lru_cache
from typing import Any

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.gateway.budget import NANO, Price
from qualify.wire import Dialect, Reply, Usage

_INPUT_RATES = ("input_mtok", "cache_read_mtok", "input_image_mtok")
_NOT_TEXT = ("audio", "image", "video")

_Items = tuple[tuple[str, Any], ...]


@cache
def price_list() -> str:
    """Return the price list's name and version. Prices ship in its releases, so that says how fresh they are."""
    return f"genai-prices {importlib.metadata.version('genai-prices')}"


def parse_price(text: str) -> Price:
    """Read a price that is written as `IN,OUT`, in US dollars per million tokens."""
    try:
        rates = [Decimal(part) for part in text.split(",")]
    except InvalidOperation:
        rates = []
    if len(rates) != 2 or not all(rate.is_finite() and 0 <= rate < NANO for rate in rates):
        raise UsageError(f"price must be IN,OUT in dollars per million tokens, such as 0.25,2 or 0,0; got {text!r}")
    return Price(*(math.ceil(rate * NANO) for rate in rates))


def price_text(price: Price) -> str:
    """Write a price in the form that `parse_price` reads."""
    return ",".join(
        f"{Decimal(rate) / NANO:f}" for rate in (price.input_nanousd_per_mtok, price.output_nanousd_per_mtok)
    )


@dataclass(frozen=True)
class Listing:
    """A model in genai-prices. On a host that the list does not know, it is every provider's offer of it."""

    offers: tuple[tuple[Any, Any], ...]  # Each a provider and its model.
    surcharge: Decimal  # A factor on every rate, as for a regional host.
    assumed: bool  # The host is not listed, so the dearest offer is taken.

    @cached_property
    def generates(self) -> bool:
        """Whether the model writes text, which one for embeddings does not."""
        return any(name == "output_mtok" for _, model in self.offers for name, _ in _rates(model.prices))

    @property
    def worst(self) -> Price:
        """The highest rates: cache writes, long context and dated changes included."""
        rates = [rate for _, model in self.offers for rate in _rates(model.prices)]

        def highest(is_wanted: Callable[[str], bool], per: int = 1) -> int:
            return math.ceil(
                max((rate for name, rate in rates if is_wanted(name)), default=0) * self.surcharge * NANO / per
            )

        return Price(
            highest(lambda name: name in _INPUT_RATES or name.startswith("cache_write")),
            highest(lambda name: name.startswith("output") and not any(kind in name for kind in _NOT_TEXT)),
            highest(lambda name: name == "requests_kcount", per=1000),
        )

    def bill_nanousd(self, dialect: Dialect, reply: Reply, usage: Usage, at_unix: float, *, long_cache: bool) -> int:
        """Return what a reply cost at the listed prices.

        `long_cache` says that the request asked for the long-lived, dearer kind of cache write.
        """

        def usd(units: Json) -> Decimal:
            return self._cached_pricing(tuple(units.items()), tuple(reply.price_context.items()), int(at_unix // 60))

        try:
            units = _billed_units(dialect, reply) | usage._asdict()
            total = usd(units)
            if long_cache and units.pop("cache_write_tokens", 0):  # Not listed: four times a usual write's premium.
                total += 3 * (total - usd(units))
        except (ValueError, TypeError):  # The details are missing, or contradict the totals.
            total = usd(usage._asdict())
        return math.ceil(total * self.surcharge * reply.surcharge * NANO)

    @cached_property
    def _cached_pricing(self) -> Callable[[_Items, _Items, int], Decimal]:
        """A function that prices some usage in dollars, and caches its answers.

        Pricing is slow, a campaign's calls are much alike, and no listed price changes within a minute.
        """
        from genai_prices import Usage as Units

        @lru_cache(maxsize=1024)
        def usd(units: _Items, context: _Items, minute: int) -> Decimal:
            usage = Units(**dict(units))
            terms = {
                "genai_request_timestamp": datetime.fromtimestamp(60 * minute, UTC),
                "price_context": dict(context),
            }
            return max(
                Decimal(model.calc_price(usage, provider, **terms).total_price) for provider, model in self.offers
            )

        return usd


def _billed_units(dialect: Dialect, reply: Reply) -> Json:
    """Return a reply's usage in the price list's own units, such as cached tokens."""
    from genai_prices import extract_usage

    found = extract_usage(
        {"model": None, **reply.billing}, provider_id=dialect.wire.listed_as, api_flavor=dialect.usage_flavor
    )
    return dict(vars(found.usage))


def find_listing(model: str, dialect: Dialect, base_url: str) -> Listing | None:
    """Look a model up in the price list, as this host offers it. An empty `base_url` means the vendor's own."""
    from genai_prices.data_snapshot import get_snapshot  # A third of a second that a run with --price is spared.

    def is_priced(found: Any) -> bool:
        names = {name for name, _ in _rates(found.prices)} if found else set()
        return "input_mtok" in names and ("output_mtok" in names or not dialect.generates)

    snapshot = get_snapshot()
    url, surcharge = dialect.wire.listed_url(base_url)
    with suppress(LookupError):
        offer = snapshot.find_provider_model(model, None, None if url else dialect.wire.listed_as, url or None)
        if is_priced(offer[1]):
            return Listing((offer,), surcharge, assumed=False)
    offers = tuple(
        (provider, found) for provider in snapshot.providers if is_priced(found := provider.find_model(model))
    )
    return Listing(offers, surcharge, assumed=True) if any(_really_lists(*offer, model) for offer in offers) else None


def _really_lists(provider: Any, found: Any, model: str) -> bool:
    """Whether a provider lists this very model, and not just a pattern that fits its name.

    A reseller may list every name that begins like a model's, which would give a mistyped name a price.
    """
    is_its_maker = provider.model_match and provider.model_match.is_match(model.lower())
    return bool(is_its_maker or not found.is_match(f"{model}?") or found.id.lower().endswith(model.lower()))


def no_price(model: str) -> str:
    """Return the message for a model that is not listed, with the nearest names that are."""
    from genai_prices.data_snapshot import get_snapshot

    known = {info.id for provider in get_snapshot().providers for info in provider.models} - {model}
    near = difflib.get_close_matches(model, known, n=3)
    suggestion = f" (did you mean {', '.join(near)}?)" if near else ""
    return f"no price is known for model {model!r} in {price_list()}{suggestion}"


def _rates(prices: Any) -> Iterator[tuple[str, Decimal]]:
    """Yield each of a model's rates with its name, for every date. A tiered rate counts as its dearest tier."""
    tables = [entry.prices for entry in prices] if isinstance(prices, list) else [prices]
    for table in tables:
        for name, rate in vars(table).items():
            if isinstance(rate, Decimal):
                yield name, rate
            elif rate is not None:
                yield name, max([rate.base, *(tier.price for tier in rate.tiers)])
