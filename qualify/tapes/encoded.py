"""Changing a text that stands inside base64, such as the password in an HTTP Basic header or in an attached file."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterator

# The base64 of a text that holds markers. The first group says how the original was written.
WRAPPED = re.compile(r"<secret-in-(base64(?:url)?(?:-unpadded)?):([A-Za-z0-9+/]+={0,2})>")
_LAST_LETTERS = {"base64": b"+/", "base64url": b"-_"}
_STRETCHES = {"base64": re.compile(r"[A-Za-z0-9+/]+={0,2}"), "base64url": re.compile(r"[A-Za-z0-9_-]+={0,2}")}


def traces_of(value: str) -> set[str]:
    """Return texts of which one is in any base64 that holds the value, whatever comes before and after it."""
    data = value.encode(errors="surrogateescape")
    traces = set()
    for before in range(3):
        # The letters from `first` to `end` depend on no byte around the value.
        first = (before * 4 + 2) // 3
        end = (before + len(data)) * 4 // 3
        traces |= {b64encode(bytes(before) + data, letters).decode()[first:end] for letters in _LAST_LETTERS.values()}
    return traces - {""}


def wrapped_in(text: str, traces: Collection[str], conceal: Callable[[str], str]) -> dict[str, str]:
    """Map each piece of base64 in the text that holds a secret to its replacement.

    A piece holds one if it has one of the `traces`, and `conceal` changes its content.
    """
    present = [trace for trace in traces if trace in text]
    if not present:
        return {}
    replacements: dict[str, str] = {}
    for alphabet, stretches in _STRETCHES.items():
        for stretch in set(stretches.findall(text)):
            if not any(trace in stretch for trace in present):
                continue
            for piece, style, content in _decodings(stretch, alphabet):
                if (concealed := conceal(content)) != content:
                    replacements.setdefault(piece, f"<secret-in-{style}:{_encoded(concealed, 'base64')}>")
                    break
    return replacements


def unwrapped(wrapped: re.Match[str], reveal: Callable[[str], str]) -> str:
    """Return the base64 that a match of WRAPPED stands for."""
    try:
        return _encoded(reveal(_decoded(wrapped[2], "base64")), wrapped[1])
    except ValueError:
        return wrapped[0]


def _decodings(stretch: str, alphabet: str) -> Iterator[tuple[str, str, str]]:
    """Yield the parts of a stretch of letters that are base64, each with its style and content.

    Other letters may touch either end of the base64.
    """
    for start in range(4):
        whole = stretch[start:]
        for piece in (whole, whole[: len(whole) // 4 * 4]):
            style = f"{alphabet}-unpadded" if len(piece) % 4 else alphabet
            try:
                content = _decoded(piece, alphabet)
            except ValueError:
                continue
            if _encoded(content, style) == piece:
                yield piece, style, content


def _decoded(piece: str, alphabet: str) -> str:
    return b64decode(piece + "==", _LAST_LETTERS[alphabet]).decode(errors="surrogateescape")


def _encoded(content: str, style: str) -> str:
    alphabet, _, unpadded = style.partition("-")
    text = b64encode(content.encode(errors="surrogateescape"), _LAST_LETTERS[alphabet]).decode()
    return text.rstrip("=") if unpadded else text
