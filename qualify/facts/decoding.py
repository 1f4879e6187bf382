"""Undoing the encodings that programs put on text. Each step is linear, and their number is bounded."""

import binascii
import html
import quopri
import re
import string
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from qualify.facts.folding import BARRIER

SHORTEST_BASE64 = 12  # Shorter runs of its alphabet are mostly words.
_MOST_ESCAPINGS = 3  # Such as a URL inside a URL's query, inside JSON.
_MOST_ENCODINGS = 2  # Such as a base64 attachment inside a base64 email.

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# Backslashes, and then a surrogate pair, a \u escape, a \x escape or a letter such as the n of \n.
_BACKSLASHED = re.compile(r"\\(?<!\\\\)\\*+(?:u([dD][89abAB]\w\w)\\++u(\w{4})|u(\w{4})|x(\w\w)|([nrtbf/'_-]))")
_QUERY = re.compile(r"\?[^\s\"'<>]++")
_OVERLONG_ENTITY = re.compile(r"&#(?=\d{20})")  # It is no character, and `html.unescape` may raise on it.
_TAG = re.compile(r"</?[A-Za-z][^<>]{0,200}+>")
_QUOTED_PRINTABLE = re.compile(r"=(?:\r?\n|3D|40|20|[C-F][0-9A-F]=[89AB][0-9A-F])")

_ALPHABET = (string.ascii_letters + string.digits + "+/-_").encode()
_MARK_ALPHABET = bytes(ord("a") if byte in _ALPHABET else ord(" ") for byte in range(256))
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")
# A run of base64, which may go on over a line break after 60 characters or more.
_BASE64_LINES = re.compile(rb"[\w+/-]++(?:(?<=[\w+/-]{60})\r?\n[\w+/-]++)*+")
_HEX = re.compile(rb"[0-9a-fA-F]{12,}+")
# Eight or more printable characters of UTF-8.
_TEXT = re.compile(rb"(?:[\t\n\r -~]|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){8,}+")

# A named string, as JSON or Python writes it, or a line of a stream whose payload is plain text or a lone string.
_PIECE = re.compile(
    r"""(?<!\w)(\w{1,40}+)["']?[:=] ?(?:"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)')|^(data): ?+(?![{\[])(.*)""", re.M
)


def as_shown(text: str, *, is_output: bool) -> Iterator[str]:
    """Yield the text, and then what a person would see of it: without escapes, and with a stream's pieces joined."""
    for each in _with_streams_joined(text, is_output):
        yield each
        plain = _QUERY.sub(lambda query: unquote(query[0]), _without_backslashes(each))
        if plain != each:
            yield plain


def in_every_decoding(text: str, *, is_output: bool, depth: int = _MOST_ENCODINGS) -> Iterator[str]:
    """Yield the text, and then each text that a program could get from it by decoding."""
    for each in _with_streams_joined(text, is_output):
        yield each
        for _ in range(_MOST_ESCAPINGS):
            plain = html.unescape(_OVERLONG_ENTITY.sub(" ", unquote(_without_backslashes(each))))
            if plain == each:
                break
            each = plain
            yield each
        if "<" in each and (untagged := _TAG.sub(" ", each)) != each:
            yield untagged
        if "=" in each and _QUOTED_PRINTABLE.search(each):
            yield quopri.decodestring(each.encode(errors="replace")).decode(errors="replace")
        if depth and (decoded := _from_base64_and_hex(each)):
            yield from in_every_decoding(decoded, is_output=False, depth=depth - 1)


def _without_backslashes(text: str) -> str:
    """Undo the escapes of JSON and Python, however often they were applied, and drop a terminal's colour codes."""
    if "\\" not in text and "\x1b" not in text:
        return text
    return _COLOUR.sub("", _BACKSLASHED.sub(_escaped_character, text))


def _escaped_character(found: re.Match[str]) -> str:
    """Return the character that a match of `_BACKSLASHED` stands for, or a space if it is none."""
    if letter := found[5]:
        return {"n": "\n", "r": "\r", "t": " ", "b": " ", "f": " "}.get(letter, letter)
    units = "".join(unit.zfill(4) for unit in found.groups() if unit)
    with suppress(ValueError):
        return bytes.fromhex(units).decode("utf-16-be")
    return " "


def _with_streams_joined(text: str, is_output: bool) -> Iterator[str]:
    """Yield the text and, if it may be a stream of events, the strings of each name joined as a client joins them."""
    yield text
    if is_output or (":" in text and ("\ndata:" in text or "}\n{" in text)):
        unwrapped = text.replace('\\"', '"')  # An event may hold another as a string.
        joined = dict.fromkeys(whole for each in dict.fromkeys([text, unwrapped]) for whole in _joined_pieces(each))
        if joined:
            yield BARRIER.join(joined)


def _joined_pieces(text: str) -> list[str]:
    """Join the strings of each name. Since an event may use a name twice, also join each line's first, and so on."""
    by_name: dict[str, list[str]] = defaultdict(list)
    by_position: dict[tuple[str, int], list[str]] = defaultdict(list)
    for line in text.split("\n"):
        seen: dict[str, int] = defaultdict(int)
        for found in _PIECE.finditer(line):
            name = found[1] or found[4]
            piece = found[2] or found[3] or found[5] or ""
            seen[name] += 1
            by_name[name].append(piece)
            by_position[name, seen[name]].append(piece)
    return ["".join(pieces) for pieces in (*by_name.values(), *by_position.values()) if len(pieces) > 1]


def _from_base64_and_hex(text: str) -> str:
    """Decode whatever could be base64 or hex, and return the stretches that turn out to be text."""
    runs = list(_runs_of_base64(text.encode(errors="replace")))
    if not runs:
        return ""
    # An encoded value may follow a word or a path at once, so each run is decoded from each of its first places.
    base64 = b"AAAAAAAA".join([*runs, b""]).translate(_STANDARD_ALPHABET)
    hexadecimal = b"0000".join([*_HEX.findall(b" ".join(runs)), b""])
    decoded = [binascii.a2b_base64(_whole_groups(base64[skipped:], 4)) for skipped in range(4)]
    decoded += [binascii.a2b_hex(_whole_groups(hexadecimal[skipped:], 2)) for skipped in range(2)]
    stretches = (stretch for data in decoded for stretch in _TEXT.findall(data))
    return BARRIER.encode().join(stretches).decode(errors="replace")


def _whole_groups(data: bytes, size: int) -> bytes:
    """Cut the data to a multiple of `size` bytes."""
    return data[: len(data) - len(data) % size]


def _runs_of_base64(data: bytes) -> Iterator[bytes]:
    """Yield each long run of base64's alphabet, without its line breaks.

    A plain search finds the start, since a regular expression takes several times as long to pass over words.
    """
    marked = data.translate(_MARK_ALPHABET)
    end = 0
    while (start := marked.find(b"a" * SHORTEST_BASE64, end)) >= 0:
        run = _BASE64_LINES.match(data, start)
        if run is None:
            return
        yield run[0].translate(None, b"\r\n")
        end = run.end()
