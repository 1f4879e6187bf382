"""The digest that shows a tape to be undamaged. A formatter may rewrite the file without breaking it."""

import hashlib
import json
import re
from itertools import combinations, islice

from qualify.base import jsonio
from qualify.base.jsonio import Json

_WHOLE_NUMBER = re.compile(r'"(\w+)":-?\d+(?=[,}])')
_SAMPLING = frozenset({"temperature", "top_p", "topP", "frequency_penalty", "presence_penalty"})
_MOST_GUESSED_BYTES = 2**24  # Hashed over all guesses.


def digest_of(document: Json) -> str:
    """Return a tape's digest. Numbers count as JavaScript reads them, so 1 and 1.0 are the same."""
    return jsonio.digest(json.loads(json.dumps(document), parse_int=float))


def fits_version_1(document: Json, digest: object) -> bool:
    """Whether a tape of version 1 has this digest, or had it before a formatter rewrote its numbers.

    That version's digest tells 1.0 from 1, which a formatter does not. So if it does not fit, this puts `.0` back under
    a few keys at a time, the likeliest first, until it does.
    """
    if digest == jsonio.digest(document):
        return True
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    names = sorted(set(_WHOLE_NUMBER.findall(text)), key=lambda name: (name not in _SAMPLING, name))
    groups = [_SAMPLING, *({name} for name in names)]
    guesses = (set[str]().union(*chosen) for size in (1, 2, 3) for chosen in combinations(groups, size))
    return any(
        digest == hashlib.sha256(_with_fractions(text, guess).encode()).hexdigest()
        for guess in islice(guesses, max(1, _MOST_GUESSED_BYTES // len(text)))
    )


def _with_fractions(text: str, names: set[str]) -> str:
    """Return the JSON text with `.0` after each whole number that has one of these keys."""
    return _WHOLE_NUMBER.sub(lambda found: f"{found[0]}.0" if found[1] in names else found[0], text)
