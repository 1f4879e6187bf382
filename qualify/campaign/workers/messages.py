"""All that passes between a campaign and a worker: an order in the task, and then renewals of its lease."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qualify.base.jsonio import Json
from qualify.campaign.running import CaseJobsPlanner, Trial, TrialOutcome
from qualify.evidence import events as ev
from qualify.run.options import Options

SILENCE_S = 15  # After this long without a word, each side gives the other up.


@dataclass(frozen=True)
class LeaseOrder:
    """The task that a worker is given: which trials to run, and how to plan them.

    It has no money in it, so running it twice spends nothing twice.
    """

    lease: int
    run_id: str
    replan: CaseJobsPlanner
    options: Options
    trials: list[Trial]
    at_once: int  # The most, however fast the upstream is.
    renew_every_s: float
    home: Path | None  # The campaign's directory, for a worker that shares it.
    expected: Json  # What a worker on another machine was seen to have.


@dataclass
class Renewal:
    """A worker's message to the campaign: its news, and the money that it wants. The first one claims the lease."""

    lease: int
    claim: str  # Drawn by each run of the task. The lease belongs to the first that is heard.
    keeps_nanousd: int = 0  # Its limit from now on. The rest is given back.
    spent_nanousd: int = 0
    wants_nanousd: int = 0  # For a call that is waiting.
    running: int = 0  # Trials.
    replies: list[tuple[int, float | None]] = field(default_factory=list)  # Each status, and the wait it asked for.
    halted: str | None = None  # Why the worker has stopped all spending.
    broken: list[ev.TrialEnded] = field(default_factory=list)  # Trials that met a violation, as far as they have got.
    ended: list[tuple[TrialOutcome, dict[str, bytes]]] = field(default_factory=list)  # Each with its folder's files.
    is_last: bool = False  # It gives the lease back.
    moved: list[str] = field(default_factory=list)  # Programs that changed on the worker during the lease.


@dataclass(frozen=True)
class LeaseTerms:
    """The campaign's answer to a renewal: what the worker may spend, and how fast it may go."""

    limit_nanousd: int  # On disk by the time the worker hears of it.
    campaign_spent_nanousd: int
    is_tight: bool  # Another worker is waiting for money, so keep none spare.
    at_once: int  # At zero, start no more trials.
    is_slowed: bool  # By a rate limit, so `at_once` holds for calls too.
    paused_s: float  # How much longer a rate limit holds every call.
    halted: str | None  # Why the campaign has stopped all spending.
    signal: int | None  # For the trials that are running.


@dataclass(frozen=True)
class LeaseResult:
    """A task's result. No money or verdict rests on it."""

    problem: str = ""  # Why it gave the lease up.
    traceback: str = ""  # If that is a bug in qualify.


# Sends a renewal to the campaign. The answer is None if the lease is another claim's, or has ended.
Renew = Callable[[Renewal], Coroutine[Any, Any, LeaseTerms | None]]
