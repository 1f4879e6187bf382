"""Text that came from users, models and upstreams: keeping secrets out of it and keeping it inert."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

# Local servers take placeholder keys such as "x" or "ollama". Blanking those out would corrupt ordinary words.
_PLACEHOLDER = re.compile(r".{0,7}|[a-z_]{0,24}")

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def is_distinctive(secret: str) -> bool:
    return not _PLACEHOLDER.fullmatch(secret)


class Redactor:
    """Replaces secrets, also where JSON or a URL has escaped them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        forms: set[str] = set()
        self._words = []
        for secret in secrets:
            if not is_distinctive(secret):
                self._words += [re.compile(rf"(?<![\w-]){re.escape(secret)}(?![\w-])")] if len(secret) > 3 else []
            else:
                escaped = json.dumps(secret)[1:-1]
                forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
        self._forms = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "[redacted]")
        return text

    def error(self, text: str) -> str:
        """An error may echo the key, so here even one that looks like a placeholder goes."""
        for word in self._words:
            text = word.sub("[redacted]", text)
        return self.text(text)

    def data(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form.encode(), b"[redacted]")
        return data


def hide_tokens(text: str) -> str:
    """For an upstream's error where the run's token is not at hand: anything of its shape goes."""
    return re.sub("[0-9a-fA-F]{24,}", "[hidden]", text)


def printable(text: str) -> str:
    """Spell out what would steer a terminal or break XML. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 300) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def dollars(usd: float) -> str:
    """Cents at least, and as many more digits as a model call needs."""
    whole, _, fraction = f"{abs(usd):.9f}".partition(".")
    return f"{'-' * (usd < 0)}${whole}.{fraction.rstrip('0'):0<2}"


def timestamp(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def inert(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(name): inert(item) for name, item in value.items()}
    if isinstance(value, list):
        return [inert(item) for item in value]
    return printable(value) if isinstance(value, str) else value
