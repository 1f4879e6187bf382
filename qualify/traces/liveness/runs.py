"""Liveness from a run's own events, one at a time and in bounded memory."""

import math
from collections import Counter, defaultdict, deque
from dataclasses import replace
from pathlib import Path
from typing import Literal

from qualify.base.text import count, hide_tokens, one_line
from qualify.evidence import Reader
from qualify.evidence import events as ev
from qualify.run.directory import is_being_written
from qualify.traces.liveness.limits import LimitTracker
from qualify.traces.liveness.model import (
    FAILING_COUNT,
    FAILING_SHARE_OF_STEPS,
    FAILING_SHARE_OF_WORK,
    Activity,
    Failure,
    Question,
    Survey,
    WorkCount,
    duration_text,
)
from qualify.traces.liveness.requests import RequestTracker
from qualify.traces.liveness.run_loops import RepeatTracker

PRESENT_S = 25  # A resident that waits for work asks again every ten seconds.


class RunTracker:
    """Follows a run's events, and says at any moment how its residents are doing.

    Counts are kept for `keep_s` seconds.
    """

    def __init__(self, keep_s: float) -> None:
        self._keep_s = keep_s
        self._start: ev.RunStarted | None = None
        self._ended = False
        self._residents: dict[str, Activity] = {}
        self._seen_at: dict[str, float] = {}  # When each resident last showed that it is there.
        self._open_turns: dict[str, tuple[str, float]] = {}  # Whose each is, and since when.
        self._undelivered: dict[str, tuple[str, float]] = {}  # Whom each message or request waits for, and since when.
        self._polling: set[str] = set()  # The residents that ask a served world for work.
        self._drops: dict[str, tuple[float, str]] = {}  # Each resident's latest, and why.
        self._served_at: dict[str, float] = {}  # When each last had a hand in an answer.
        self._abandoned = Counter[str]()  # How many of its clients have given up since it last served one.
        self._last_event_at = 0.0
        self.requests = RequestTracker()
        self._loops = RepeatTracker()
        self.limits: LimitTracker | None = None
        # Each resident's counts, for each second in which it did something.
        self._seconds: dict[str, deque[tuple[int, Counter[str]]]] = defaultdict(deque)

    def time_of(self, event: ev.Event) -> float:
        """Return an event's Unix time."""
        start = event if isinstance(event, ev.RunStarted) else self._start
        return (start.started_at if start else 0) + event.t

    def feed(self, event: ev.Event) -> None:
        """Take the run's next event into account."""
        at = self._last_event_at = self.time_of(event)
        self.requests.feed(event)
        self._loops.feed(event, at)
        if self.limits:
            self.limits.feed(event)
        match event:
            case ev.RunStarted():
                self._start = event
                self.limits = LimitTracker(event)
            case ev.RunEnded():
                self._ended = True
            case ev.WorldCreated(residents=names) | ev.CrewPlanned(agents=names):
                self._residents |= {name: Activity(name) for name in names}
            case ev.ResidentSeen(name=name) | ev.ResidentJoined(actor=name):
                self._seen_at[name] = at
                if isinstance(event, ev.ResidentSeen):
                    self._polling.add(name)
            case ev.ResidentExited():
                self._activity_of(event.actor).exit_reason = event.reason
            case ev.ChildExited(name=ev.TARGET, ended_by_run=False) if event.code != 0:
                self._note_failure(ev.TARGET, at, "turn", f"it {event.error}")  # A program's one turn is its whole run.
            case ev.RequestOpened(request=item) | ev.MessageStored(message=item):
                self._undelivered[item] = (event.to, at)
            case ev.RequestAnswered() | ev.RequestClosed():
                self._end_request(event, at)
            case ev.TurnStarted():
                self._open_turns[event.turn] = (event.actor, at)
                self._count(event.actor, at, f"turns_by_{event.trigger}")
                for item in event.delivered:
                    self._undelivered.pop(item, None)
            case ev.TurnEnded():
                self._end_turn(event, at)
            case ev.CallEvent() if event.caller not in ("negative-control", ev.STRANGER):
                self._note_call(event, at)

    def _end_request(self, event: ev.RequestAnswered | ev.RequestClosed, at: float) -> None:
        if (request := self.requests.open.pop(event.request, None)) is None:
            return
        if isinstance(event, ev.RequestAnswered):
            for name in request.hands:
                self._count(name, at, "requests_served")
                self._served_at[name] = at
                del self._abandoned[name]
        elif event.reason == "stranded":
            name, why, _ = request.dropped_by
            self._count(name, at, "requests_dropped")
            self._count(request.entry, at, "requests_lost")
            self._drops[name] = at, one_line(hide_tokens(why), 200)
        elif event.reason == "abandoned":
            self._count(request.entry, at, "requests_abandoned")
            self._abandoned[request.entry] += 1

    def _end_turn(self, event: ev.TurnEnded, at: float) -> None:
        self._open_turns.pop(event.turn, None)
        if not event.cut_off:
            self._seen_at[event.resident] = at
        if event.failed or (event.cut_off and event.owes_receipt):
            error = "it was cut off" if event.cut_off else "the resident reported an error"
            self._note_failure(event.resident, at, "turn", error)
        elif not event.cut_off:
            self._activity_of(event.resident).last_finished_turn = at
            self._count(event.resident, at, "turns_finished")

    def _note_call(self, event: ev.CallEvent, at: float) -> None:
        name = self._activity_of(event.caller).name
        if isinstance(event, ev.CallAdmitted) and event.turn is None:  # A crew has calls but no turns.
            self._open_turns[f"call {event.call}"] = (name, at)
        elif isinstance(event, ev.CallRefused) and event.code not in ("shutdown", "client_gone"):
            self._note_failure(name, at, "call", event.error)
        elif isinstance(event, ev.CallEnded):
            self._open_turns.pop(f"call {event.call}", None)
            self._count(name, at, "nanousd", event.charged_nanousd)
            for tokens in ("input_tokens", "output_tokens"):
                self._count(name, at, tokens, (event.usage or {}).get(tokens, 0))
            if event.outcome == "completed":
                self._activity_of(name).last_completed_call = at
                self._count(name, at, "calls_completed")
            elif event.code != "shutdown":
                self._note_failure(name, at, "call", event.error or event.outcome)

    def _activity_of(self, name: str) -> Activity:
        return self._residents.get(name) or self._residents.setdefault(name, Activity(name))

    def _note_failure(self, name: str, at: float, what: Literal["call", "turn"], error: str) -> None:
        self._activity_of(name).note_failure(Failure(at, what, one_line(hide_tokens(error), 200)))
        self._count(name, at, "calls_failed" if what == "call" else "turns_failed")

    def _count(self, name: str, at: float, what: str, amount: int = 1) -> None:
        """Add to one of a resident's counts for this second, and drop the seconds that are too old."""
        seconds = self._seconds[name]
        if not seconds or seconds[-1][0] != int(at):
            seconds.append((int(at), Counter()))
            while seconds[0][0] < at - self._keep_s - 1:
                seconds.popleft()
        seconds[-1][1][what] += amount

    def survey(self, question: Question, *, is_going: bool) -> Survey:
        """Return what the events so far show of each resident.

        `is_going` says whether the run was still being written at the moment asked about.
        """
        residents = []
        since = math.floor(question.at - question.window_s)
        counted = {
            name: sum((counts for second, counts in self._seconds[name] if second >= since), Counter[str]())
            for name in self._residents
        }
        are_many_lost = any(_too_many(counts, "requests_lost") for counts in counted.values())  # Whoever drops them.
        for name, known in self._residents.items():
            counts = counted[name]
            seen = replace(known, cost_usd=counts.pop("nanousd", 0) / 1e9, counts=counts)
            seen.turns = WorkCount(counts.pop("turns_finished", 0), counts.pop("turns_failed", 0))
            seen.last_seen = self._last_event_at
            seen.oldest_open_turn = _oldest(self._open_turns, name)
            seen.oldest_unanswered_message = _oldest(self._undelivered, name)
            seen.present = is_going and not self._ended and question.at - self._seen_at.get(name, -math.inf) < PRESENT_S
            seen.repeats = self._loops.of(name)
            seen.fault = self._limit_met(seen, question) or self._dropping(seen, question, are_many_lost)
            seen.doubt = self._doubt(seen, question)
            if self._ended and self._start and self._start.job == "serve":
                seen.exit_reason = seen.exit_reason or "ended when its world was stopped"
            elif self._ended:  # A disposable run's orderly end is no one's death, and nothing is owed after it.
                seen.oldest_unanswered_message = None
            elif not is_going:
                seen.doubt = "its run was killed, or this is a copy: nothing is writing the evidence"
            residents.append(seen)
        notes = ["The run has ended, so these states are about its past."] if self._ended else []
        return Survey(residents, notes, self._start.mode if self._start else None)

    def _limit_met(self, seen: Activity, question: Question) -> str:
        """Say why a limit keeps it from making calls, if one does.

        This does not pass with the window. A resident that can't afford its next call is at least not idle.
        """
        if self.limits is None or self._ended:
            return ""
        is_working = question.in_window(seen.last_completed_call)
        return self.limits.used_up or ("" if is_working else self.limits.out_of_reach(seen.name))

    def _dropping(self, seen: Activity, question: Question, are_many_lost: bool) -> str:
        """Say why it is failing, if it dropped its latest request, however long ago, or too many in the window."""
        if seen.name not in self._drops:
            return ""
        at, why = self._drops[seen.name]
        has_served_since = at < self._served_at.get(seen.name, 0)
        if not question.in_window(at):
            is_unmended = seen.present and not has_served_since
            return (
                f"it dropped its latest request, {duration_text(question.at - at)} ago, because {why}"
                if is_unmended
                else ""
            )
        if has_served_since and not (are_many_lost or _too_many(seen.counts, "requests_dropped")):
            return ""
        return f"it dropped {count(seen.counts['requests_dropped'], 'request')}, the latest because {why}"

    def _doubt(self, seen: Activity, question: Question) -> str:
        """Say why it can't be called well: its clients give up on it, or it has stopped asking for work."""
        if _too_many(seen.counts, "requests_abandoned", FAILING_SHARE_OF_STEPS):
            return f"clients gave up on {count(seen.counts['requests_abandoned'], 'request')} before it answered"
        if (in_a_row := self._abandoned[seen.name]) >= FAILING_COUNT:
            return f"clients gave up on its latest {in_a_row} requests before it answered"
        silent_s = question.at - self._seen_at.get(seen.name, question.at)
        is_waiting = seen.name in self._polling and seen.oldest_open_turn is None
        if is_waiting and silent_s > max(PRESENT_S, question.stall_after_s):
            return f"it has not asked for work for {duration_text(silent_s)}"
        return ""


def _too_many(counts: Counter[str], lost: str, share: float = FAILING_SHARE_OF_WORK) -> bool:
    """Whether the requests that are counted as `lost` are too large a share of all."""
    return WorkCount(counts["requests_served"], counts[lost]).fail_over(share)


def _oldest(waiting: dict[str, tuple[str, float]], name: str) -> float | None:
    """Return since when a resident's oldest item has waited."""
    return next((at for owner, at in waiting.values() if owner == name), None)


class RunSource:
    """Surveys a run's directory, reading only the events that are new each time."""

    def __init__(self, directory: Path, window_s: float) -> None:
        self._directory = directory
        self._reader = Reader(directory, content=False, replies=True)
        self._tracker = RunTracker(window_s)
        self._later: deque[ev.Event] = deque()  # Read already, but from after the moment that was asked about.

    def survey(self, question: Question) -> Survey:
        is_going = is_being_written(self._directory)
        while self._later and self._tracker.time_of(self._later[0]) <= question.at:
            self._tracker.feed(self._later.popleft())
        if not self._later:
            for event in self._reader:
                if self._tracker.time_of(event) > question.at:
                    self._later.append(event)
                    break
                self._tracker.feed(event)
        survey = self._tracker.survey(question, is_going=is_going or bool(self._later))
        if self._reader.damage:
            for seen in survey.residents:
                seen.doubt = f"the evidence can't be trusted: {self._reader.damage}"
        return survey


def survey_run(directory: Path, question: Question) -> Survey:
    """Answer one question from a run's directory."""
    return RunSource(directory, question.window_s).survey(question)
