"""Liveness from OpenTelemetry spans, whether they come from files or from exporters.

A span is exported when it ends, so children come before their parents, at any distance. A trace waits in memory while
a parent is missing. Then it is counted and put on disk; if more of it comes, it is counted again.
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
from qualify.traces.liveness.counted_traces import CountedTraces
from qualify.traces.liveness.counting import count_trace
from qualify.traces.liveness.model import Question, Survey
from qualify.traces.liveness.summary import summarize
from qualify.traces.liveness.tally import Tally
from qualify.traces.liveness.tree import agent_of
from qualify.traces.spans import otlp_json
from qualify.traces.spans.conventions import own
from qualify.traces.spans.files import SpanFiles
from qualify.traces.spans.reading import read_span
from qualify.traces.spans.span import INCONCLUSIVE, OTHER, TURN, UNFINISHED, Object, RawSpan, Trace, attributes, text

MOST_RESIDENTS = 1000  # Of a receiver. A file may have ten times as many.
MOST_WAITING = 50_000  # Spans.
MOST_COUNTED = 250_000  # Traces, in a receiver.
LONGEST = MOST_WAITING * 9 // 10  # Spans of one trace.
BATCH = 1500  # Spans.
LONG = 1000  # A trace of more spans is likely to go on, and is dear to count again.
TIDY_EVERY_S = 5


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
        self._tally_settings = (window_s, most_residents, only)
        self._only = only
        self._clock = clock
        self._tally = Tally(*self._tally_settings)
        self._counted = CountedTraces(cache_mib=48 if only else 8)
        self._fresh: dict[str, Trace] = {}  # What has come since the last `_settle`.
        self._waiting: dict[str, Trace] = {}  # The one that has waited longest is first.
        self._fresh_spans = self._waiting_spans = 0
        self._tidied = -math.inf
        self._latest_loss: tuple[float, str] | None = None  # When spans were last lost, and why.
        self._lock = threading.Lock()

    def add_json(self, body: bytes) -> int:
        """Take an export request in JSON, and return how many spans were rejected.

        Raises ValueError, and takes nothing, if it is no export request.
        """
        try:
            request = json.loads(body)
        except (ValueError, RecursionError):
            raise ValueError("not JSON") from None
        return self.add(otlp_json.request_spans(request))

    def add_protobuf(self, body: bytes) -> int:
        """Take an export request in protobuf, as `add_json` does."""
        from qualify.traces.spans import otlp_protobuf

        return self.add(otlp_protobuf.request_spans(body))

    def add(self, spans: Iterable[RawSpan]) -> int:
        """Take spans, and return how many were rejected as unreadable."""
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
            self._tally.skipped["unreadable"] += rejected
        if rejected:
            self.note_loss(f"{count(rejected, 'span')} had no readable id or start time")
        return rejected

    def note_loss(self, why: str) -> None:
        """Remember that spans were lost.

        Nobody is called well for a window from now, since a lost span may have been anyone's failure.
        """
        with self._lock:
            self._latest_loss = (self._only.at if self._only else self._clock(), why)

    def survey(self, question: Question) -> Survey:
        """Return what all spans so far show. Traces that still wait are counted as they stand, for this answer only."""
        with self._lock:
            self._settle()
            unsettled = Tally(*self._tally_settings)
            for trace_id, trace in self._waiting.items():
                self._follow_links(trace)
                count_trace(unsettled, trace_id, trace)
            survey = summarize(self._tally, unsettled, self._waiting, question)
            if self._latest_loss:
                lost_at, why = self._latest_loss
                if lost_at >= question.at - question.window_s:
                    for seen in survey.residents:
                        seen.doubt = seen.doubt or f"spans were lost, and a failure may be among them: {why}"
            return survey

    def close(self) -> None:
        with self._lock:
            self._counted.close()

    def _with_services(self, spans: Iterable[RawSpan]) -> Iterator[tuple[Object, str]]:
        """Yield each span with its service's name. qualify's own export also names its agents and refused calls."""
        latest, service, is_own = None, "", False
        for raw, resource in spans:
            if resource is not latest:
                latest, values = resource, attributes(resource)
                service, is_own = text(values.get("service.name")), own.SCHEMA in values
                for name in own.agents(values):
                    self._tally.account((name, True))
            yield raw, service
            if is_own:
                yield from ((refusal, service) for refusal in own.refusals(raw))

    def _join(self, trace: Trace, more: Trace) -> None:
        """Add more spans to a trace. A span that is there already is replaced only if it was unfinished."""
        for key, span in more.items():
            if (known := trace.get(key)) is None or (known.outcome == UNFINISHED and span.outcome != UNFINISHED):
                trace[key] = span
            else:
                self._tally.skipped["repeated"] += 1

    def _settle(self) -> None:
        """Join the fresh spans to their traces, and count each trace that is whole or can wait no longer."""
        fresh, waiting = self._fresh, self._waiting
        for trace_id, trace in self._counted.get([key for key in fresh if key not in waiting]):
            count_trace(self._tally, trace_id, trace, -1)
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
        if self._waiting_spans > MOST_WAITING:
            done += self._take_longest_waiting()
        for index, (trace_id, trace) in enumerate(done):
            count_trace(self._tally, trace_id, trace)
            if len(trace) > LONGEST:
                self._tally.skipped["split"] += 1
                done[index] = trace_id, _outline(trace)
        self._counted.put(done)
        self._fresh, self._fresh_spans = {}, 0
        if not self._only:
            self._tidy()

    def _take_longest_waiting(self) -> list[tuple[str, Trace]]:
        """Stop waiting for the oldest traces, until a tenth of the room is free, and return them."""
        taken = []
        for trace_id, trace in list(self._waiting.items()):
            self._follow_links(trace)
            del self._waiting[trace_id]
            taken.append((trace_id, trace))
            self._waiting_spans -= len(trace)
            if self._waiting_spans <= MOST_WAITING * 0.9:
                break
        return taken

    def _tidy(self) -> None:
        """Every few seconds, drop old counts and old traces."""
        now = self._clock()
        if abs(now - self._tidied) > TIDY_EVERY_S:
            self._tidied = now
            self._tally.forget(now)
            self._counted.keep_latest(MOST_COUNTED)

    def _is_whole(self, trace: Trace) -> bool:
        """Whether every parent and every linked span of a trace has come."""
        has_links = False
        for span in trace.values():
            if span.parent and span.parent not in trace:
                return False
            if span.links:
                has_links = True
        return not has_links or self._follow_links(trace)

    def _follow_links(self, trace: Trace) -> bool:
        """Mark each turn that another agent's span led to. Return True if no link is left in doubt."""
        is_settled = True
        for key, span in trace.items():
            if span.trigger:
                continue
            for trace_id, linked in span.links:
                places = (self._waiting.get(trace_id, {}), self._fresh.get(trace_id, {}))
                other = next((place for place in places if linked in place), None)
                other = other or dict(self._counted.get([trace_id])).get(trace_id, {})
                if linked not in other:
                    is_settled = False
                elif agent_of(other, other[linked]) not in ("", agent_of(trace, span)):
                    trace[key] = span._replace(trigger="peer")
        return is_settled


def _outline(trace: Trace) -> Trace:
    """Shrink a trace that is too long to keep to the spans that later ones most likely descend from.

    They are changed so that they count for nothing.
    """
    tops = [(key, span) for key, span in trace.items() if span.kind == TURN or not span.parent]
    kept = tops[: LONG // 2] + tops[-LONG // 2 :]
    return {
        key: span._replace(
            kind=OTHER, parent="", links=(), outcome=UNFINISHED if span.outcome == UNFINISHED else INCONCLUSIVE
        )
        for key, span in kept
    }


def survey_traces(paths: Path | Sequence[Path], question: Question) -> Survey:
    """Answer one question from files or folders of spans."""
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
