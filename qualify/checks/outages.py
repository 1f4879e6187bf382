"""What the upstream did wrong, and how much of the time it took."""

import sys
from collections.abc import Callable
from operator import attrgetter

from qualify.base.errors import CONNECTION_LOST, REDIRECT, TOO_LARGE, UNREACHABLE
from qualify.base.text import one_line
from qualify.evidence import Attempt, Evidence
from qualify.evidence import events as ev

_HINTS_BY_STATUS = {
    400: "The upstream refused the request's form: see --cap-field, --extra-body and the world's [sampling].",
    401: "Check the key, and that --api-key-env names the right variable.",
    402: "Check the account's credit, or the budget that this run shares.",
    403: "Check that the key may use this model.",
    404: "Check --base-url (on OpenAI's wire it usually ends in /v1), --api and --model.",
    429: "Check the account's quota and rate limits, then run again.",
}


def unrecovered(
    record: Evidence, horizon: int, who: Callable[[ev.CallEvent], str] = attrgetter("caller")
) -> list[Attempt]:
    """Return the attempts up to the event `horizon` that did not complete, the latest first.

    One is left out if its caller was served after it, since the outage was then over. In a world, where a resident has
    several turns open, it must have been served in the same turn.
    """
    served_from: dict[tuple[str, str | None], int] = {}
    lost = []
    for attempt in reversed(record.attempts):
        call = attempt.admitted
        if call.seq > horizon or (attempt.fault and not attempt.completed):
            continue
        if attempt.completed:
            served_from.setdefault((who(call), call.turn), call.seq)
            served_from.setdefault((who(call), call.request_digest), sys.maxsize)  # A retry may overlap it.
        elif max(served_from.get((who(call), need), 0) for need in (call.turn, call.request_digest)) < attempt.last.seq:
            lost.append(attempt)
    return lost


def describe_failure(end: ev.CallEnded) -> str:
    """Say in one line why a call failed."""
    error = one_line(end.error or "no reason given", 200)
    if end.code in (UNREACHABLE, CONNECTION_LOST, REDIRECT, TOO_LARGE):
        return error
    return f"the upstream failed ({error})" + (f" [{one_line(end.code, 40)}]" if end.code else "")


def outage_hint(end: ev.CallEnded) -> str:
    """Return what the user can try about a failed call."""
    if end.code in (UNREACHABLE, REDIRECT):
        return "Check --base-url, and that the server is up."
    return _HINTS_BY_STATUS.get(
        end.status or 0, "This says nothing about the agents. Run again when the upstream is well."
    )


def upstream_share(record: Evidence, from_t: float, until_t: float) -> float:
    """Return the share of the time between two moments in which a call was open or waiting to be retried."""
    spans = [(refusal.t - refusal.waited_s, min(refusal.t, until_t)) for refusal in record.all(ev.CallRefused)]
    failed_at: dict[str, float] = {}
    for attempt in (each for each in record.attempts if not each.fault):
        call, end = attempt.admitted, attempt.ended
        digest = call.request_digest
        waiting_from_t = min(failed_at.pop(digest, until_t), call.t - call.waited_s)
        spans.append((waiting_from_t, min(end.t, until_t) if end else until_t))
        if end and end.outcome == "failed":
            failed_at[digest] = end.t
    busy_s, reached_t = 0.0, 0.0
    for start_t, end_t in sorted(spans):
        busy_s += max(0, end_t - max(start_t, reached_t))
        reached_t = max(reached_t, end_t)
    return busy_s / max(until_t - from_t, 1e-9)
