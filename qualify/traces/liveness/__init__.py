"""Answers whether each resident is alive, with the evidence, from a run, a served world or traces."""

import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, inert, timestamp
from qualify.checks import worst
from qualify.traces.liveness.model import LOOP_AFTER, VERDICTS, Activity, Question, Survey, duration_text, judge
from qualify.traces.liveness.runs import RunSource

_UNITS_S = {"ms": 0.001, "": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_question(at: str | None, window: str, stall_after: str, loop_after: int = LOOP_AFTER) -> Question:
    """Turn the text of the flags into a `Question`. Without `at` it is about now. Raises UsageError."""
    if loop_after < 2:
        raise UsageError(f"--loop-after must be 2 or more; got {loop_after}")
    moment = _parse_moment(at) if at else time.time()
    return Question(
        moment, _parse_duration("--window", window), _parse_duration("--stall-after", stall_after), loop_after
    )


def _parse_duration(flag: str, text: str) -> float:
    """Return the seconds in a time such as `1h30m`."""
    parts = re.findall(r"(\d*\.?\d+)(ms|[smhd]?)", text)
    seconds = sum(float(number) * _UNITS_S[unit] for number, unit in parts)
    if "".join(map("".join, parts)) != text or not 0 < seconds < math.inf:
        raise UsageError(f"{flag} must be a time above zero, such as 90s, 15m or 1h30m; got {text!r}")
    return seconds


def _parse_moment(text: str) -> float:
    """Return the Unix time of an ISO date, or of a number of seconds that has nine digits or more."""
    try:
        seconds = float(text) if re.fullmatch(r"\d{9,}(\.\d*)?", text) else datetime.fromisoformat(text).timestamp()
        timestamp(seconds)  # Raises if the moment can't be printed.
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"--at must be a time such as 2026-12-25T11:00:00Z, or Unix seconds; got {text!r}") from None
    return seconds


def describe(survey: Survey, question: Question, expect: Sequence[str] = ()) -> Json:
    """Judge every resident of a survey, and return the answer as JSON. Expected ones that are absent are unknown."""
    absent = [name for name in dict.fromkeys(expect) if name not in {seen.name for seen in survey.residents}]
    everyone = [*survey.residents, *(Activity(name, doubt="it was expected, but left no trace") for name in absent)]
    residents = [_describe_resident(seen, question) for seen in everyone]
    verdict = worst(resident["verdict"] for resident in residents)
    first = next((resident for resident in residents if resident["verdict"] == verdict), None)
    if first is None:
        cause = "no resident was found"
    elif verdict == "ok":
        cause = f"{count(len(residents), 'resident')} working or idle"
    else:
        cause = f"{first['name']} is {first['state']}: {first['reason']}"
    result: Json = inert(
        {
            "schema": "qualify.liveness.v1",
            "verdict": verdict,
            "cause": cause,
            "mode": survey.mode,
            "at": timestamp(question.at),
            "window_s": question.window_s,
            "stall_after_s": question.stall_after_s,
            "loop_after": question.loop_after,
            "residents": residents,
            "notes": survey.notes,
        }
    )
    return result


def _too_old(survey: Survey, question: Question) -> str:
    """Say which moment to ask about, if all that a stored source holds is from before the window."""
    last = max((seen.last_seen for seen in survey.residents), default=0)
    if not 0 < last < question.at - question.window_s:
        return ""
    moment = timestamp(math.ceil(last))
    age = duration_text(question.at - last)
    return f"the last activity in this source was {age} ago: ask about then with --at {moment}"


def _describe_resident(seen: Activity, question: Question) -> Json:
    """Return one resident's entry in the answer: its state, and the figures behind it."""

    def when(at: float | None) -> Json | None:
        return None if at is None else {"at": timestamp(at), "age_s": round(question.at - at, 3)}

    state, reason = judge(seen, question)
    served = seen.counts["requests_served"]
    return {
        "name": seen.name,
        "state": state,
        "verdict": VERDICTS[state],
        "reason": reason,
        "last_completed_call": when(seen.last_completed_call),
        "last_finished_turn": when(seen.last_finished_turn),
        "oldest_open_turn": when(seen.oldest_open_turn),
        "oldest_unanswered_message": when(seen.oldest_unanswered_message),
        "autonomy": {f"turns_by_{by}": seen.counts[f"turns_by_{by}"] for by in ("request", "peer", "self")},
        "productivity": {
            "calls_completed": seen.counts["calls_completed"],
            "calls_failed": seen.counts["calls_failed"],
            "failure_rate": seen.failure_rate,
            "turns_finished": seen.turns.done,
            "turns_failed": seen.turns.failed,
            "tool_runs_succeeded": seen.all_tools.done,
            "tool_runs_failed": seen.all_tools.failed,
            "input_tokens": seen.counts["input_tokens"],
            "output_tokens": seen.counts["output_tokens"],
            "requests_served": served,
            "cost_usd": seen.cost_usd,
            "cost_per_request_usd": seen.cost_usd / served if served and seen.cost_usd is not None else None,
        },
        "recent_failures": [
            {**(when(failure.at) or {}), "what": failure.what, "error": failure.error}
            for failure in seen.failures
            if question.in_window(failure.at)
        ],
    }


@dataclass(kw_only=True)
class Liveness:
    """Asks one source how its residents are doing. It can be asked again and again."""

    directory: Path | None = None
    url: str | None = None
    otlp: Path | Sequence[Path] | None = None
    at: str | None = None
    window: str = "15m"
    stall_after: str = "2m"
    loop_after: int = LOOP_AFTER
    expect: Sequence[str] = ()
    ping: bool = False

    def __post_init__(self) -> None:
        if sum(source is not None for source in (self.directory, self.url, self.otlp)) != 1:
            raise UsageError("give one source: a run's directory, --url, --otlp or --listen")
        if self.ping and (self.url is None or self.at):
            raise UsageError("--ping asks a served world now, so it needs --url and takes no --at")

    @cached_property
    def _run_source(self) -> RunSource:
        assert self.directory
        return RunSource(self.directory, _parse_duration("--window", self.window))

    def ask(self) -> Json:
        """Return the answer as JSON, as of `at` or else as of now."""
        question = parse_question(self.at, self.window, self.stall_after, self.loop_after)
        if self.url is not None:
            return self._ask_world(self.url, question)
        if self.otlp is None:
            survey = self._run_source.survey(question)
        else:
            from qualify.traces.liveness.traces import survey_traces

            survey = survey_traces(self.otlp, question)
        result = describe(survey, question, self.expect)
        if result["verdict"] == "unknown" and (hint := _too_old(survey, question)):
            result["cause"] += f"; {hint}"
        return result

    def _ask_world(self, url: str, question: Question) -> Json:
        """Get the answer from a server, after a ping if one was asked for. A worse ping decides the verdict."""
        from qualify.traces.liveness.served import ServedWorld, Unreachable

        key = os.environ.get("QUALIFY_OPERATOR_KEY", "").strip()
        world = ServedWorld(url, key, os.environ.get("QUALIFY_MONITOR_KEY", "").strip())
        ping = world.ping(question.stall_after_s + 1) if self.ping else None
        try:
            result = world.liveness(self.at, self.window, self.stall_after, self.loop_after, self.expect)
        except Unreachable as error:
            result = describe(Survey([], []), question, self.expect) | {"cause": str(error)}
        if ping:
            verdict = worst([result["verdict"], ping["verdict"]])
            result["ping"] = ping
            if verdict != result["verdict"]:
                result |= {"verdict": verdict, "cause": ping["cause"]}
        return result
