"""List prices for calls whose spans give no cost."""

from functools import lru_cache

STEP = 8000  # Tokens. Rates change with a prompt's size, at multiples of this.


def list_price(model: str, provider: str, input_tokens: int, cached_tokens: int, output_tokens: int) -> float | None:
    if not (model and (input_tokens or output_tokens)):
        return None
    rates = _rates(model, provider, max(-(-input_tokens // STEP), 1) * STEP)
    cached = min(cached_tokens, input_tokens)
    return None if rates is None else (input_tokens - cached) * rates[0] + cached * rates[1] + output_tokens * rates[2]


@lru_cache(4096)
def _rates(model: str, provider: str, size: int) -> tuple[float, float, float] | None:
    """For a token of input, of cached input and of output. Working out each call's price afresh is too slow."""
    from genai_prices import Usage, calc_price

    for seller in (provider or None, None):
        try:
            fresh = calc_price(Usage(input_tokens=size, output_tokens=1), model, provider_id=seller)
            cached = calc_price(Usage(input_tokens=size, cache_read_tokens=size), model, provider_id=seller)
        except (LookupError, ValueError):
            continue
        return float(fresh.input_price / size), float(cached.input_price / size), float(fresh.output_price)
    return None
