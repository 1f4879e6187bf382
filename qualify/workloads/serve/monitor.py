"""What a served world knows of its own health, and tells whoever asks."""

import math

import anyio
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from qualify.base import echo
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_text
from qualify.base.text import one_line
from qualify.base.web import json_response, read_json
from qualify.evidence import events as ev
from qualify.gateway.budget import NANO
from qualify.run.lifecycle import Run
from qualify.traces.liveness import describe
from qualify.traces.liveness.monitoring import Gauge, asked_question
from qualify.traces.liveness.runs import RunTracker, survey_run
from qualify.workloads.hosted.hosting import HostedWorld
from qualify.world.spec import World

TRACKED_S = 3600  # A longer window is answered from the disk.
LONGEST_ROLL_CALL_S = 60
_PRESENCE_INTERVAL_S = 5  # An idle resident's sign of life is recorded no more often than this.


class WorldMonitor:
    """Hosts a world and follows its events, to answer questions about its liveness."""

    def __init__(self, run: Run, spec: World) -> None:
        self._run = run
        self._tracker = RunTracker(keep_s=TRACKED_S)
        self._tracker.feed(run.started)
        assert self._tracker.limits
        self._limits = self._tracker.limits
        self._last_seen_s: dict[str, float] = {}
        self._announced_limits: set[str] = set()
        run.journal.listeners.append(self._feed)
        self.hosted = HostedWorld(run, spec)  # Only now, so that its first event is seen.
        self.hosted.server.on_poll = self._note_presence
        self.hosted.server.why_unanswered = self._why_unanswered

    def _feed(self, event: ev.Event) -> None:
        """Track an event, and announce a resident's death or a used-up limit at once."""
        self._tracker.feed(event)
        if isinstance(event, ev.ResidentExited):  # The log has the event itself.
            self._announce(f"{event.actor} is dead: it {event.reason}")
        elif (limit := self._limits.used_up) and limit not in self._announced_limits:
            self._announced_limits.add(limit)
            self._announce(limit)
            if self._run.log:
                self._run.log.warn("limit_used_up", seq=event.seq, reason=limit)

    def _announce(self, news: str) -> None:
        echo.echo(2, f"qualify: {one_line(self._run.setup.redactor.text(news))}\n".encode())

    def _note_presence(self, name: str) -> None:
        """Record that a resident asked for a turn, which is its only sign of life while it has no work."""
        if self._run.elapsed_s() - self._last_seen_s.get(name, -math.inf) > _PRESENCE_INTERVAL_S:
            self._last_seen_s[name] = self._run.elapsed_s()
            self._run.journal.append(ev.ResidentSeen(name=name))

    def _why_unanswered(self, trace_id: str) -> str:
        """Say, for its client, why a request got no answer."""
        request = self._tracker.requests.by_trace.get(trace_id)
        if self._limits.used_up or request is None:
            return self._limits.used_up
        mishap = request.dropped_by
        return f"{mishap.resident} dropped it, because {mishap.cause_for_client or mishap.cause}"

    def now(self, asked: QueryParams) -> Json:
        """Answer a liveness question about the present, from memory."""
        question = asked_question(asked)
        if "at" in asked or question.window_s > TRACKED_S:
            raise HttpError(400, "bad_question", "this route takes no at, and a window of at most 1h")
        question = question._replace(at=self._run.started.started_at + self._run.elapsed_s())  # The events' own clock.
        return describe(self._tracker.survey(question, is_going=True), question, asked.getlist("expect"))

    async def liveness(self, actor: str, request: Request) -> Response:
        """Serve `GET /v1/liveness`: from memory, or from the disk for a past moment or a long window."""
        asked = request.query_params
        question = asked_question(asked)
        if "at" not in asked and question.window_s <= TRACKED_S:
            return json_response(self.now(asked))
        self._run.journal.flush()
        survey = await anyio.to_thread.run_sync(survey_run, self._run.directory.path, question)
        return json_response(describe(survey, question, asked.getlist("expect")))

    async def roll_call(self, actor: str, request: Request) -> Response:
        """Serve `POST /v1/roll-call`: who had a turn on a request, and which others give no sign of life."""
        body = await read_json(request)
        wait_s = body.get("wait_s", 5)
        if type(wait_s) not in (int, float) or not 0 <= wait_s <= LONGEST_ROLL_CALL_S:
            raise HttpError(400, "bad_wait", f"wait_s must be a number from 0 to {LONGEST_ROLL_CALL_S}", "wait_s")
        traced = self._tracker.requests.by_trace.get(as_text(body.get("trace_id")))
        hands = set(traced.hands) if traced else set()
        others = [name for name in self.hosted.spec.residents if name not in hands]
        silent = await self.hosted.server.roll_call(others, wait_s)
        return json_response({"reached": sorted(hands), "not_reached": others, "silent": sorted(silent)})

    def gauges(self) -> list[Gauge]:
        """Return the budget and the limits, for `/metrics`."""
        limits = self._limits
        attempts = limits.attempts_left
        return [
            Gauge("budget_usd", "The budget.", limits.limit_nanousd / NANO),
            Gauge("budget_remaining_usd", "What is not yet spent.", limits.nanousd_left / NANO),
            Gauge("attempts_remaining", "Infinite without a cap.", math.inf if attempts is None else attempts),
            Gauge("limit_used_up", "1 once a limit stops calls.", bool(limits.used_up)),
        ]
