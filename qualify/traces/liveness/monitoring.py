"""`/metrics` and `/healthz`, for anything that can give a liveness answer."""

import hmac
import os
import socket
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from qualify.base.errors import HttpError, UsageError
from qualify.base.jsonio import Json
from qualify.base.web import json_response, listen
from qualify.traces.liveness import parse_question
from qualify.traces.liveness.model import LOOP_AFTER, VERDICTS, Question

if TYPE_CHECKING:
    from prometheus_client import Metric

MONITOR_VARIABLE = "QUALIFY_MONITOR_KEY"
SHORTEST_KEY = 16

Route = Callable[[Request], Awaitable[Response]]


class Gauge(NamedTuple):
    """One more number for `/metrics`."""

    name: str  # One that ends in _total only ever rises.
    help: str
    value: float


def given_monitor_key() -> str:
    """Return the monitor key from the environment, or nothing. Raises UsageError if it is not fit for use."""
    key = os.environ.get(MONITOR_VARIABLE, "").strip()
    if key and (len(key) < SHORTEST_KEY or not key.isascii()):
        raise UsageError(f"{MONITOR_VARIABLE} must have {SHORTEST_KEY} ASCII characters or more")
    return key


def listen_on(host: str, port: int) -> socket.socket:
    """Open a listening socket. Raises UsageError if that fails."""
    try:
        return listen(host, port)
    except (OSError, OverflowError, TypeError) as error:
        raise UsageError(f"can't listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None


def require_key(request: Request, keys: Sequence[str]) -> None:
    """Raise a 401 unless the request has one of these keys. With no keys, anyone may ask."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_known = any(hmac.compare_digest(given.strip().encode(), key.encode()) for key in keys)
    if keys and not (is_known and scheme.lower() == "bearer"):
        raise HttpError(401, "invalid_api_key", f"send {MONITOR_VARIABLE} as 'Authorization: Bearer KEY'")


def asked_question(
    asked: QueryParams, window: str = "15m", stall_after: str = "2m", loop_after: int = LOOP_AFTER
) -> Question:
    """Return the question in a request's query, with these defaults. Raises a 400 if it is malformed."""
    try:
        loop_after = int(asked.get("loop_after", loop_after))
        return parse_question(
            asked.get("at"), asked.get("window", window), asked.get("stall_after", stall_after), loop_after
        )
    except ValueError:
        raise HttpError(400, "bad_question", "loop_after must be a whole number") from None
    except UsageError as error:
        raise HttpError(400, "bad_question", str(error)) from None


def monitoring_routes(
    answer: Callable[[QueryParams], Json], keys: Sequence[str], gauges: Callable[[], list[Gauge]]
) -> dict[str, Route]:
    """Return the handlers of `/metrics` and `/healthz`, by method and path.

    Neither gives a reason, since that may quote an upstream or a resident.
    """

    async def metrics(request: Request) -> Response:
        from prometheus_client import generate_latest

        require_key(request, keys)
        text = generate_latest(_Metrics(answer(request.query_params), gauges()))
        return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")

    async def health(request: Request) -> Response:
        require_key(request, keys)
        result = answer(request.query_params)
        body = {"verdict": result["verdict"], "states": {each["name"]: each["state"] for each in result["residents"]}}
        return json_response(body, 200 if result["verdict"] == "ok" else 503)

    return {"GET /metrics": metrics, "GET /healthz": health, "HEAD /healthz": health}


class _Metrics(NamedTuple):
    """A liveness answer as a Prometheus collector."""

    result: Json
    gauges: list[Gauge]

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily
        from prometheus_client.core import GaugeMetricFamily as GaugeFamily

        verdicts = GaugeFamily("qualify_verdict", "1 for the current verdict.", labels=["verdict"])
        for verdict in ("ok", "fail", "unknown"):
            verdicts.add_metric([verdict], verdict == self.result["verdict"])
        states = GaugeFamily("qualify_resident_state", "1 for the current state.", labels=["resident", "state"])
        calls = GaugeFamily("qualify_resident_calls_completed", "Within the window.", labels=["resident"])
        failed = GaugeFamily("qualify_resident_calls_failed", "Within the window.", labels=["resident"])
        turns = GaugeFamily("qualify_resident_turns_failed", "Within the window.", labels=["resident"])
        tools = GaugeFamily("qualify_resident_tool_runs_failed", "Within the window.", labels=["resident"])
        costs = GaugeFamily("qualify_resident_cost_usd", "Within the window, where it is known.", labels=["resident"])
        for resident in self.result["residents"]:
            name, done = resident["name"], resident["productivity"]
            for state in VERDICTS:
                states.add_metric([name, state], state == resident["state"])
            calls.add_metric([name], done["calls_completed"])
            failed.add_metric([name], done["calls_failed"])
            turns.add_metric([name], done["turns_failed"])
            tools.add_metric([name], done["tool_runs_failed"])
            if done["cost_usd"] is not None:
                costs.add_metric([name], done["cost_usd"])
        yield from (verdicts, states, calls, failed, turns, tools, costs)
        for gauge in [Gauge("residents", "How many are known.", len(self.result["residents"])), *self.gauges]:
            kind = CounterMetricFamily if gauge.name.endswith("_total") else GaugeFamily
            yield kind(f"qualify_{gauge.name}", gauge.help, gauge.value)
