"""How a campaign is judged."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from qualify.campaign.checks import (
    enough_trials_passed,
    no_trial_left_anything,
    no_trial_met_another_model,
    the_one_budget_held,
)
from qualify.campaign.summary import TrialsPart
from qualify.checks import Check, GradedCheck, Record, Rubric
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.facts import Matcher
from qualify.report.parts import ReportPart
from qualify.warm.report import WarmPart, advice_to_warm
from qualify.workloads.catalog import RUBRICS


class CampaignRubric(Rubric):
    """Judges a campaign by its trials' ends alone. Each trial was judged by its own workload's rubric."""

    name = "trials"
    rerun_hint = "Run it again with --resume --directory DIR"
    checks: Sequence[Check] = (
        enough_trials_passed,
        no_trial_met_another_model,
        the_one_budget_held,
        no_trial_left_anything,
    )
    parts: Sequence[ReportPart] = (TrialsPart(), WarmPart())
    inner = tuple(RUBRICS.values())

    def scope_of(self, record: Record) -> str:
        trial = _trial_rubric(record)
        return (trial.scope_of_trials or trial.scope) if trial else self.scope

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        return next(result.finding.reason for result in graded if result.id == enough_trials_passed.id)

    def hide(self, record: Record, text: str) -> str:
        planned = record.first(ev.CampaignPlanned)
        return _matcher(tuple(planned.facts.items())).hide(text) if planned and planned.facts else text

    def notes(self, record: Record) -> list[str]:
        return advice_to_warm(record)

    def moved(self, record: Record) -> list[str]:
        on_workers = dict.fromkeys(name for closed in record.all(ev.LeaseClosed) for name in closed.moved)
        before_this_sitting = [name for planned in record.all(ev.CampaignPlanned) for name in planned.contaminated]
        return [*before_this_sitting, *on_workers]

    def ladder(self, record: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        trials = record.all(ev.TrialEnded)
        if not trials:
            return super().ladder(record, verdicts)
        served = any(trial.completed_calls for trial in trials)
        rubric = _trial_rubric(record)
        has_exchanged = rubric is not None and rubric.shows_exchange and any(trial.verdict == "ok" for trial in trials)
        return {
            "requested": any(trial.attempts for trial in trials),
            "completed": served,
            "worked": served,
            "exchanged": has_exchanged or None,
        }


@lru_cache(1)
def _matcher(facts: tuple[tuple[str, str], ...]) -> Matcher:
    return Matcher(dict(facts))


def _trial_rubric(record: Record) -> Rubric | None:
    """Return the rubric of the workload that the trials ran."""
    planned = record.first(ev.CampaignPlanned)
    return RUBRICS.get(planned.trial_job) if planned else None
