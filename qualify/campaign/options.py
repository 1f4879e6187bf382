"""The flags for running something many times."""

from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class CampaignFlags:
    """How many trials to run, where, and what share must pass."""

    trials: int | None = flag(None, "Run it N times under the one budget.", "N", int)
    concurrency: int | None = flag(
        None, "How many trials run at a time, in all. Default: 10 for each worker.", "N", int, affects_result=False
    )
    workers: int | None = flag(
        None, "Spread the trials over N processes. Default: one a core, if faster.", "N", int, affects_result=False
    )
    scheduler: str | None = flag(
        None, "Spread the trials over this Dask scheduler's workers.", "ADDRESS", affects_result=False
    )
    min_pass_rate: float | None = flag(
        None, "Pass if the lower bound clears this. Default: all must pass.", "RATE", float
    )
    resume: bool = flag(False, "Continue the campaign in --directory.", affects_result=False)


@dataclass(frozen=True, kw_only=True)
class CampaignOptions(CampaignFlags):
    """The flags, with what the caller knows beside them."""

    keep_budget: bool = False  # The user gave no budget, so a resumed campaign keeps its own.
    may_fork: bool = False  # Without `workers`. Only qualify's own command may, since a library's host has its threads.

    @property
    def is_wanted(self) -> bool:
        """Whether any flag asks for a campaign and not for one run."""
        given = (self.trials, self.min_pass_rate, self.workers, self.scheduler)
        return self.resume or any(value is not None for value in given)
