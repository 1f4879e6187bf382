"""The spans in files, folders and standard input, whichever form of OTLP each has."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from qualify.base.errors import UsageError
from qualify.base.text import one_line
from qualify.traces.spans.otlp_json import CUT, JsonSpans
from qualify.traces.spans.span import Found

STDIN = Path("-")
MOST_NOTES = 20
_HEAD = 2**16
_PROTOBUF = re.compile(rb"(\n|[\0-\x0f]...\n).{0,200}?[\0-\x08\x10-\x1a]", re.DOTALL)
# Each by keys that it has and OTLP has not.
_FORMATS = {
    "OTLP logs": (rb'"resource_?[lL]ogs"',),
    "OTLP metrics": (rb'"resource_?[mM]etrics"',),
    "Jaeger's JSON": (rb'"traceID"', rb'"operationName"|"processes"'),
    "Zipkin's JSON": (rb'"traceId"', rb'"localEndpoint"|"timestamp"'),
    "the output of OpenTelemetry's console exporter": (
        rb'"context"|traceId: ',
        rb'"span_id"|parentSpanContext|parentId: ',
    ),
}


class _NotTraces(UsageError):
    pass


class SpanFiles:
    """Iterate for the spans, then read `notes` for what was skipped."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.notes: list[str] = []
        self.first_damaged = ""  # The name of the first file that has lost spans.

    def __iter__(self) -> Iterator[Found]:
        for path in self._paths:
            try:
                if path != STDIN and path.is_dir():
                    yield from self._folder(path)
                else:
                    yield from self._file(path, is_alone=len(self._paths) == 1)
            except OSError as error:
                name = one_line(str(error.filename or path))
                raise UsageError(f"can't read {name}: {error.strerror or error}") from None
        if len(self.notes) > MOST_NOTES:
            self.notes[MOST_NOTES:] = [f"{len(self.notes) - MOST_NOTES:,} more notes on files are left out."]

    def _folder(self, folder: Path) -> Iterator[Found]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            try:
                if path.is_dir() and not path.is_symlink():
                    yield from self._folder(path)
                elif path.is_file():
                    yield from self._file(path, is_alone=False)
            except _NotTraces as error:
                self.notes.append(f"Skipped a file: {error}.")

    def _file(self, path: Path, *, is_alone: bool) -> Iterator[Found]:
        name = "standard input" if path == STDIN else one_line(str(path))
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            source = _Source(file)
            if source.head.startswith(b"\x1f\x8b"):
                source = _Source(gzip.GzipFile(fileobj=io.BufferedReader(source)))
            head, data = source.head, io.BufferedReader(source, _HEAD)
            if head.startswith(b"\x28\xb5\x2f\xfd"):
                raise _NotTraces(f"{name} is compressed with zstd: unpack it first")
            if _PROTOBUF.match(head):
                from qualify.traces.spans.otlp_protobuf import ProtobufSpans

                yield from (binary := ProtobufSpans(data))
                notes, instead = binary.notes, binary.instead
                has_lost_spans = bool(binary.notes)
            else:
                is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                text = io.TextIOWrapper(data, "utf-16" if is_wide else "utf-8-sig", errors="replace")
                yield from (spans := JsonSpans(text))
                notes, instead = spans.notes, ""
                has_lost_spans = spans.has_lost_spans
                if not spans.has_traces and (notes or source.is_cut):
                    instead = _format(head)
                    if not instead:
                        expected = "expected objects with resourceSpans, in one document or one a line"
                        raise _NotTraces(f"{name} is not OTLP JSON or protobuf: {expected}")
        if instead:
            raise _NotTraces(f"{name} holds {instead}, not OTLP traces")
        if has_lost_spans or source.is_cut:
            self.first_damaged = self.first_damaged or name
        notes = [CUT] * (source.is_cut and CUT not in notes) + notes
        self.notes += notes if is_alone else [f"{name}: {note}" for note in notes]


def _format(head: bytes) -> str:
    return next((name for name, signs in _FORMATS.items() if all(re.search(sign, head) for sign in signs)), "")


class _Source(io.RawIOBase):
    """Shows how a stream begins, even a pipe. Ends at damage to a gzip, so that nothing before it is lost."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file: Any = file
        self.head, self.is_cut = b"", False
        while len(self.head) < _HEAD and (more := self._read(_HEAD)):
            self.head += more
        self._unread = self.head

    def _read(self, size: int) -> bytes:
        try:
            return b"" if self.is_cut else bytes(self._file.read1(size))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.is_cut = True
            return b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        found, self._unread = self._unread[: len(buffer)] or self._read(len(buffer)), self._unread[len(buffer) :]
        buffer[: len(found)] = found
        return len(found)
