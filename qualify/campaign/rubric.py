"""How a campaign is judged."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from qualify.base.jsonio import Json
from qualify.campaign.checks import (
    enough_trials_passed,
    no_trial_left_anything,
    no_trial_met_another_model,
    the_one_budget_held,
)
from qualify.campaign.summary import summarise_trials
from qualify.checks import Check, GradedCheck, Record, Rubric
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.facts import Matcher
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.token import TokenRubric


class CampaignRubric(Rubric):
    name = "trials"
    scope = (
        "This covers one kind of handoff on one route, at one time. It does not show that collaboration helps, "
        "nor that a deployed world is alive."
    )
    rerun_hint = "Run it again with --resume --directory DIR"
    checks: Sequence[Check] = (
        enough_trials_passed,
        no_trial_met_another_model,
        the_one_budget_held,
        no_trial_left_anything,
    )
    inner = tuple(RUBRICS.values())

    def scope_of(self, record: Record) -> str:
        trial = _trial_rubric(record)
        return self.scope if isinstance(trial, TokenRubric | None) else trial.scope

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        return next(result.finding.reason for result in graded if result.id == enough_trials_passed.id)

    def hide(self, record: Record, text: str) -> str:
        planned = record.first(ev.CampaignPlanned)
        return _matcher(tuple(planned.facts.items())).hide(text) if planned and planned.facts else text

    def moved(self, record: Record) -> list[str]:
        on_workers = dict.fromkeys(name for closed in record.all(ev.LeaseClosed) for name in closed.moved)
        return [*(name for planned in record.all(ev.CampaignPlanned) for name in planned.contaminated), *on_workers]

    def ladder(self, record: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        trials = record.all(ev.TrialEnded)
        if not trials:
            return super().ladder(record, verdicts)
        served = any(t.completed_calls for t in trials)
        passed = (any(t.verdict == "ok" for t in trials) and isinstance(_trial_rubric(record), TokenRubric)) or None
        return {
            "requested": any(t.attempts for t in trials),
            "completed": served,
            "worked": served,
            "exchanged": passed,
        }

    def report_fields(self, record: Record) -> Json:
        return {"trials": summarise_trials(record)}


@lru_cache(1)
def _matcher(facts: tuple[tuple[str, str], ...]) -> Matcher:
    return Matcher(dict(facts))


def _trial_rubric(record: Record) -> Rubric | None:
    planned = record.first(ev.CampaignPlanned)
    return RUBRICS.get(planned.trial_job) if planned else None
