"""Liveness from OpenTelemetry spans, by the GenAI conventions.

A span is exported when it ends, so children come before their parents, at any distance. The few facts needed of each
span wait in a temporary SQLite file, and are attributed once all are in.
"""

import base64
import math
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base.errors import UsageError
from qualify.base.text import count, hide_tokens, one_line
from qualify.traces.liveness import model
from qualify.traces.liveness.model import Activity, Failure, Question, Survey
from qualify.traces.liveness.otlp_file import Object, SpanFile, objects

BLIND_SPOTS = (
    "Traces hold only spans that have ended, so they can't show that an agent is dead or idle, a hung model call, "
    "or retries inside an SDK."
)
MOST_RESIDENTS = 10_000
MOST_ANCESTORS = 200  # Parents may form a cycle.
MOST_LINKS = 32

OTHER, TURN, CALL, TOOL = range(4)
OK, FAILED, UNFINISHED, INCONCLUSIVE = range(4)

_KINDS = {"invoke_agent": TURN, "chat": CALL, "text_completion": CALL, "generate_content": CALL, "execute_tool": TOOL}
_COMPLETION = (
    "gen_ai.response.model",
    "gen_ai.response.finish_reasons",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.prompt_tokens",
    "gen_ai.usage.completion_tokens",
)
_COSTS = ("operation.cost", "gen_ai.usage.cost", "qualify.call.committed_usd")
_ID_BYTES = 24  # A trace's id, then a span's.

_SKIPPED = {
    "unreadable": "without a readable id or start time",
    "repeated": "that the file repeats",
    "other": "of other kinds than invoke_agent, chat and execute_tool, except to find parents",
    "later": "that began after the moment asked about",
    "nameless": "with no agent's name there or on any ancestor",
    "crowded": f"of agents beyond the first {MOST_RESIDENTS:,}",
}


class _Span(NamedTuple):
    id: bytes
    parent: bytes | None
    links: bytes  # Ids, end to end.
    kind: int
    agent: str
    service: str
    started: float
    ended: float
    outcome: int
    error: str
    cost_usd: float | None
    trigger: str  # Only qualify's own export says what started a turn.


def survey_traces(path: Path, question: Question) -> Survey:
    file, skipped = SpanFile(path), Counter[str]()
    try:
        with closing(sqlite3.connect("")) as database:  # Spills to a file that has no name to leave behind.
            store = _Store(database)
            skipped["repeated"] = store.add(_read(file, skipped))
            residents = _Tally(store, question, skipped).residents()
    except sqlite3.OperationalError as error:
        raise UsageError(f"can't keep the spans in a temporary file ({error}): set TMPDIR to a roomier place") from None
    notes = [f"Skipped {count(skipped[what], 'span')} {why}." for what, why in _SKIPPED.items() if skipped[what]]
    return Survey(residents, [*file.notes, *notes, BLIND_SPOTS])


class _Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        columns = ", ".join(f'"{name}"' for name in _Span._fields)
        database.executescript(f"""
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -65536;
            CREATE TABLE spans ({columns}, PRIMARY KEY (id)) WITHOUT ROWID;
            CREATE TABLE excuses (turn PRIMARY KEY, at) WITHOUT ROWID;
        """)
        self.get = lru_cache(4096)(self._get)

    def add(self, spans: Iterator[_Span]) -> int:
        """Returns how many were there already."""
        offered = 0

        def counted() -> Iterator[_Span]:
            nonlocal offered
            for span in spans:
                offered += 1
                yield span

        insert = f"INSERT OR IGNORE INTO spans VALUES ({', '.join('?' * len(_Span._fields))})"
        added = self._database.executemany(insert, counted()).rowcount
        return offered - max(added, 0)

    def _get(self, span_id: bytes) -> _Span | None:
        row = self._database.execute("SELECT * FROM spans WHERE id = ?", (span_id,)).fetchone()
        return _Span._make(row) if row else None

    def spans(self, *, only_failed: bool = False) -> Iterator[_Span]:
        """A trace's spans come together, which keeps the cache of parents warm."""
        where = f"WHERE outcome = {FAILED} AND kind IN ({TURN}, {CALL})" if only_failed else ""
        return map(_Span._make, self._database.execute(f"SELECT * FROM spans {where}"))

    def ancestors(self, span: _Span) -> Iterator[_Span]:
        for _ in range(MOST_ANCESTORS):
            if span.parent is None or (parent := self.get(span.parent)) is None:
                return
            yield (span := parent)

    def services_with_agents(self) -> set[str]:
        query = "SELECT DISTINCT service FROM spans WHERE agent != '' LIMIT ?"
        return {service for (service,) in self._database.execute(query, (MOST_RESIDENTS,))}

    def excuse(self, turn: _Span, at: float) -> None:
        upsert = "INSERT INTO excuses VALUES (?, ?) ON CONFLICT (turn) DO UPDATE SET at = max(at, excluded.at)"
        self._database.execute(upsert, (turn.id, at))

    def drop_excuse(self, turn: _Span, if_before: float) -> None:
        self._database.execute("DELETE FROM excuses WHERE turn = ? AND at < ?", (turn.id, if_before))

    def is_excused(self, turn: _Span) -> bool:
        return self._database.execute("SELECT 1 FROM excuses WHERE turn = ?", (turn.id,)).fetchone() is not None


class _Tally:
    def __init__(self, store: _Store, question: Question, skipped: Counter[str]) -> None:
        self._store, self._question, self._skipped = store, question, skipped
        self._services_with_agents = store.services_with_agents()
        self._residents: dict[str, Activity] = {}
        self._loose_ends: dict[str, float] = {}  # The latest old sign of a turn that was never seen to end.

    def residents(self) -> list[Activity]:
        for span in self._store.spans(only_failed=True):
            self._excuse_delegators(span)
        for span in self._store.spans():
            self._add(span)
        for span in self._store.spans(only_failed=True):  # Last, when it is known which excuses stand.
            if span.kind == TURN and span.ended <= self._question.at:
                self._end_failed_turn(span)
        for name, since in self._loose_ends.items():
            if since > (self._residents[name].last_finished_turn or 0):
                age = model.span(self._question.at - since)
                self._residents[
                    name
                ].doubt = f"possibly stalled: a turn that was under way {age} ago has no recorded end"
        return [self._residents[name] for name in sorted(self._residents)]

    def _agent(self, span: _Span) -> str:
        return span.agent or next((above.agent for above in self._store.ancestors(span) if above.agent), "")

    def _owner(self, span: _Span) -> str:
        """A service that names no agent anywhere is taken to be one."""
        return self._agent(span) or ("" if span.service in self._services_with_agents else span.service)

    def _excuse_delegators(self, failed: _Span) -> None:
        """An error marks each span that it passes on its way up, until a tool or a turn handles it."""
        owner = self._owner(failed)
        for above in self._store.ancestors(failed):
            if above.kind != OTHER and above.outcome != FAILED:
                return
            if above.kind == TURN and self._owner(above) != owner:
                self._store.excuse(above, failed.ended)

    def _add(self, span: _Span) -> None:
        at = self._question.at
        if span.kind == OTHER or span.started > at:
            self._skipped["other" if span.kind == OTHER else "later"] += 1
            return
        name = self._owner(span)
        if not name or (name not in self._residents and len(self._residents) >= MOST_RESIDENTS):
            self._skipped["crowded" if name else "nameless"] += 1
            return
        seen = self._residents.get(name) or self._residents.setdefault(name, Activity(name))
        if span.kind == TURN:
            self._count_turn(span, seen)
        was_stuck = span.outcome == UNFINISHED and span.ended - span.started > self._question.stall_after_s
        if span.ended > at or was_stuck:
            seen.oldest_open_turn = min(seen.oldest_open_turn or math.inf, span.started)
        elif span.outcome == UNFINISHED:
            self._note_loose_end(name, span.started)
        elif span.kind == CALL:
            self._end_call(span, seen)
        elif span.kind == TURN and span.outcome == OK:
            seen.last_finished_turn = max(seen.last_finished_turn or 0, span.ended)

    def _count_turn(self, turn: _Span, seen: Activity) -> None:
        began_within, ended_within = self._question.in_window(turn.started), self._question.in_window(turn.ended)
        if not (began_within or ended_within):
            return
        parent = self._store.get(turn.parent) if turn.parent else None
        if parent and parent.kind == TURN and self._owner(parent) == seen.name:
            return  # The same turn, as both its caller and its host saw it.
        links = (self._store.get(turn.links[n : n + _ID_BYTES]) for n in range(0, len(turn.links), _ID_BYTES))
        by_peer = any(cause and self._agent(cause) not in ("", seen.name) for cause in (parent, *links))
        # A root turn was called by a program that left no span. That is a request: autonomy has to be shown.
        trigger = turn.trigger or ("peer" if by_peer else "request")
        if began_within:
            seen.counts[f"turns_by_{trigger}"] += 1
        if ended_within and trigger == "request" and turn.outcome == OK:
            seen.counts["requests_served"] += 1

    def _end_call(self, call: _Span, seen: Activity) -> None:
        is_recent = self._question.in_window(call.ended)
        if call.outcome == FAILED:
            seen.note_failure(Failure(call.ended, "call", call.error))
        elif call.outcome == OK:
            seen.last_completed_call = max(seen.last_completed_call or 0, call.ended)
            if is_recent:
                seen.counts["calls_completed"] += 1
        if call.cost_usd is not None:
            seen.cost_usd = (seen.cost_usd or 0) + call.cost_usd * is_recent
        top = call
        for top in self._store.ancestors(call):
            if top.kind == TURN:
                if top.outcome == FAILED and self._owner(top) == seen.name:
                    self._store.drop_excuse(top, if_before=call.started)  # It carried on after its delegate's error.
                return
        if top.parent is not None:
            self._note_loose_end(seen.name, call.ended)

    def _note_loose_end(self, name: str, when: float) -> None:
        if self._question.at - when > self._question.stall_after_s:
            self._loose_ends[name] = max(self._loose_ends.get(name, 0), when)

    def _end_failed_turn(self, turn: _Span) -> None:
        if (seen := self._residents.get(self._owner(turn))) is None:
            return
        if self._store.is_excused(turn):
            seen.last_finished_turn = max(seen.last_finished_turn or 0, turn.ended)
        else:
            seen.note_failure(Failure(turn.ended, "turn", turn.error))


def _read(file: SpanFile, skipped: Counter[str]) -> Iterator[_Span]:
    latest, service = None, ""
    for raw, resource in file:
        if resource is not latest:
            latest, service = resource, _text(_attributes(resource).get("service.name"))
        try:
            yield _span(raw, service)
        except (ValueError, TypeError, OverflowError):
            skipped["unreadable"] += 1


def _span(raw: Object, service: str) -> _Span:
    values = _attributes(raw)
    operation, agent = _text(values.get("gen_ai.operation.name")), _text(values.get("gen_ai.agent.name"))
    if not operation and any(key.startswith("gen_ai.") for key in values):
        operation = _text(raw.get("name")).partition(" ")[0]
    kind = _KINDS.get(operation, OTHER)
    if kind == TURN and not agent:
        prefix, _, rest = _text(raw.get("name")).partition(" ")
        agent = rest if prefix == operation and rest else _text(values.get("gen_ai.agent.id"))
    if agent == "negative-control" and "qualify.call.committed_usd" in values:  # qualify's own check, not an agent.
        kind, agent = OTHER, ""
    trace = _id(raw.get("traceId") or raw.get("trace_id"), 16)
    parent = _id(raw.get("parentSpanId") or raw.get("parent_span_id"), 8)
    own = _id(raw.get("spanId") or raw.get("span_id"), 8)
    started = _seconds(raw.get("startTimeUnixNano") or raw.get("start_time_unix_nano"))
    ended = _seconds(raw.get("endTimeUnixNano") or raw.get("end_time_unix_nano"))
    if not (started and any(own)):
        raise ValueError("a span needs an id and a start")
    outcome, error = _outcome(raw, values, kind) if ended else (UNFINISHED, "")
    trigger = values.get("qualify.turn.trigger")
    return _Span(
        trace + own,
        trace + parent if any(parent) else None,
        _links(raw) if kind == TURN else b"",
        kind,
        agent,
        service,
        started,
        max(started, ended) if ended else math.inf,
        outcome,
        error,
        _cost(values) if kind == CALL else None,
        trigger if trigger in ("request", "peer", "self") else "",
    )


def _outcome(raw: Object, values: Object, kind: int) -> tuple[int, str]:
    status = raw["status"] if isinstance(raw.get("status"), dict) else {}
    code, error_type = str(status.get("code")).upper().removeprefix("STATUS_CODE_"), values.get("error.type")
    if error_type == "unfinished":  # In qualify's own export: still open where the evidence stops.
        return UNFINISHED, ""
    if values.get("qualify.call.outcome") == "cancelled":
        return INCONCLUSIVE, ""
    if code in ("2", "ERROR") or (error_type and code not in ("1", "OK")):
        thrown = (_attributes(event).get("exception.type") for event in objects(raw, "events"))
        error = status.get("message") or error_type or next(filter(None, thrown), "no reason was recorded")
        return FAILED, one_line(hide_tokens(str(error)[:2000]), 200)
    # A cancelled call has the same status as one that succeeded.
    if (kind == CALL and not any(map(values.get, _COMPLETION))) or values.get("qualify.turn.cut_off") is True:
        return INCONCLUSIVE, ""
    return OK, ""


def _attributes(holder: Object) -> Object:
    """Each value without its wrapper. A zero count and an empty list come out as false."""
    values = {}
    for item in objects(holder, "attributes"):
        key, wrapped = item.get("key"), item.get("value")
        if isinstance(key, str) and isinstance(wrapped, dict):
            for value in wrapped.values():
                values[key] = value.get("values") if isinstance(value, dict) else 0 if value == "0" else value
    return values


def _text(value: object) -> str:
    return _name(value[:400]) if isinstance(value, str) else ""


@lru_cache(1024)
def _name(text: str) -> str:
    return one_line(text, 100)


def _id(text: Any, size: int) -> bytes:
    """Hex as OTLP has it, or base64 as protobuf's own JSON has it. All zeros for none."""
    if not text:
        return bytes(size)
    found = bytes.fromhex(text) if len(text) == 2 * size else base64.b64decode(text + "==", b"-_")
    if len(found) != size:
        raise ValueError("not an id")
    return found


def _links(raw: Object) -> bytes:
    found = b""
    for link in objects(raw, "links")[:MOST_LINKS]:
        with suppress(ValueError, TypeError):
            trace, span = link.get("traceId") or link.get("trace_id"), link.get("spanId") or link.get("span_id")
            found += _id(trace, 16) + _id(span, 8)
    return found


def _seconds(nanoseconds: Any) -> float:
    if not 0 <= (value := float(nanoseconds or 0)) < 2**64:
        raise ValueError("not a time")
    return value / 1e9


def _cost(values: Object) -> float | None:
    for key in _COSTS:
        if key in values:
            with suppress(ValueError, TypeError, OverflowError):
                if 0 <= (usd := float(values[key])) < 1e9:
                    return usd
    return None
