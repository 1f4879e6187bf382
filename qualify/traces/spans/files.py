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
from qualify.traces.spans.span import RawSpan

STDIN = Path("-")
MOST_NOTES = 20
_HEAD_BYTES = 2**16  # How much of a file is looked at to tell its format.
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Field 1's tag, perhaps after a four-byte length, and soon a control character that text would not have.
_PROTOBUF = re.compile(rb"(\n|[\0-\x0f]...\n).{0,200}?[\0-\x08\x10-\x1a]", re.DOTALL)
# Each by keys that it has and OTLP has not.
_OTHER_FORMATS = {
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
    """A file holds something else than OTLP traces. In a folder, such a file is only skipped."""


class SpanFiles:
    """The spans in some files and folders. Iterate for the spans, then read `notes` for what was skipped."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self.notes: list[str] = []
        self.first_damaged = ""  # The name of the first file that has lost spans.

    def __iter__(self) -> Iterator[RawSpan]:
        for path in self._paths:
            try:
                if path != STDIN and path.is_dir():
                    yield from self._read_folder(path)
                else:
                    yield from self._read_file(path, is_alone=len(self._paths) == 1)
            except OSError as error:
                name = one_line(str(error.filename or path))
                raise UsageError(f"can't read {name}: {error.strerror or error}") from None
        if len(self.notes) > MOST_NOTES:
            self.notes[MOST_NOTES:] = [f"{len(self.notes) - MOST_NOTES:,} more notes on files are left out."]

    def _read_folder(self, folder: Path) -> Iterator[RawSpan]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            try:
                if path.is_dir() and not path.is_symlink():
                    yield from self._read_folder(path)
                elif path.is_file():
                    yield from self._read_file(path, is_alone=False)
            except _NotTraces as error:
                self.notes.append(f"Skipped a file: {error}.")

    def _read_file(self, path: Path, *, is_alone: bool) -> Iterator[RawSpan]:
        """Yield one file's spans, and note what was skipped. Unless it `is_alone`, each note names the file."""
        name = "standard input" if path == STDIN else one_line(str(path))
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            source = _PeekedStream(file)
            if source.head.startswith(_GZIP_MAGIC):
                source = _PeekedStream(gzip.GzipFile(fileobj=io.BufferedReader(source)))
            head = source.head
            data = io.BufferedReader(source, _HEAD_BYTES)
            if head.startswith(_ZSTD_MAGIC):
                raise _NotTraces(f"{name} is compressed with zstd: unpack it first")
            if _PROTOBUF.match(head):
                from qualify.traces.spans.otlp_protobuf import ProtobufSpans

                binary = ProtobufSpans(data)
                yield from binary
                notes, instead = binary.notes, binary.instead
                has_lost_spans = bool(binary.notes)
            else:
                is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
                text = io.TextIOWrapper(data, "utf-16" if is_wide else "utf-8-sig", errors="replace")
                spans = JsonSpans(text)
                yield from spans
                notes, instead = spans.notes, ""
                has_lost_spans = spans.has_lost_spans
                if not spans.has_traces and (notes or source.is_cut):
                    instead = _other_format(head)
                    if not instead:
                        expected = "expected objects with resourceSpans, in one document or one a line"
                        raise _NotTraces(f"{name} is not OTLP JSON or protobuf: {expected}")
        if instead:
            raise _NotTraces(f"{name} holds {instead}, not OTLP traces")
        if has_lost_spans or source.is_cut:
            self.first_damaged = self.first_damaged or name
        if source.is_cut and CUT not in notes:
            notes = [CUT, *notes]
        self.notes += notes if is_alone else [f"{name}: {note}" for note in notes]


def _other_format(head: bytes) -> str:
    """Name the format that a file's start looks like, or return nothing."""
    return next((name for name, signs in _OTHER_FORMATS.items() if all(re.search(sign, head) for sign in signs)), "")


class _PeekedStream(io.RawIOBase):
    """A stream, even a pipe, whose `head` can be looked at before it is read.

    It ends at damage to a gzip, so that nothing before that is lost.
    """

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file: Any = file
        self.head, self.is_cut = b"", False
        while len(self.head) < _HEAD_BYTES and (more := self._read(_HEAD_BYTES)):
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
        found = self._unread[: len(buffer)] or self._read(len(buffer))
        self._unread = self._unread[len(buffer) :]
        buffer[: len(found)] = found
        return len(found)
