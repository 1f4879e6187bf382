"""A run as a story: who did what to whom, in order. The page and the terminal both show it from here."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from qualify.base.text import count, dollars, one_line, printable
from qualify.checks import Record
from qualify.checks.rubric import TimelineRemark
from qualify.evidence import events as ev
from qualify.report.parts import EventNote, parts_of
from qualify.wire import ToolCall

UPSTREAM, WORLD, QUALIFY, TOOLS, OTHERS = "upstream", "world", "qualify", "tools", "others"
_LANE_ORDER = {QUALIFY: 0, "probe": 1, ev.USER: 1, "observer": 2, ev.TARGET: 2, WORLD: 3, TOOLS: 5, UPSTREAM: 6}
_AGENTS_PLACE = 4  # In that order, of any other lane.
MOST_LANES = 12
MOST_CONTENT_CHARS = 4000

Tone = Literal["plain", "quiet", "bad"]


class Moment(NamedTuple):
    """An arrow from one lane to another, or a note on one lane if they are the same."""

    seq: int
    t: float
    source: str
    target: str
    label: str
    tone: Tone = "plain"
    content: str = ""
    left_out_before: int = 0


@dataclass(frozen=True)
class Timeline:
    """The moments that a page shows, their lanes, and the `seq` of the first step that went wrong."""

    lanes: list[str]
    moments: list[Moment]
    first_wrong: int | None


class RunStory:
    """Every moment of a run. It is told anew each time it is gone through, so that a long one is never held."""

    def __init__(self, record: Record, cause_events: list[int], *, include_content: bool = False) -> None:
        self._record, self._include_content = record, include_content
        self.first_wrong = _first_wrong(record, cause_events)

    def __iter__(self) -> Iterator[Moment]:
        return map(self._for_display, _moments(self._record))

    def parties(self) -> set[tuple[str, str]]:
        """Return each pair of lanes that some moment goes from and to."""
        return {(moment.source, moment.target) for moment in _moments(self._record)}

    def timeline(self, most: int) -> Timeline:
        """Return at most that many moments, with their lanes.

        A long run keeps its start, its end, and what is around the first step that went wrong.
        """
        shown = list(map(self._for_display, _abridged(self._record, self.first_wrong, most)))
        names = dict.fromkeys(name for moment in shown for name in (moment.source, moment.target))
        lanes = sorted(names, key=lambda name: _LANE_ORDER.get(name, _AGENTS_PLACE))
        if len(lanes) > MOST_LANES:
            lanes = [*lanes[: MOST_LANES - 2], OTHERS, lanes[-1]]
        return Timeline(lanes, shown, self.first_wrong)

    def _for_display(self, moment: Moment) -> Moment:
        """Return a moment with its label scrubbed, and with its content if that was asked for."""
        content = _content(self._record, self._record.events[moment.seq - 1]) if self._include_content else ""
        return moment._replace(label=self._record.scrub(moment.label), content=content)


def _moments(record: Record) -> Iterator[Moment]:
    return filter(None, map(_Narrator(record).moment_of, record.events))


def _first_wrong(record: Record, cause_events: list[int]) -> int | None:
    """Return the `seq` at which the cause began. A failure that a retry made up for is shown, but is not it."""
    cited = set(cause_events)
    candidates = [moment for moment in _moments(record) if moment.seq in cited] if cited else []
    chosen = next((moment for moment in candidates if moment.tone == "bad"), candidates[-1] if candidates else None)
    if chosen is None:
        return None
    event = record.events[chosen.seq - 1]
    if isinstance(event, ev.CallEnded) and event.outcome == "failed":
        return _start_of_outage(record, event).seq
    return event.seq


def _start_of_outage(record: Record, end: ev.CallEnded) -> ev.CallEnded:
    """Return the first failure in the unbroken row of attempts at one request that led to this one."""
    digest = next(each.admitted.request_digest for each in record.attempts if each.admitted.call == end.call)
    for attempt in reversed([each for each in record.attempts if each.admitted.request_digest == digest]):
        if attempt.admitted.seq < end.seq and attempt.ended:
            if attempt.completed:
                break
            end = attempt.ended
    return end


def _abridged(record: Record, first_wrong: int | None, most: int) -> Iterator[Moment]:
    """Yield all moments if they are few, or else those near the start, the end and the first wrong step."""
    few = list(islice(_moments(record), most + 1))
    if len(few) <= most:
        yield from few
        return
    seqs = [moment.seq for moment in _moments(record)]
    centre = seqs.index(first_wrong) if first_wrong in seqs else 0
    quarter = most // 4
    previous = -1
    for index, moment in enumerate(_moments(record)):
        if min(index, abs(index - centre), len(seqs) - 1 - index) < quarter:
            yield moment._replace(left_out_before=index - previous - 1)
            previous = index


class _Narrator:
    """Turns events into moments. It must be given them in order, since it remembers what came before."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._conversation = record.first(ev.ConversationEnded) or record.first(ev.CrewReplied)
        self._failed: set[tuple[str, str]] = set()  # The caller and digest of each request whose last try failed.
        self._open: dict[int, ev.CallAdmitted] = {}  # By call.
        self._acted: set[str | None] = set()  # The turns that sent a message or an answer.
        self._askers: dict[str, str] = {}  # Who opened each open request.
        self._remarks: dict[int, list[TimelineRemark]] = {}
        for remark in record.rubric.remarks(record):
            self._remarks.setdefault(remark.seq, []).append(remark)

    def moment_of(self, event: ev.Event) -> Moment | None:
        """Return how the timeline shows an event, or None if it does not."""

        def arrow(source: str, target: str, label: str, tone: Tone = "plain") -> Moment:
            if remarks := self._remarks.get(event.seq):
                label = "; ".join([label, *(remark.text for remark in sorted(remarks, key=lambda r: not r.is_bad))])
                tone = "bad" if any(remark.is_bad for remark in remarks) else tone
            return Moment(event.seq, event.t, source, target, label, tone)

        def of_child(name: str, what: str, tone: Tone = "quiet") -> Moment:
            lane = self._record.rubric.lane(name)
            return arrow(lane, lane, f"{'process' if lane == name else name} {what}", tone)

        if isinstance(event, ev.CallEvent):
            return arrow(*self._call(event))
        if isinstance(event, ev.Step):
            return arrow(*self._step(event))
        match event:
            case ev.UserSaid() if self._conversation:
                return arrow(ev.USER, ev.TARGET, f"turn {event.turn}")
            case ev.CrewReplied():
                return arrow(ev.TARGET, ev.USER, f"the reply of turn {event.turn}")
            case ev.ConversationStopped():
                return arrow(QUALIFY, QUALIFY, event.reason, "bad")
            case ev.UserRanOut():
                return arrow(ev.USER, ev.USER, "has used all of its turns", "quiet")
            case ev.UserLeftEarly():
                return arrow(ev.USER, ev.USER, f"leaves without giving {event.fact}", "quiet")
            case ev.ConversationEnded():
                return arrow(ev.TARGET, ev.TARGET, event.told, "quiet" if event.code == 0 else "bad")
            case ev.ChildExited(name=ev.CREW) if self._conversation:  # The conversation's end says if that mattered.
                return of_child(ev.CREW, "has ended")
            case ev.ChildStarted(name=name):
                return of_child(name, "starts")
            case ev.ChildExited(name=name) if event.ended_by_run:
                return of_child(name, "is ended by the run")
            case ev.ChildExited(name=name):
                return of_child(name, event.error, "bad" if event.code != 0 else "quiet")
            case ev.FaultInjected():
                return arrow(UPSTREAM, UPSTREAM, f"INJECTED: {event.fault} in call {event.call}", "bad")
            case ev.ToolStarted(run=number) if run := self._record.tool_runs.get(number):
                label = f"{run.tool} {'is stubbed' if event.stub else 'starts'}"
                if event.fault:
                    label = (
                        f"{run.tool} is stopped"
                        if event.fault == ev.STOPPED
                        else f"INJECTED: {event.fault} in {run.tool}"
                    )
                return arrow(run.agent, TOOLS, label, "bad" if event.fault else "plain")
            case ev.ToolEnded(run=number) if run := self._record.tool_runs.get(number):
                label = f"{run.tool} ends: {run.outcome}"
                return arrow(TOOLS, run.agent, label, "bad" if run.outcome == "failed" else "plain")
            case ev.OutputSeen():
                return arrow(ev.TARGET, ev.TARGET, "its output is read", "quiet")
            case ev.NestedRunEnded():
                return arrow(QUALIFY, QUALIFY, f"{event.name} ends {event.verdict}")
            case ev.Crashed():
                return arrow(QUALIFY, QUALIFY, f"crashes: {event.error}", "bad")
            case ev.RunStopping(reason=reason) if reason != "finished":
                return arrow(QUALIFY, QUALIFY, f"the run is stopped by: {reason}", "bad")
            case ev.RunEnded() if changed := self._record.moved:
                return arrow(QUALIFY, QUALIFY, f"found changed: {', '.join(changed)}", "bad")
        note = _note_on(self._record, event)
        return arrow(QUALIFY, QUALIFY, note.label, "bad") if note else None

    def _call(self, event: ev.CallEvent) -> tuple[str, str, str, Tone]:
        """Return the source, target, label and tone for an event of a model call."""
        caller = self._record.agent_of(event)
        call = f"call {event.call}"
        if isinstance(event, ev.CallAdmitted):
            self._open[event.call] = event
            retry = ", a retry" if self._failed and (caller, event.request_digest) in self._failed else ""
            if event.taped:
                how = f"is call {event.taped} of the tape"
            else:
                how = f"reserves {dollars(event.reserved_nanousd / 1e9)}"
            return caller, UPSTREAM, f"{call}{retry}: {how}", "plain"
        if isinstance(event, ev.CallRefused):
            return caller, caller, f"{call} is refused: {event.error}", "bad"
        assert isinstance(event, ev.CallEnded)
        asked = self._open.pop(event.call, None)
        # The digest is slow to fetch from the compressed fields, and matters only around a failure.
        is_near_failure = self._failed or event.outcome != "completed"
        request = (caller, asked.request_digest if asked and is_near_failure else "")
        if event.outcome != "completed":
            self._failed.add(request)
            return UPSTREAM, caller, f"{call} {event.outcome}: {one_line(event.error or '', 140)}", "bad"
        self._failed.discard(request)
        model = f" as {event.reported_models[-1]}" if event.reported_models else ""
        return UPSTREAM, caller, f"{call} completed{model}, {dollars(event.charged_nanousd / 1e9)}", "plain"

    def _step(self, event: ev.Step) -> tuple[str, str, str, Tone]:
        """Return the source, target, label and tone for a step in a world."""
        actor = event.actor
        match event:
            case ev.RequestOpened():
                self._askers[event.request] = actor
                return actor, event.to, f"request {event.request}", "plain"
            case ev.MessageStored():
                self._acted.add(event.turn)
                return actor, event.to, f"private message {event.message}", "plain"
            case ev.RequestAnswered():
                self._acted.add(event.turn)
                return actor, self._askers.pop(event.request, WORLD), f"answers {event.request}", "plain"
            case ev.RequestClosed():
                asker = self._askers.pop(event.request, WORLD)
                return WORLD, asker, f"{event.request} closes unanswered ({event.reason})", "bad"
            case ev.ActionRejected():
                return actor, WORLD, f"{event.action_name} is rejected: {event.result_code}", "bad"
            case ev.TurnStarted():
                return actor, actor, f"turn {event.turn} starts", "quiet"
            case ev.TurnEnded(turn=turn) if event.cut_off or event.failed:
                how = "is cut off" if event.cut_off else "ends in an error"
                return actor, actor, f"turn {turn} {how}", "bad" if event.owes_receipt else "quiet"
            case ev.TurnEnded(turn=turn) if turn not in self._acted and event.trace_id:
                return actor, actor, f"turn {turn} ends without acting", "bad"
            case ev.TurnEnded():
                return actor, actor, f"turn {event.turn} ends", "quiet"
            case ev.ResidentExited():
                return actor, actor, event.reason, "bad"
            case ev.CommandRun():
                return actor, WORLD, f"command {event.command}", "quiet"
            case ev.CalculatorAnswered():
                return actor, WORLD, "control question, answered with no model", "quiet"
        return actor, WORLD, event.action_name + "s", "quiet"


def _note_on(record: Record, event: ev.Event) -> EventNote | None:
    """Return what one of the report's parts says of an event of its own."""
    return next(filter(None, (part.note_on(event) for part in parts_of(record.rubric))), None)


def _tool_call_text(call: ToolCall) -> str:
    return f"{call.name}({call.arguments})"


def _content(record: Record, event: ev.Event) -> str:
    """Return the end of an event's private text: a prompt, a reply, a message or a child's output."""
    match event:
        case ev.CallAdmitted():
            lines = [
                f"{message.role}: {message.text}{''.join(map(_tool_call_text, message.tool_calls))}"
                for message in record.transcript.call(event).messages
            ]
        case ev.CallEnded():
            reply = record.transcript.call(event).reply
            lines = [reply.text, *map(_tool_call_text, reply.tool_calls)]
        case ev.MessageStored() | ev.RequestAnswered() | ev.UserSaid() | ev.CrewReplied():
            lines = [event.text]
        case ev.RequestOpened():
            lines = [event.input["text"]]
        case ev.ActionRejected():
            lines = [json.dumps(event.input, ensure_ascii=False)]
        case ev.ToolStarted():
            lines = [json.dumps(event.arguments, ensure_ascii=False)]
        case ev.ToolEnded():
            lines = [event.error if event.ending == "raised" else json.dumps(event.result, ensure_ascii=False)]
        case ev.ChildExited():
            lines = [event.last_line]
        case ev.OutputSeen():
            lines = [event.data.decode(errors="replace")]
        case _:
            note = _note_on(record, event)
            lines = [note.content] if note else []
    text = "\n".join(filter(None, lines))
    extra = len(text) - MOST_CONTENT_CHARS
    return printable(f"[{count(extra, 'earlier character')} left out]\n{text[extra:]}" if extra > 0 else text)
