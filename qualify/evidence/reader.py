"""Reading evidence: only what the hash chain vouches for, and never by writing to it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from qualify.errors import UsageError
from qualify.evidence.events import (
    KINDS,
    CallAdmitted,
    CallEnded,
    CallEvent,
    CrewPlanned,
    E,
    Event,
    RunStarted,
    Sealed,
    TrialEnded,
    WorldCreated,
)
from qualify.evidence.journal import APPLICATION_ID, FILE_NAME, FORMAT_VERSION, chain


class Reader:
    """Streams a log from one read-only snapshot. Iterating again continues where it stopped."""

    def __init__(self, path: Path, *, content: bool = True) -> None:
        try:
            self.path = path / FILE_NAME if path.is_dir() else path
            found = self.path.is_file()
        except OSError as error:
            raise UsageError(f"can't read {path}: {error.strerror}") from None
        if not found:
            why = f"it has no {FILE_NAME}" if path.is_dir() else "there is no such directory"
            raise UsageError(f"{path} is not a run: {why}")
        self.seq = 0
        self.digest = ""
        self.sealed = False
        self.damage: str | None = None
        self._content = content

    def __iter__(self) -> Iterator[Event]:
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as db:
                db.execute("BEGIN")
                if self._has_events(db):
                    rows = db.execute("SELECT seq, t, kind, body, hash FROM events WHERE seq > ?", (self.seq,))
                    yield from self._verified(rows)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_ROLLBACK":
                yield from self._past_hot_journal()
            elif self.seq == 0:
                raise UsageError(f"{self.path} is corrupt or unreadable: {error}") from None
            else:
                self.damage = f"the file is corrupt after event {self.seq}"

    def _past_hot_journal(self) -> Iterator[Event]:
        """The writer died while switching journal modes, which it does only with every event in the main file."""
        with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1", uri=True)) as db:
            if self._has_events(db):
                yield from self._verified(db.execute("SELECT * FROM events WHERE seq > ?", (self.seq,)))

    def _has_events(self, db: sqlite3.Connection) -> bool:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
            return False  # Killed between claiming the directory and the first write.
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise UsageError(f"{self.path} is not qualify evidence")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise UsageError(f"{self.path} has format {version}, newer than {FORMAT_VERSION}: upgrade qualify")
        return True

    def _verified(self, rows: Iterable[Any]) -> Iterator[Event]:
        for seq, t, kind, body, digest in rows:
            if self.sealed or not isinstance(t, float) or chain(self.digest, seq, t, kind, body) != digest:
                self.damage = f"event {self.seq + 1} was altered, added or removed"
                self.sealed = False
                return
            try:
                cls, fields = KINDS[kind], json.loads(body)
                if not self._content:
                    fields = {name: value for name, value in fields.items() if name not in cls.content}
                event = cls(seq=seq, t=t, **fields)
            except (KeyError, TypeError, ValueError, AttributeError):
                raise UsageError(f"{self.path}: event {seq} is from a newer format: upgrade qualify") from None
            self.seq, self.digest, self.sealed = seq, digest, cls is Sealed
            yield event


@dataclass(frozen=True)
class Attempt:
    admitted: CallAdmitted
    ended: CallEnded | None

    @property
    def completed(self) -> bool:
        return self.ended is not None and self.ended.outcome == "completed"

    @property
    def committed_nanousd(self) -> int:
        return self.ended.charged_nanousd if self.ended else self.admitted.reserved_nanousd

    @property
    def last(self) -> CallEvent:
        return self.ended or self.admitted


class Evidence:
    """A whole log in memory, indexed by kind."""

    def __init__(self, events: Iterable[Event], *, digest: str = "", damage: str | None = None) -> None:
        self.events = list(events)
        self.digest = digest
        self.damage = damage
        self.sealed = damage is None and bool(self.events) and isinstance(self.events[-1], Sealed)
        self._indexes: dict[tuple[object, ...], dict[tuple[object, ...], list[Event]]] = {}
        self._by_class: dict[type, list[Event]] = defaultdict(list)
        for event in self.events:
            for cls in type(event).__mro__[:-2]:
                self._by_class[cls].append(event)

    @classmethod
    def load(cls, path: Path, *, content: bool = True) -> "Evidence":
        reader = Reader(path, content=content)
        events = list(reader)
        if reader.damage and not events:
            raise UsageError(f"{reader.path} is corrupt: {reader.damage}")
        return cls(events, digest=reader.digest, damage=reader.damage)

    def all(self, cls: type[E], **match: object) -> list[E]:
        found = self._by_class.get(cls, [])
        if match:  # Indexed on first use, so that a lookup for each event stays linear overall.
            if (cls, *match) not in self._indexes:
                index = self._indexes[(cls, *match)] = defaultdict(list)
                for event in found:
                    index[tuple(getattr(event, name) for name in match)].append(event)
            found = self._indexes[(cls, *match)].get(tuple(match.values()), [])
        return cast(list[E], found)

    def first(self, cls: type[E], **match: object) -> E | None:
        return next(iter(self.all(cls, **match)), None)

    def last(self, cls: type[E], **match: object) -> E | None:
        return next(reversed(self.all(cls, **match)), None)

    @property
    def start(self) -> RunStarted:
        """The first event. A run that was killed before it has no plan and no limits."""
        return self.first(RunStarted) or RunStarted(
            run_id="unknown",
            job="unknown",
            mode="rehearsal",
            started_at=0,
            version="",
            plan=[],
            limit_nanousd=0,
            max_attempts=0,
            deadline_s=None,
            route={},
        )

    @property
    def token(self) -> str:
        source = self.first(WorldCreated) or self.first(CrewPlanned)
        return source.token if source else ""

    @cached_property
    def attempts(self) -> list[Attempt]:
        ends = {end.call: end for end in reversed(self.all(CallEnded))}
        return [Attempt(admitted, ends.get(admitted.call)) for admitted in self.all(CallAdmitted)]

    @property
    def committed_nanousd(self) -> int:
        in_trials = sum(trial.committed_nanousd for trial in self.all(TrialEnded))
        return in_trials + sum(attempt.committed_nanousd for attempt in self.attempts)

    @property
    def rehearsed(self) -> bool:
        """Also if its calls were answered by another run's rehearsal."""
        answered = self.first(CallEnded, rehearsed=True) or self.first(TrialEnded, rehearsed=True)
        return self.start.mode == "rehearsal" or answered is not None
