"""Reading what `eve eval --json` prints."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.workloads.parity.cases import CaseAssertion, ParityCase

# eve shares stdout with whatever the agent, the evals and a wrapper such as `npm run` print.
_SUMMARY_START = re.compile(r'\{\s*"target"\s*:\s*\{')
_RESULTS = re.compile(r'"results"\s*:\s*\[')
_decode = json.JSONDecoder(parse_constant=lambda _: None).raw_decode


class SummaryWatch:
    """Reads all of a stdout and notes whether eve's JSON began in it, even where the kept copy is cut."""

    def __init__(self) -> None:
        self.began = self.has_results = False
        self._end = ""

    def __call__(self, data: bytes) -> None:
        text = self._end + data.decode("latin-1")
        self.began = self.began or bool(_SUMMARY_START.search(text))
        self.has_results = self.has_results or (self.began and bool(_RESULTS.search(text)))
        self._end = text[-1000:]  # A match may span two pieces.


def read_eve(stdout: str) -> list[ParityCase] | None:
    """Return the cases of every eve run that printed its summary, or None if there is none or one can't be read."""
    try:
        runs = [[_case(result, run) for result in results] for run, results in enumerate(_summaries(stdout), 1)]
    except (ValueError, RecursionError):
        return None  # Leaving out what can't be read could leave out a failure.
    return [case for run in runs for case in run] if runs else None


def _summaries(stdout: str) -> Iterator[list[Any]]:
    """Yield the results of each summary in the output."""
    position = 0
    while start := _SUMMARY_START.search(stdout, position):
        document, position = _decode(stdout, start.start())
        if isinstance(document.get("results"), list):
            yield document["results"]


def _case(value: Any, run: int) -> ParityCase:
    """Read one of eve's results. `run` counts the summaries in the output, from 1."""
    result = as_object(value)
    name, verdict = as_text(result.get("id")), as_text(result.get("verdict"))
    if not (name and verdict and isinstance(result.get("assertions"), list)):
        raise ValueError("not an eve result")
    if "attempt" in result:  # Under --repeat. eve's JUnit names attempts the same way.
        name = f"{name}#{result['attempt']}"
    if run > 1:  # A later run must not hide an earlier one's case.
        name = f"{name} (run {run})"
    assertions = list(map(_assertion, result["assertions"]))
    # A test that throws, times out or skips gives its reason outside the assertions.
    if "error" in result:
        assertions.append(CaseAssertion("error", "gate", False, as_text(result["error"])))
    if "skipReason" in result:
        assertions.append(CaseAssertion("skipped", "gate", True, as_text(result["skipReason"])))
    return ParityCase(name, verdict, assertions, _details(result))


def _assertion(value: Any) -> CaseAssertion:
    assertion = as_object(value)
    if assertion.get("severity") not in ("gate", "soft"):
        raise ValueError("not an eve assertion")
    return CaseAssertion(
        name=as_text(assertion.get("name")),
        severity=assertion["severity"],
        passed=assertion.get("passed") is not False,  # Absent for a score with no threshold, which can't fail.
        reason=as_text(assertion.get("message")),
        score=_finite_number(assertion.get("score")),
        threshold=_finite_number(assertion.get("threshold")),
    )


def _details(result: Json) -> Json:
    """Return the facts about a result that may differ between arms."""
    task = as_object(result.get("result"))
    derived = as_object(task.get("derived"))  # Covers all of the case's sessions.
    usage = as_object(derived.get("usage"))
    tokens = {
        "input_tokens": _finite_number(usage.get("inputTokens")),
        "output_tokens": _finite_number(usage.get("outputTokens")),
    }
    return {
        "session_ids": _texts_under(task.get("sessions") or [task], "sessionId"),
        "tool_calls": _texts_under(derived.get("toolCalls"), "name"),
        "duration_s": _duration(result),
        "tokens": tokens if usage else None,
    }


def _texts_under(items: Any, key: str) -> list[str]:
    return [text for item in as_list(items) if (text := as_text(as_object(item).get(key)))]


def _duration(result: Json) -> float | None:
    try:
        elapsed = datetime.fromisoformat(result["completedAt"]) - datetime.fromisoformat(result["startedAt"])
    except (KeyError, TypeError, ValueError):
        return None
    return elapsed.total_seconds()


def _finite_number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < float("inf") else None
