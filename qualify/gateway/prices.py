"""What a model may cost at worst."""

import difflib
import math
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

from qualify.base.errors import UsageError
from qualify.gateway.budget import NANO, Price

_INPUT_RATES = ("input_mtok", "cache_read_mtok")
_NOT_TEXT = ("audio", "image", "video")


def parse_price(text: str) -> Price:
    """`IN,OUT` in US dollars per million tokens."""
    try:
        rates = [Decimal(part) for part in text.split(",")]
    except InvalidOperation:
        rates = []
    if len(rates) != 2 or not all(rate.is_finite() and 0 <= rate < NANO for rate in rates):
        raise UsageError(f"price must be IN,OUT in dollars per million tokens, such as 0.25,2 or 0,0; got {text!r}")
    return Price(*(math.ceil(rate * NANO) for rate in rates))


def listed_price(model: str, base_url: str) -> Price:
    """The highest text rates that genai-prices lists: cache writes, long context and dated changes included."""
    from genai_prices.data_snapshot import get_snapshot  # A third of a second that a run with --price is spared.

    snapshot = get_snapshot()
    for url in (base_url, None):  # By the provider's address first; a proxy's address tells nothing.
        with suppress(LookupError):
            _, info = snapshot.find_provider_model(model, None, None, url)
            rates = list(_rates(info.prices))
            read = [rate for name, rate in rates if name in _INPUT_RATES or name.startswith("cache_write")]
            written = [rate for name, rate in rates if "output" in name]
            if read and written:
                return Price(math.ceil(max(read) * NANO), math.ceil(max(written) * NANO))
    known = {info.id for provider in snapshot.providers for info in provider.models} - {model}
    near = difflib.get_close_matches(model, known, n=3)
    hint = f" (did you mean {', '.join(near)}?)" if near else ""
    raise UsageError(f"no price is known for model {model!r}{hint}; give --price IN,OUT, or 0,0 for a local model")


def _rates(prices: Any) -> Iterator[tuple[str, Decimal]]:
    for table in [entry.prices for entry in prices] if isinstance(prices, list) else [prices]:
        for name, rate in vars(table).items():
            if rate is not None and name.endswith("_mtok") and not any(kind in name for kind in _NOT_TEXT):
                tiers = [rate] if isinstance(rate, Decimal) else [rate.base, *(tier.price for tier in rate.tiers)]
                yield name, max(tiers)
