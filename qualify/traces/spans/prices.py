"""List prices for calls whose spans give no cost."""

from functools import lru_cache
from typing import NamedTuple

STEP = 8000  # Tokens. Rates change with a prompt's size, at multiples of this.


class Tokens(NamedTuple):
    """What a span says that its call used."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


class _Rates(NamedTuple):
    """Dollars for one token."""

    input: float
    output: float
    cache_read: float
    cache_write: float


def list_price(model: str, provider: str, used: Tokens) -> float | None:
    """Return what these tokens cost in dollars at the model's list price, or None if that is not known."""
    if not (model and (used.input or used.output)):
        return None
    cached = used.cache_read + used.cache_write
    # The conventions count cached tokens as input. A smaller count must be Anthropic's own, which leaves them out.
    fresh = used.input - cached if cached <= used.input else used.input
    steps = max((fresh + cached + STEP - 1) // STEP, 1)
    rates = _rates(model, provider, steps * STEP)
    if rates is None:
        return None
    for_cache = used.cache_read * rates.cache_read + used.cache_write * rates.cache_write
    return fresh * rates.input + for_cache + used.output * rates.output


@lru_cache(4096)
def _rates(model: str, provider: str, size: int) -> _Rates | None:
    """Return a model's rates for a prompt of this size. Working out each call's price afresh is too slow."""
    from genai_prices import Usage, calc_price

    for seller in (provider or None, None):
        try:
            fresh = calc_price(Usage(input_tokens=size, output_tokens=1), model, provider_id=seller)
            read = calc_price(Usage(input_tokens=size, cache_read_tokens=size), model, provider_id=seller)
            written = calc_price(Usage(input_tokens=size, cache_write_tokens=size), model, provider_id=seller)
        except (LookupError, ValueError):
            continue
        return _Rates(
            input=float(fresh.input_price / size),
            output=float(fresh.output_price),
            cache_read=float(read.input_price / size),
            cache_write=float(written.input_price / size),
        )
    return None
