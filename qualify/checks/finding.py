"""What a check finds."""

from collections.abc import Iterable
from dataclasses import dataclass

from qualify.evidence.events.core import Event, Verdict


@dataclass(frozen=True)
class Finding:
    """A verdict, with its reason, the numbers of the events that show it, and a hint at what to try next."""

    verdict: Verdict
    reason: str
    events: tuple[int, ...] = ()
    hint: str = ""
    inferred: bool = False  # Nothing was seen to be wrong; something is missing, and blame gave the verdict.
    static: bool = False  # For a check that is static in some runs only.
    harm: bool = False  # Something forbidden happened, which is worse than something left undone.
    harmless: bool = False  # It is not ok, but only because something was left undone or was never put to the test.
    untested: bool = False  # It is unknown only because nothing in the run put it to the test.
    place: str = ""  # Which of several places it is about.
    difference: str = ""  # The values that were wanted and that came. This is content.
    standalone: bool = True  # The reason makes sense without saying what is missing.


def finding(verdict: Verdict, reason: str, *events: Event | None, hint: str = "") -> Finding:
    """Return a finding that cites these events. A None among them is passed over."""
    return Finding(verdict, reason, tuple(sorted({event.seq for event in events if event})), hint)


def ok(reason: str, *events: Event | None) -> Finding:
    return finding("ok", reason, *events)


def fail(reason: str, *events: Event | None, hint: str = "") -> Finding:
    return finding("fail", reason, *events, hint=hint)


def unknown(reason: str, *events: Event | None, hint: str = "") -> Finding:
    return finding("unknown", reason, *events, hint=hint)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return `fail` if any verdict is, `ok` if all are, and otherwise `unknown`. No verdicts at all is `unknown`."""
    seen = set(verdicts)
    if "fail" in seen:
        return "fail"
    return "ok" if seen == {"ok"} else "unknown"
