"""Campaigns."""

from dataclasses import field

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Event, Verdict, event


@event
class CampaignPlanned(Event):
    kind = "campaign_planned"
    trials: int
    min_pass_rate: float | None
    trial_job: str
    settings: Json  # What a resumed campaign must have the same.
    rules: dict[str, str] = field(default_factory=dict)  # The title of each that its trials are judged by.
    contaminated: list[str] = field(default_factory=list)  # What moved in or since its earlier sittings.


@event
class TrialEnded(Event):
    """What a trial's own evidence came to."""

    kind = "trial_ended"
    number: int
    folder: str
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
    notes: list[str] = field(default_factory=list)
    models: list[Json] = field(default_factory=list)  # What each cost.
    rules: dict[str, Verdict] = field(default_factory=dict)
    case: Json | None = None  # In a sweep: its fault's `kind` and `call`, its `outcome`, and `why`.


@event
class SweepPlanned(Event):
    """Once the clean run has passed."""

    kind = "sweep_planned"
    cases: list[Json]  # Each with `call`, `agent` and `kind`.
    again: str  # The command that shows a case again, less its --inject.


@event
class CampaignStopped(Event):
    """No further trial is started."""

    kind = "campaign_stopped"
    reason: str
