"""What any source can say about a resident, and the one rule that turns it into a state. Times are Unix seconds."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from qualify.evidence.events.core import Verdict

State = Literal["dead", "failing", "stalled", "looping", "working", "idle", "unknown"]

VERDICTS: dict[State, Verdict] = {
    "dead": "fail",
    "failing": "fail",
    "stalled": "fail",
    "looping": "fail",
    "working": "ok",
    "idle": "ok",
    "unknown": "unknown",
}
MOST_FAILURES = 5
LOOP_AFTER = 10
# However its latest work went, a resident is failing if this much of it failed in the window, and over a share of it.
FAILING_COUNT = 3
FAILING_SHARE_OF_STEPS = 0.5  # Of model calls and runs of a tool, which an agent can try again.
FAILING_SHARE_OF_WORK = 0.25  # Of turns and requests, each of which is work left undone.
FAILING_IN_A_ROW = 5  # A tool whose latest runs failed this often has broken, however well it did before.


class Question(NamedTuple):
    """What is asked: about which moment, how far back to look, and what counts as a stall or a loop."""

    at: float
    window_s: float
    stall_after_s: float
    loop_after: int = LOOP_AFTER

    def in_window(self, when: float | None) -> bool:
        return when is not None and self.at - self.window_s <= when <= self.at


class Failure(NamedTuple):
    """A model call or a turn that ended in an error."""

    at: float
    what: Literal["call", "turn"]
    error: str


@dataclass
class WorkCount:
    """How one kind of work went within the window."""

    done: int = 0
    failed: int = 0
    error: str = ""  # The latest.
    failed_in_a_row: int = 0  # Since the latest that went well. It is counted only for tools.

    @property
    def total(self) -> int:
        return self.done + self.failed

    def fail_over(self, share: float) -> bool:
        """Whether more than this share failed, and too many to be chance."""
        return self.failed >= FAILING_COUNT and self.failed > share * self.total


class Repeat(NamedTuple):
    """One tool, called again and again in one turn."""

    at: float  # The latest time.
    tool: str  # Empty if the source does not say which.
    times: int
    is_exact: bool  # With the same arguments. Otherwise the source omits them.


@dataclass
class Activity:
    """All that was seen of one resident up to the moment asked about."""

    name: str
    exit_reason: str | None = None
    fault: str = ""  # Why it is failing, however its calls went.
    last_seen: float = 0  # Its latest sign of any kind.
    last_completed_call: float | None = None
    last_finished_turn: float | None = None  # One that ended without an error of its own.
    last_failed_call: Failure | None = None
    last_failed_turn: Failure | None = None
    failures: list[Failure] = field(default_factory=list)  # The latest few.
    oldest_open_turn: float | None = None
    oldest_unanswered_message: float | None = None
    present: bool = False
    doubt: str = ""  # Why it can't be called well, though nothing was seen to be wrong.
    repeats: list[Repeat] = field(default_factory=list)
    # Within the window: calls_completed, calls_failed, input_tokens, output_tokens, requests_served,
    # and turns_by_request, turns_by_peer and turns_by_self.
    counts: Counter[str] = field(default_factory=Counter)
    turns: WorkCount = field(default_factory=WorkCount)
    tools: dict[str, WorkCount] = field(default_factory=dict)  # By name.
    cost_usd: float | None = None

    @property
    def all_tools(self) -> WorkCount:
        """The runs of all its tools together, with the error of the one that failed most."""
        each = self.tools.values()
        commonest = max(each, key=lambda runs: runs.failed, default=WorkCount())
        return WorkCount(sum(runs.done for runs in each), sum(runs.failed for runs in each), commonest.error)

    @property
    def calls(self) -> int:
        return self.counts["calls_completed"] + self.counts["calls_failed"]

    @property
    def failure_rate(self) -> float | None:
        return self.counts["calls_failed"] / self.calls if self.calls else None

    def note_failure(self, failure: Failure) -> None:
        """Remember an error of its own, as opposed to a delegate's. They may come in any order."""
        self.failures = sorted([*self.failures, failure])[-MOST_FAILURES:]
        if failure.what == "call":
            self.last_failed_call = max(self.last_failed_call or failure, failure)
        else:
            self.last_failed_turn = max(self.last_failed_turn or failure, failure)


class Survey(NamedTuple):
    """What one source shows of all its residents."""

    residents: list[Activity]
    notes: list[str]  # What was skipped, and what this source can't show.
    mode: str | None = None


def judge(seen: Activity, question: Question) -> tuple[State, str]:
    """Return a resident's state, and the reason for it.

    The first state that matches is taken. A turn that is still running is not a failure, and silence is not health.
    """
    if seen.exit_reason is not None:
        return "dead", f"it {seen.exit_reason}"
    if why := seen.fault or _latest_failed(seen, question) or _too_much_failed(seen, question):
        return "failing", why
    owed = {"a turn": seen.oldest_open_turn, "a message to it": seen.oldest_unanswered_message}
    for what, since in owed.items():
        if since is not None and question.at - since > question.stall_after_s:
            return "stalled", f"{what} has been open for {duration_text(question.at - since)}"
    loops = [each for each in seen.repeats if each.times >= question.loop_after and question.in_window(each.at)]
    if loop := max(loops, key=lambda each: (each.is_exact, each.times), default=None):
        if loop.is_exact:
            return "looping", f"it called {loop.tool} with the same arguments {loop.times} times in one turn"
        called = f"it called {loop.tool or 'tools'} {loop.times} times without finishing"
        return "unknown", f"possibly looping: {called}, and the arguments are not recorded"
    if seen.doubt:
        return "unknown", seen.doubt
    if seen.last_completed_call is not None and question.in_window(seen.last_completed_call):
        return "working", f"a call of its completed {duration_text(question.at - seen.last_completed_call)} ago"
    if any(since is not None for since in owed.values()):
        return "unknown", "it has work in hand, and no call has completed yet"
    if seen.present:
        return "idle", "it is present, and nothing is owed"
    window = duration_text(question.window_s)
    return "unknown", f"no call of its completed in the last {window}, and it is not seen to be present"


def _latest_failed(seen: Activity, question: Question) -> str:
    """Say why it is failing, if no good call has followed a failed call, or no finished turn a failed turn.

    Time alone mends nothing, so a resident that is still there stays failing after the window has passed.
    """
    for failure, recovered in (
        (seen.last_failed_call, seen.last_completed_call),
        (seen.last_failed_turn, seen.last_finished_turn),
    ):
        if failure and failure.at >= (recovered or 0) and (seen.present or question.in_window(failure.at)):
            return f"its latest {failure.what} ended in an error: {failure.error}"
    return ""


def _too_much_failed(seen: Activity, question: Question) -> str:
    """Say why it is failing, if too many of its calls, turns or tool runs in the window failed."""
    call_error = seen.last_failed_call.error if seen.last_failed_call else ""
    turn_error = seen.last_failed_turn.error if seen.last_failed_turn else ""
    calls = WorkCount(seen.counts["calls_completed"], seen.counts["calls_failed"], call_error)
    kinds = [
        ("calls", calls, FAILING_SHARE_OF_STEPS),
        ("turns", replace(seen.turns, error=turn_error), FAILING_SHARE_OF_WORK),
        # Each tool by itself, since lookups that work must not hide a refund that never does.
        *((f"runs of {name or 'a tool'}", runs, FAILING_SHARE_OF_STEPS) for name, runs in sorted(seen.tools.items())),
        ("tool runs", seen.all_tools, FAILING_SHARE_OF_STEPS),
    ]
    for what, results, share in kinds:
        if results.fail_over(share):
            window = duration_text(question.window_s)
            return f"{results.failed} of its {results.total} {what} in the last {window} failed: {results.error}"
    for name, runs in sorted(seen.tools.items()):
        if runs.failed_in_a_row >= FAILING_IN_A_ROW:
            return f"its latest {FAILING_IN_A_ROW} runs of {name or 'a tool'} failed: {runs.error}"
    return ""


def duration_text(seconds: float) -> str:
    """Put a length of time into words, such as "3 min"."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
