"""The events in a campaign's own log."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, Verdict, event


@event
class CampaignPlanned(Event):
    """A sitting of a campaign fixed how many trials it runs, and with which settings."""

    kind = "campaign_planned"
    content = ("facts",)
    trials: int
    min_pass_rate: float | None
    trial_job: str
    settings: Json  # What a resumed campaign must have the same.
    rules: dict[str, str] = field(default_factory=dict)  # The title of each that its trials are judged by.
    contaminated: list[str] = field(default_factory=list)  # What moved in or since its earlier sittings.
    facts: dict[str, str] = field(default_factory=dict)  # Values that its reports must not show.

    @property
    def campaign_settings(self) -> dict[str, str]:
        """The settings of its trials, with their number and the bar that they must clear."""
        return self.settings | {"--trials": str(self.trials), "--min-pass-rate": str(self.min_pass_rate)}


@event
class TrialEnded(Event):
    """A trial ended. This sums up its own evidence."""

    kind = "trial_ended"
    number: int
    folder: str  # Empty if its evidence was lost with a worker.
    verdict: Verdict
    cause: str
    static_failures: dict[str, str]
    attempts: int
    completed_calls: int
    committed_nanousd: int
    duration_s: float
    out_of_budget: bool
    rehearsed: bool
    crashed: bool
    digest: str
    unseen_ends: int = 0
    forfeited_nanousd: int = 0  # The part of `committed_nanousd` that is the rest of a lost worker's lease.
    notes: list[str] = field(default_factory=list)
    models: list[Json] = field(default_factory=list)  # What each cost.
    rules: dict[str, Verdict] = field(default_factory=dict)
    case_id: str = ""
    outcome: str | None = None  # What came of its faults, if it was given any and its evidence is at hand.
    why: str = ""  # The reason for that outcome.
    reasons: dict[str, str] = field(default_factory=dict)  # Why each rule is not ok. Any other cause is under "".
    tested: dict[str, list[str]] = field(default_factory=dict)  # By check, the things that it put to the test.
    untested: dict[str, list[str]] = field(default_factory=dict)  # Those of each check that is unknown only for them.
    is_ok_if_tested: bool = False  # Nothing else keeps it from passing.
    is_warm: bool = False
    cold_start_s: float = 0  # Until its Python crew first called a model, unless --warm was given.
    is_spoilt: bool = False  # It is unknown because of an outage, a limit or an interruption.


@event
class Leased(Event):
    """A worker was given trials to run and money to commit. Of the events of one lease, the last holds."""

    kind = "leased"
    lease: int
    worker: str
    nanousd: int
    trials: list[tuple[int, str]]  # Each number with its case's id. Only in the lease's first event.
    is_remote: bool  # If not, its trials write their evidence in the campaign's directory, and die with its process.


@event
class LeaseClosed(Event):
    """A worker gave its lease back, after each trial that it began had ended.

    The other trials, and the rest of its money, are the campaign's again.
    """

    kind = "lease_closed"
    lease: int
    moved: list[str] = field(default_factory=list)  # The command's files that changed on its worker.


@event
class TrialBroke(Event):
    """A worker saw the upstream break the deal, and said so at once, since the trial's end might never be heard of."""

    kind = "trial_broke"
    number: int
    static_failures: dict[str, str]
    committed_nanousd: int


@event
class CampaignStopped(Event):
    """The campaign stopped starting trials."""

    kind = "campaign_stopped"
    reason: str
