"""Liveness from OpenTelemetry spans, whether they come from files or from exporters.

A span is exported when it ends, so children come before their parents, at any distance. A trace waits in memory while
a parent is missing. Then it is entered in the ledger and shelved; if more of it comes, it is entered again.
"""

import json
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.text import count
from qualify.traces.liveness.ledger import Ledger
from qualify.traces.liveness.model import Question, Survey
from qualify.traces.liveness.shelf import SpanShelf
from qualify.traces.liveness.summary import summarize
from qualify.traces.liveness.tally import enter
from qualify.traces.liveness.tree import agent_of
from qualify.traces.spans import otlp_json
from qualify.traces.spans.conventions import own
from qualify.traces.spans.files import SpanFiles
from qualify.traces.spans.reading import read_span
from qualify.traces.spans.span import INCONCLUSIVE, OTHER, TURN, UNFINISHED, Found, Object, Trace, attributes, text

MOST_RESIDENTS = 1000  # Of a receiver. A file may have ten times as many.
MOST_WAITING = 50_000  # Spans.
MOST_SHELVED = 250_000  # Traces, in a receiver.
LONGEST = MOST_WAITING * 9 // 10  # Spans of one trace.
BATCH = 1500  # Spans.
LONG = 1000  # A trace of more spans is likely to go on, and is dear to enter again.


class Traces:
    """Takes export requests, and says at any moment what they show. Any thread may call it."""

    def __init__(
        self,
        window_s: float,
        most_residents: int = MOST_RESIDENTS,
        *,
        only: Question | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`only` is the one question that will be asked, which may then be about any moment."""
        self._terms, self._only, self._clock = (window_s, most_residents, only), only, clock
        self._ledger, self._shelf = Ledger(*self._terms), SpanShelf(48 if only else 8)
        self._fresh: dict[str, Trace] = {}
        self._waiting: dict[str, Trace] = {}  # The one that has waited longest is first.
        self._fresh_spans = self._waiting_spans = 0
        self._tidied = -math.inf
        self._latest_loss: tuple[float, str] | None = None  # When spans were last lost, and why.
        self._lock = threading.Lock()

    def add_json(self, body: bytes) -> int:
        """Returns how many spans were rejected. Raises ValueError, and takes nothing, if it is no export request."""
        try:
            request = json.loads(body)
        except (ValueError, RecursionError):
            raise ValueError("not JSON") from None
        return self.add(otlp_json.request_spans(request))

    def add_protobuf(self, body: bytes) -> int:
        """As `add_json`."""
        from qualify.traces.spans import otlp_protobuf

        return self.add(otlp_protobuf.request_spans(body))

    def add(self, spans: Iterable[Found]) -> int:
        rejected = 0
        now = math.inf if self._only else self._clock()
        with self._lock:
            for raw, service in self._with_services(spans):
                try:
                    trace_id, key, span = read_span(raw, service)
                except (ValueError, TypeError, OverflowError):
                    rejected += 1
                    continue
                if now < span.ended < math.inf:  # Its sender's clock is ahead.
                    span = span._replace(started=min(span.started, now), ended=now)
                if (trace := self._fresh.get(trace_id)) is None:
                    self._fresh[trace_id] = {key: span}
                elif key in trace:
                    self._join(trace, {key: span})
                else:
                    trace[key] = span
                self._fresh_spans += 1
                if self._fresh_spans >= BATCH:
                    self._settle()
            self._ledger.skipped["unreadable"] += rejected
        if rejected:
            self.note_loss(f"{count(rejected, 'span')} had no readable id or start time")
        return rejected

    def note_loss(self, why: str) -> None:
        """Nobody is called well for a window from now, since a lost span may have been anyone's failure."""
        with self._lock:
            self._latest_loss = (self._only.at if self._only else self._clock(), why)

    def survey(self, question: Question) -> Survey:
        with self._lock:
            self._settle()
            unsettled = Ledger(*self._terms)
            for trace_id, trace in self._waiting.items():
                self._follow_links(trace)
                enter(unsettled, trace_id, trace)
            survey = summarize(self._ledger, unsettled, self._waiting, question)
            if self._latest_loss:
                lost_at, why = self._latest_loss
                if lost_at >= question.at - question.window_s:
                    for seen in survey.residents:
                        seen.doubt = seen.doubt or f"spans were lost, and a failure may be among them: {why}"
            return survey

    def close(self) -> None:
        with self._lock:
            self._shelf.close()

    def _with_services(self, spans: Iterable[Found]) -> Iterator[tuple[Object, str]]:
        latest, service, is_own = None, "", False
        for raw, resource in spans:
            if resource is not latest:
                latest, values = resource, attributes(resource)
                service, is_own = text(values.get("service.name")), own.SCHEMA in values
                for name in own.agents(values):
                    self._ledger.account((name, True))
            yield raw, service
            if is_own:
                yield from ((refusal, service) for refusal in own.refusals(raw))

    def _join(self, trace: Trace, more: Trace) -> None:
        for key, span in more.items():
            if (known := trace.get(key)) is None or (known.outcome == UNFINISHED and span.outcome != UNFINISHED):
                trace[key] = span
            else:
                self._ledger.skipped["repeated"] += 1

    def _settle(self) -> None:
        fresh, waiting = self._fresh, self._waiting
        for trace_id, trace in self._shelf.get([key for key in fresh if key not in waiting]):
            enter(self._ledger, trace_id, trace, -1)
            waiting[trace_id] = trace
            self._waiting_spans += len(trace)
        done = []
        for trace_id, trace in fresh.items():
            if (known := waiting.pop(trace_id, None)) is not None:
                self._waiting_spans -= len(known)
                self._join(known, trace)
                trace = fresh[trace_id] = known
            if len(trace) <= LONG and self._is_whole(trace):
                done.append((trace_id, trace))
            else:
                waiting[trace_id] = trace
                self._waiting_spans += len(trace)
        for trace_id in list(waiting) if self._waiting_spans > MOST_WAITING else ():
            self._follow_links(waiting[trace_id])
            done.append((trace_id, waiting.pop(trace_id)))
            self._waiting_spans -= len(done[-1][1])
            if self._waiting_spans <= MOST_WAITING * 0.9:
                break
        for index, (trace_id, trace) in enumerate(done):
            enter(self._ledger, trace_id, trace)
            if len(trace) > LONGEST:
                self._ledger.skipped["split"] += 1
                done[index] = trace_id, _outline(trace)
        self._shelf.put(done)
        self._fresh, self._fresh_spans = {}, 0
        if not self._only and abs((now := self._clock()) - self._tidied) > 5:
            self._tidied = now
            self._ledger.forget(now)
            self._shelf.keep_latest(MOST_SHELVED)

    def _is_whole(self, trace: Trace) -> bool:
        has_links = False
        for span in trace.values():
            if span.parent and span.parent not in trace:
                return False
            if span.links:
                has_links = True
        return not has_links or self._follow_links(trace)

    def _follow_links(self, trace: Trace) -> bool:
        """Marks each turn that another agent's span led to. True if no link is left in doubt."""
        is_settled = True
        for key, span in trace.items():
            for trace_id, linked in () if span.trigger else span.links:
                places = (self._waiting.get(trace_id, {}), self._fresh.get(trace_id, {}))
                other = next((place for place in places if linked in place), None)
                other = other or dict(self._shelf.get([trace_id])).get(trace_id, {})
                if linked not in other:
                    is_settled = False
                elif agent_of(other, other[linked]) not in ("", agent_of(trace, span)):
                    trace[key] = span._replace(trigger="peer")
        return is_settled


def _outline(trace: Trace) -> Trace:
    """Of a trace too long to keep: the spans that later ones most likely descend from, which count for nothing."""
    tops = [(key, span) for key, span in trace.items() if span.kind == TURN or not span.parent]
    kept = tops[: LONG // 2] + tops[-LONG // 2 :]
    return {
        key: span._replace(
            kind=OTHER, parent="", links=(), outcome=UNFINISHED if span.outcome == UNFINISHED else INCONCLUSIVE
        )
        for key, span in kept
    }


def survey_traces(paths: Path | Sequence[Path], question: Question) -> Survey:
    files = SpanFiles([paths] if isinstance(paths, Path) else paths)
    try:
        with closing(Traces(question.window_s, 10 * MOST_RESIDENTS, only=question)) as traces:
            traces.add(files)
            if files.first_damaged:
                traces.note_loss(f"{files.first_damaged} is cut short or damaged")
            survey = traces.survey(question)
    except sqlite3.OperationalError as error:
        raise UsageError(f"can't keep the spans in a temporary file ({error}): set TMPDIR to a roomier place") from None
    return survey._replace(notes=[*files.notes, *survey.notes])
