"""Changing a text that stands inside base64, such as the password in an HTTP Basic header or in an attached file."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterator

# The base64 of a text that holds markers. The first group says how the original was written.
WRAPPED = re.compile(r"<secret-in-(base64(?:url)?(?:-unpadded)?):([A-Za-z0-9+/]+={0,2})>")
_LAST_LETTERS = {"base64": b"+/", "base64url": b"-_"}
_RUNS = {"base64": re.compile(r"[A-Za-z0-9+/]+={0,2}"), "base64url": re.compile(r"[A-Za-z0-9_-]+={0,2}")}


def traces_of(value: str) -> set[str]:
    """What any base64 that holds the value has in it, whatever comes before and after."""
    data = value.encode(errors="surrogateescape")
    traces = set()
    for before in range(3):
        first, end = (before * 4 + 2) // 3, (before + len(data)) * 4 // 3
        traces |= {b64encode(bytes(before) + data, letters).decode()[first:end] for letters in _LAST_LETTERS.values()}
    return traces - {""}


def wrapped_in(text: str, traces: Collection[str], conceal: Callable[[str], str]) -> dict[str, str]:
    """Each piece of base64 in the text that has a trace and whose content `conceal` changes, with its replacement."""
    present = [trace for trace in traces if trace in text]
    replacements: dict[str, str] = {}
    for alphabet, runs in _RUNS.items() if present else ():
        for run in set(runs.findall(text)):
            if not any(trace in run for trace in present):
                continue
            for piece, style, content in _readings(run, alphabet):
                if (concealed := conceal(content)) != content:
                    replacements.setdefault(piece, f"<secret-in-{style}:{_encoded(concealed, 'base64')}>")
                    break
    return replacements


def unwrapped(wrapped: re.Match[str], reveal: Callable[[str], str]) -> str:
    """The base64 that a match of WRAPPED stands for."""
    try:
        return _encoded(reveal(_decoded(wrapped[2], "base64")), wrapped[1])
    except ValueError:
        return wrapped[0]


def _readings(run: str, alphabet: str) -> Iterator[tuple[str, str, str]]:
    """The parts of a run that are base64, each with its style and content. Other letters may touch either end."""
    for start in range(4):
        whole = run[start:]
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
