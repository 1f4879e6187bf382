"""Text that came from users, models and upstreams: keeping it inert, and small wordings."""

import re
from datetime import UTC, datetime
from typing import Any

# Control characters, marks that reorder text, lone surrogates and non-characters.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def hide_tokens(text: str) -> str:
    """Hide anything shaped like a run's token. This is for an upstream's error when the token is not at hand."""
    return re.sub("[0-9a-fA-F]{24,}", "[hidden]", text)


def printable(text: str) -> str:
    """Spell out what would steer a terminal or break XML. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 300) -> str:
    """Return the text as one printable line of at most `limit` characters."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    """Return a number with its noun: "1 call", "1,200 calls"."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def dollars(usd: float) -> str:
    """Format an amount with its cents, and as many more digits as a model call needs."""
    whole, _, fraction = f"{abs(usd):.9f}".partition(".")
    sign = "-" if usd < 0 else ""
    return f"{sign}${whole}.{fraction.rstrip('0'):0<2}"


def timestamp(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def inert(value: Any) -> Any:
    """Return a copy of a JSON value in which every key and string is `printable`."""
    if isinstance(value, dict):
        return {printable(name): inert(item) for name, item in value.items()}
    if isinstance(value, list):
        return [inert(item) for item in value]
    return printable(value) if isinstance(value, str) else value
