"""Traces that have been counted, kept on disk in case a span of theirs comes late or again."""

import marshal
import sqlite3
from collections.abc import Iterator

from qualify.traces.spans.span import Span, Trace, TracedCall

_AT_ONCE = 900  # Older SQLite takes fewer than 1,000 parameters.


class CountedTraces:
    """A temporary database of traces by id."""

    def __init__(self, cache_mib: int) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # A file that has no name to leave behind.
        self._database.executescript(f"""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -{cache_mib * 1024};
            CREATE TABLE traces (id UNIQUE, spans);
        """)

    def put(self, traces: list[tuple[str, Trace]]) -> None:
        rows = [(key, marshal.dumps(_to_tuples(trace))) for key, trace in traces]
        self._database.executemany("INSERT OR REPLACE INTO traces VALUES (?, ?)", rows)

    def get(self, ids: list[str]) -> Iterator[tuple[str, Trace]]:
        """Yield those of these traces that are here, each with its id."""
        for start in range(0, len(ids), _AT_ONCE):
            some = ids[start : start + _AT_ONCE]
            query = f"SELECT id, spans FROM traces WHERE id IN ({','.join('?' * len(some))})"
            for key, spans in self._database.execute(query, some).fetchall():
                yield key, {row[0]: _from_tuples(row[1], row[2]) for row in marshal.loads(spans)}

    def keep_latest(self, most: int) -> None:
        """Delete all but about that many of the traces that were put in last."""
        self._database.execute("DELETE FROM traces WHERE rowid <= (SELECT max(rowid) FROM traces) - ?", (most,))

    def close(self) -> None:
        self._database.close()


def _to_tuples(trace: Trace) -> list[tuple[object, ...]]:
    """Return a trace as plain tuples, since marshal is quick but takes no named tuple. A slice of one is plain."""
    return [(key, span[:-1], span.call and span.call[:]) for key, span in trace.items()]


def _from_tuples(fields: tuple[object, ...], call: tuple[object, ...] | None) -> Span:
    return Span._make((*fields, call and TracedCall._make(call)))
