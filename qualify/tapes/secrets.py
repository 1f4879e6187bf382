"""Keeping the environment's secrets off a tape. A marker names the variable, and a replay reads that again."""

import html
import json
import re
from base64 import b64encode
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from qualify.base.jsonio import Json
from qualify.base.redaction import is_distinctive
from qualify.tapes.bodies import carried, renamed_in, texts_of, with_replaced
from qualify.tapes.encoded import WRAPPED, traces_of, unwrapped, wrapped_in

MARKER = re.compile(r"<secret:([^\s<>:]+)(?::[a-z0-9]+)*>")  # Such as <secret:DB:password:url>.
# The names of variables that hold a password, and of those that may hold a key.
_PASSWORD_NAME = re.compile(r"PASS(?:WORD|WD|PHRASE)|SECRET|(?:^|_)PASS(?:_|$)|_PWD?(?:_|$)")
_KEY_NAME = re.compile(r"(?:KEY|TOKEN|CREDENTIALS?|DSN|COOKIE)(?:_|\d|$)|(?:^|_)(?:AUTH|PAT|JWT|SALT|BEARER)$|WEBHOOK")
# Such a variable says where a secret is, or something about it.
_ABOUT_A_SECRET = re.compile(r"^QUALIFY_FACT_|_(?:FILE|PATH|DIR|NAME|TYPE|HEADER|PREFIX|LENGTH|TTL|ENV|ENDPOINT)$")
# Keys that are known by their prefix: Stripe's, OpenAI's, GitHub's, GitLab's, Slack's and AWS's.
_ISSUED_KEY = re.compile(r"(?:[sr]k_(?:live|test)_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|AKIA)[\w-]{12,}")
# As in postgres://user:PASSWORD@host, or in a connection string's password=PASSWORD.
_PASSWORD_INSIDE = re.compile(
    r"://[^/:@\s]*:(?P<in_url>[^/\s]+)@|(?i:\b(?:password|pwd|secret|token|api_?key|accountkey|sig)=)(?P<named>[^\s&;]+)"
)
# These protect nothing, and prompts use them as ordinary words.
_WELL_KNOWN = ("password", "postgres", "secret", "changeme", "example", "default", "testing", "required", "disabled")
_SHORTEST_PASSWORD = 6
_SHORTEST_PLAIN_KEY = 16
# The ways in which a program may escape a secret, by the suffix that each gives its marker.
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "": str,
    ":json": lambda value: json.dumps(value)[1:-1],
    ":utf8json": lambda value: json.dumps(value, ensure_ascii=False)[1:-1],
    ":url": lambda value: quote(value, safe="", errors="surrogateescape"),
    ":form": lambda value: quote_plus(value, errors="surrogateescape"),
    ":path": lambda value: quote(value, errors="surrogateescape"),
    ":python": lambda value: repr(value)[1:-1],
    ":html": html.escape,
    ":unquoted": unquote,
    ":base64": lambda value: b64encode(value.encode(errors="surrogateescape")).decode(),
}


def _parts(value: str) -> Iterator[tuple[str, str]]:
    """Yield a variable's value and any password inside it, each with what a marker calls it."""
    yield "", value
    if inside := _PASSWORD_INSIDE.search(value):
        yield ":password", inside["in_url"] or inside["named"]


def _markers(name: str, part: str, value: str) -> dict[str, str]:
    """Return each marker of a secret, with the spelling that it stands for."""
    return {f"<secret:{name}{part}{spelling}>": spell(value) for spelling, spell in _SPELLINGS.items()}


def _is_secret(name: str, part: str, value: str) -> bool:
    """Whether a variable's value, or this part of it, looks like a secret, by its name or by its shape."""
    if len(value) < _SHORTEST_PASSWORD or value.lower() in _WELL_KNOWN:
        return False
    if part or _PASSWORD_INSIDE.search(value) or _ISSUED_KEY.fullmatch(value):
        return True
    if _ABOUT_A_SECRET.search(name.upper()):
        return False
    if _PASSWORD_NAME.search(name.upper()):
        return True
    # SORT_KEY=created_at is none.
    return bool(_KEY_NAME.search(name.upper())) and (is_distinctive(value) or len(value) >= _SHORTEST_PLAIN_KEY)


def _with_texts(value: Any, change: Callable[[str], str], change_key: Callable[[str], str]) -> Any:
    """Return a copy of some JSON with every string and every key changed."""
    if isinstance(value, dict):
        return {change_key(key): _with_texts(part, change, change_key) for key, part in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, change, change_key) for item in value]
    return change(value) if isinstance(value, str) else value


class Concealer:
    """Replaces whatever in an environment looks like a secret by its marker."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.names: set[str] = set()  # Of the variables whose secrets it has met.
        self._markers: dict[str, str] = {}  # By the text that each replaces.
        for name, whole in sorted(environment.items()):
            for part, value in _parts(whole.strip()):
                if MARKER.fullmatch(f"<secret:{name}>") and _is_secret(name, part, value):
                    for marker, spelt in _markers(name, part, value).items():
                        self._markers.setdefault(spelt, marker)
        secrets = sorted(self._markers, key=len, reverse=True)
        self._pattern = re.compile("|".join([MARKER.pattern, WRAPPED.pattern, *map(_as_a_pattern, secrets)]))
        self._traces = {trace for secret in secrets for trace in traces_of(secret)}
        self.text = lru_cache(4096)(self._text)

    def value(self, value: Any) -> Any:
        """Conceal the secrets in some JSON. A key that is a plain word stays, since it is more likely the API's own."""
        return _with_texts(value, self.text, lambda key: self.text(key) if is_distinctive(key) else key)

    def reply(self, parts: list[Any]) -> list[Any]:
        """Conceal the secrets in a reply's parts, also where a stream cut one in pieces."""
        parts = carried(parts, self._in_base64("\n".join(texts_of(parts))))
        return list(self.value(with_replaced(parts, self._pattern, self._marker)))

    def _text(self, text: str) -> str:
        return self._plain_text(renamed_in(text, self._in_base64(text)))

    def _in_base64(self, text: str) -> dict[str, str]:
        """Map each piece of base64 that holds a secret to its replacement.

        A secret that is in base64 by itself is left out, since it has a marker of its own.
        """
        found = wrapped_in(text, self._traces, self._plain_text)
        return {piece: wrapped for piece, wrapped in found.items() if piece not in self._markers}

    def _plain_text(self, text: str) -> str:
        if not any(secret in text for secret in self._markers):
            return text
        return self._pattern.sub(lambda found: self._marker(found[0]), text)

    def _marker(self, found: str) -> str:
        """Return the marker for a secret that was found, and note its variable's name."""
        if found not in self._markers:  # It is a marker already.
            return found
        self.names.update(MARKER.findall(self._markers[found]))
        return self._markers[found]


def _as_a_pattern(secret: str) -> str:
    """Return a pattern for a secret. One that may be a word or a number is not matched inside a longer one."""
    if is_distinctive(secret):
        return re.escape(secret)
    return rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])){re.escape(secret)}(?![A-Za-z0-9])"


class Revealer:
    """Replaces a tape's markers by what their variables hold now. The marker of one that is not set stays."""

    def __init__(self, names: Collection[str], environment: Mapping[str, str]) -> None:
        self._values = {
            name: {
                marker: spelt
                for part, value in _parts(environment[name].strip())
                for marker, spelt in _markers(name, part, value).items()
            }
            for name in names
            if name in environment
        }

    def value(self, value: Any) -> Any:
        """Return some JSON with its markers replaced."""
        return _with_texts(value, self._text, self._text) if self._values else value

    def names_in(self, request: Json) -> set[str]:
        """Return the variables whose values are in a request."""
        text = json.dumps(request) if self._values else ""
        return {
            name
            for name, spellings in self._values.items()
            if any(json.dumps(spelt)[1:-1] in text for spelt in spellings.values())
            or any(trace in text for spelt in spellings.values() for trace in traces_of(spelt))
        }

    def markers(self, names: Collection[str], reply: list[Any]) -> dict[str, str]:
        """Return each marker of these variables that the reply may hold, with its value."""
        plain = {marker: value for name in names for marker, value in self._values[name].items()}
        wrapped = WRAPPED.finditer(json.dumps(reply)) if names else ()
        return plain | {found[0]: unwrapped(found, lambda text: renamed_in(text, plain)) for found in wrapped}

    def _text(self, text: str) -> str:
        return self._plain_text(WRAPPED.sub(lambda found: unwrapped(found, self._plain_text), text))

    def _plain_text(self, text: str) -> str:
        return MARKER.sub(lambda found: self._values.get(found[1], {}).get(found[0], found[0]), text)
