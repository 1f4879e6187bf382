"""The spans of an OTLP/JSON file, one at a time and in bounded memory, however the file is laid out or damaged."""

import io
import json
import marshal
import re
from collections.abc import Generator, Iterable, Iterator
from itertools import chain, repeat
from tempfile import SpooledTemporaryFile
from typing import IO

from qualify.base.text import count
from qualify.traces.spans.span import Object, RawSpan, objects

CUT = "The file is cut short; the spans before the cut were read."
CHUNK = 2**19  # Characters. A line that fits is parsed whole.
LARGEST_SPAN = 2**21  # Characters, once its long strings have been shortened.
_SIGN_OF_SPANS = re.compile(r'^\s*\{\s*"|"span_?id"', re.IGNORECASE)  # Tells a broken export from a program's own log.

_TRACES = ("resourceSpans", "resource_spans")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_OTHER_SIGNALS = ("resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics")
_DEEPEST = 200  # Of nested brackets.
_LONGEST_STRING = 8000  # Characters. Of a longer one only the opening may be kept.
_NO_REQUEST = "not an OTLP trace request: expected an object with a list of resourceSpans"

_STRING = r'"((?:[^"\\\n]++|\\.)*+)("?)'  # Without its closing quote if the text stops first.
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]")
_STRINGS = re.compile(_STRING)
_OPENING = re.compile(r"(?:[^\\]|\\u.{4}|\\[^u]){0,1000}")  # A string's first characters, with no escape cut in half.
_decode = json.JSONDecoder().raw_decode


def request_spans(request: object) -> Iterator[RawSpan]:
    """Return the spans of a parsed export request. Raises ValueError, before any is given, if it is not one."""
    if not isinstance(request, dict):
        raise ValueError(_NO_REQUEST)
    if request and not any(key in request for key in _TRACES):
        is_other_signal = any(key in request for key in _OTHER_SIGNALS)
        raise ValueError("OTLP logs or metrics, not traces" if is_other_signal else _NO_REQUEST)
    for group in _all_objects(request, _TRACES):
        if "spans" in group:
            raise ValueError("not an OTLP trace request: spans belong in scopeSpans")
        for scope in _all_objects(group, _SCOPES):
            _all_objects(scope, ("spans",))
    return _spans(request)


def _all_objects(parent: Object, keys: tuple[str, ...]) -> list[Object]:
    """Return what `objects` does, but raise ValueError where that would pass over something."""
    for key in keys:
        items = parent.get(key) or []
        if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
            raise ValueError(f"not an OTLP trace request: {key} must be a list of objects")
    return objects(parent, *keys)


def _spans(request: Object) -> Iterator[RawSpan]:
    """Yield each span of a request with its resource, passing over whatever is malformed."""
    for group in objects(request, *_TRACES):
        resource = group["resource"] if isinstance(group.get("resource"), dict) else {}
        for scope in objects(group, *_SCOPES):
            yield from zip(objects(scope, "spans"), repeat(resource))


class JsonSpans:
    """The spans in one JSON file. Iterate for the spans, then read `notes` for what was skipped."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self.has_traces = self._is_otlp = self._is_cut = self._has_broken_export = False
        self._bad_lines = self._bad_spans = self._other_signals = 0

    def __iter__(self) -> Iterator[RawSpan]:
        return self._read(self._text)

    @property
    def has_lost_spans(self) -> bool:
        return self._has_broken_export or self._bad_spans > 0

    @property
    def notes(self) -> list[str]:
        notes = [CUT] if self._is_cut else []
        for number, noun, why in (
            (self._bad_lines, "line", " of damaged or foreign text, apart from any whole spans there"),
            (self._bad_spans, "span", ": damaged or too large"),
            (self._other_signals, "line", " of logs or metrics"),
        ):
            if number:
                notes.append(f"Skipped {count(number, noun)}{why}.")
        return notes

    def _read(self, text: io.TextIOWrapper) -> Iterator[RawSpan]:
        """Yield the spans of one document, or of one request a line. A line that can't be parsed is scanned."""
        is_first = True
        while line := text.readline(CHUNK):
            if line.isspace():
                continue
            if is_first and _opens_a_document(line):
                is_whole = yield from self._scan(chain([line], iter(lambda: text.read(CHUNK), "")))
                if not is_whole:
                    self._is_cut = self._has_broken_export = True
                if not self._is_otlp:
                    self._bad_lines += 1
                return
            is_first = False
            try:
                request = json.loads(line)
            except (ValueError, RecursionError):
                rest = _Line(line, text)
                is_whole = yield from self._scan(rest)
                if not is_whole and _SIGN_OF_SPANS.search(line):
                    self._has_broken_export = True
                if not is_whole and not rest.has_newline:
                    self._is_cut = True
                elif not is_whole:
                    self._bad_lines += 1
            else:
                yield from self._read_parsed(request)

    def _read_parsed(self, request: object) -> Iterator[RawSpan]:
        """Yield the spans of a parsed line, which is a request or a list of them."""
        if isinstance(request, list) and request and all(isinstance(item, dict) for item in request):
            for item in request:
                yield from self._read_parsed(item)
        elif not isinstance(request, dict) or (request and not sum(map(self._recognize, request))):
            self._bad_lines += 1
        else:
            yield from _spans(request)

    def _recognize(self, key: str) -> bool:
        """Note which signal a key stands for, and return whether it is one of OTLP's."""
        is_known = key in _TRACES or key in _OTHER_SIGNALS
        self._is_otlp |= is_known
        self.has_traces |= key in _TRACES
        self._other_signals += key in _OTHER_SIGNALS
        return is_known

    def _scan(self, chunks: Iterable[str]) -> Generator[RawSpan, None, bool]:
        """Yield the spans of text that can't be parsed at once, and return whether it was whole."""
        with SpooledTemporaryFile(CHUNK) as early:  # Spans that come before their resource.
            is_whole = yield from self._follow_brackets(_TextWindow(chunks), early)
            yield from _release_early(early, {})
        return is_whole

    def _follow_brackets(self, window: "_TextWindow", early: IO[bytes]) -> Generator[RawSpan, None, bool]:
        """Follow the text's brackets, and parse each resource and each span by itself.

        Spans that come before their resource wait in `early`. Returns whether the text was whole OTLP.
        """
        resource: Object | None = None
        inside: list[str] = []  # The key of each open bracket.
        key = ""  # The string just before this token.
        is_known = False  # Whether one of OTLP's own keys was seen.
        is_balanced = True
        depth_of_bad_span: int | None = None
        while token := window.next_token():
            if token[0] not in "{}[]":
                key = token[1:-1]
                continue
            if token in "}]":
                is_balanced &= bool(inside)
                del inside[-1:]
                if depth_of_bad_span == len(inside):
                    self._bad_spans += 1
                    depth_of_bad_span = None
            elif token == "{" and key == "resource" and (found := window.take_object()) is not None:
                resource = found
                yield from _release_early(early, resource)
            elif token == "{" and len(inside) > 2 and inside[-1] == "spans" and inside[-3] in _SCOPES:
                if (found := window.take_object()) is None:
                    depth_of_bad_span = len(inside)
                    inside.append("")
                elif resource is None:
                    packed = marshal.dumps(found)
                    early.write(len(packed).to_bytes(8) + packed)
                else:
                    yield found, resource
            elif len(inside) < _DEEPEST:
                is_known |= token == "[" and self._recognize(key)
                if inside and inside[-1] in _TRACES:
                    resource = None
                    yield from _release_early(early, {})
                inside.append(key)
            key = ""
        return is_known and is_balanced and not inside


def _release_early(early: IO[bytes], resource: Object) -> Iterator[RawSpan]:
    """Yield the spans that waited in the file, each with this resource, and rewind it for more."""
    size = early.tell()
    early.seek(0)
    while early.tell() < size:
        length = int.from_bytes(early.read(8))
        yield marshal.loads(early.read(length)), resource
    early.seek(0)


def _opens_a_document(line: str) -> bool:
    """Whether a first line begins a value that is laid out over many."""
    return line.lstrip().startswith(("{", "[")) and len(line) < 200 and line.rstrip().endswith(("{", "[", ","))


class _Line:
    """A line of any length, in chunks."""

    def __init__(self, first: str, text: io.TextIOWrapper) -> None:
        self._first = first
        self._text = text
        self.has_newline = False

    def __iter__(self) -> Iterator[str]:
        chunk = self._first
        while chunk:
            self.has_newline = chunk.endswith("\n")
            yield chunk
            chunk = "" if self.has_newline else self._text.readline(CHUNK)


class _TextWindow:
    """A moving view of JSON text. Only the opening of a very long string is kept."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = iter(chunks)
        self._text = ""
        self._at = 0

    def next_token(self) -> str:
        """Return the next string or bracket, or nothing at the end."""
        while True:
            found = _TOKEN.search(self._text, self._at)
            may_go_on = found is None or (found[2] == "" and found.end() >= len(self._text) - 1)
            if may_go_on and self._read_on(found.start() if found else len(self._text)):
                continue
            if found is None:
                return ""
            self._at = found.end()
            return found[0]

    def take_object(self) -> Object | None:
        """Parse the object whose opening brace was the last token. If that fails, the view stays where it is."""
        while True:
            try:
                found, self._at = _decode(self._text, self._at - 1)
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 16
                if not ran_out or len(self._text) - self._at > LARGEST_SPAN or not self._read_on(self._at - 1):
                    return None
                self._at = 1
            except (ValueError, RecursionError):
                return None
            else:
                return dict(found)

    def _read_on(self, keep_from: int) -> bool:
        """Move the view on by a chunk, keeping the text from that position. Return False at the end."""
        if not (chunk := next(self._chunks, "")):
            return False
        kept = self._text[keep_from:]
        if len(kept) > CHUNK:
            kept = _STRINGS.sub(_shortened, kept)
        self._text = kept + chunk
        self._at = 0
        return True


def _shortened(string: re.Match[str]) -> str:
    """Return a matched JSON string, cut to its opening if it is very long."""
    opening = _OPENING.match(string[1]) if len(string[1]) > _LONGEST_STRING else None
    return f'"{opening[0]}{string[2]}' if opening else string[0]
