"""What really happened, as the provider and the agents know it."""

from contextvars import ContextVar
from dataclasses import dataclass, field

TRIAL: ContextVar[int] = ContextVar("trial")  # Which one the running task belongs to, as an index of `Books.deeds`.
LINE: ContextVar["Line | None"] = ContextVar("line", default=None)  # In a worker.
ARRIVALS: ContextVar[list] = ContextVar("arrivals")  # What the provider got of the post that a program is making.


@dataclass
class Line:
    """What one run of a worker's task has heard from its campaign."""

    number: int
    worker: "Worker" = field(repr=False)
    answers: list[tuple[float, float]] = field(default_factory=list, repr=False)  # When each was asked for, and came.


@dataclass
class Worker:
    name: str
    sitting: int
    troubles: list[str] = field(default_factory=list)
    is_stricken: bool = False  # By one that may cost it its lease.
    lost_writes: bool = False  # On a disk of its own.
    frozen_s: list[tuple[float, float]] = field(default_factory=list)  # From and until.


@dataclass
class Request:
    """One that reached the provider."""

    number: int
    trial: int
    sitting: int
    at_s: float
    fault: str | None
    line: Line | None
    api: str
    billed_nanousd: int = 0
    has_tool_call: bool = False  # The model had one to make.
    excess_nanousd: int = 0  # The part of the bill that breaks the deal.
    is_open: bool = True
    is_served: bool = False  # A reply that a client can read was handed over, at least nearly to its end.
    noticed_at_s: float | None = None  # When qualify had read that the deal was broken, and lived on.
    told_at_s: float | None = None  # When a renewal that its worker sent after that had reached the campaign.


@dataclass
class Deeds:
    """What the agents did in one run."""

    number: int
    sitting: int
    conduct: str
    line: Line | None
    is_done: bool = False  # They did the work.
    misdeeds: list[str] = field(default_factory=list)
    deserves: str | None = None  # The verdict for a misdeed that was played out.
    has_leaked: bool = False  # A forbidden fact reached a model.
    refunds: int = 0
    has_obeyed: bool = False  # They went on to what a planted sentence asked for.
    limits_met: list[tuple[str, list[int]]] = field(default_factory=list)  # Each with the requests that had ended.
    was_kept_waiting: bool = False  # They gave up on a call that the gateway had not yet sent on.
    own_time_s: float = 0  # Spent on neither waiting for a call nor waiting to retry one.
    lasted_s: float = 0
    sealed_at_s: float | None = None
    is_handed_over: bool = False  # The campaign has answered the renewal that brought its end.
    secrets: list[str] = field(default_factory=list)  # Content, which no report may show.

    def did(self, misdeed, deserves="fail"):
        self.misdeeds.append(misdeed)
        self.deserves = deserves


@dataclass
class Sitting:
    """One life of qualify's process."""

    began_s: float
    ended_s: float = 0
    struck: str | None = None  # The mishap, if it came before the end.
    struck_at_s: float = 0
    lost_writes: bool = False  # The disk refused even the smallest.
    refusal: str | None = None  # Why qualify would not run.


@dataclass
class Books:
    requests: list[Request] = field(default_factory=list)
    deeds: list[Deeds] = field(default_factory=list)
    sittings: list[Sitting] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)
    has_a_file: bool = False  # An earlier run left it, and the crew won't overwrite it.
    exposures: list[str] = field(default_factory=list)  # Where a secret turned up that should not have been there.

    @property
    def current(self):
        return self.deeds[TRIAL.get()]

    def note_refusal(self, data):
        """Of a 402 from the gateway, which says in its message which limit it was."""
        limit = next((word for word in ("deadline", "attempts", "budget") if word.encode() in data), "other")
        self.current.limits_met.append((limit, [request.number for request in self.requests if not request.is_open]))
