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
from qualify.checks import Check, Graded, Record, Rubric
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.scenario.matching import Matcher
from qualify.workloads.token import TokenRubric


class CampaignRubric(Rubric):
    name = "trials"
    scope = (
        "This covers one kind of handoff on one route, at one time. It does not show that collaboration helps, "
        "nor that a deployed world is alive."
    )
    again = "Run it again with --resume --directory DIR"
    checks: Sequence[Check] = (
        enough_trials_passed,
        no_trial_met_another_model,
        the_one_budget_held,
        no_trial_left_anything,
    )
    inner = tuple(RUBRICS.values())

    def scope_of(self, run: Record) -> str:
        trial = _trial_rubric(run)
        return self.scope if isinstance(trial, TokenRubric | None) else trial.scope

    def passed(self, run: Record, graded: list[Graded]) -> str:
        return next(result.finding.reason for result in graded if result.id == enough_trials_passed.id)

    def hide(self, run: Record, text: str) -> str:
        planned = run.first(ev.CampaignPlanned)
        return _matcher(tuple(planned.facts.items())).hide(text) if planned and planned.facts else text

    def moved(self, run: Record) -> list[str]:
        on_workers = dict.fromkeys(name for closed in run.all(ev.LeaseClosed) for name in closed.moved)
        return [*(name for planned in run.all(ev.CampaignPlanned) for name in planned.contaminated), *on_workers]

    def ladder(self, run: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        trials = run.all(ev.TrialEnded)
        if not trials:
            return super().ladder(run, verdicts)
        served = any(t.completed_calls for t in trials)
        passed = (any(t.verdict == "ok" for t in trials) and isinstance(_trial_rubric(run), TokenRubric)) or None
        return {
            "requested": any(t.attempts for t in trials),
            "completed": served,
            "worked": served,
            "exchanged": passed,
        }

    def report_fields(self, run: Record) -> Json:
        return {"trials": summarise_trials(run)}


@lru_cache(1)
def _matcher(facts: tuple[tuple[str, str], ...]) -> Matcher:
    return Matcher(dict(facts))


def _trial_rubric(run: Record) -> Rubric | None:
    planned = run.first(ev.CampaignPlanned)
    return RUBRICS.get(planned.trial_job) if planned else None
