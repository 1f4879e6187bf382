"""How each of a campaign's checks is made to go red."""

from dataclasses import replace

from qualify.campaign.checks import (
    enough_trials_passed,
    no_trial_left_anything,
    no_trial_met_another_model,
    the_one_budget_held,
)
from qualify.campaign.trials import campaign_job
from qualify.evidence import events as ev
from qualify.run.job import Job
from qualify.run.setup import Setup
from qualify.upstreams.scripted.player import play
from qualify.wire import Usage
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.provocation import FORGETFUL, Provocation, rehearsal


def _campaign(setup: Setup) -> Job:
    trial = handoff_job(load_handoff_world("handoff"))
    planned = ev.CampaignPlanned(trials=2, min_pass_rate=None, trial_job=trial.rubric.name, settings={})
    return campaign_job(setup, trial, planned, concurrency=1)


def provocations() -> list[Provocation]:
    cheated = _campaign(rehearsal(lambda prompt: replace(play(prompt), models=["x"], usage=Usage(1, 10**6))))
    checks = (no_trial_met_another_model, the_one_budget_held, enough_trials_passed)
    return [
        Provocation(
            "campaign",
            "a campaign's upstream swaps the model and ignores the cap",
            dict.fromkeys(checks, "fail"),
            cheated,
        ),
        Provocation(
            "forgetful-campaign",
            "a trial's gateway loses a terminal event",
            {no_trial_left_anything: "fail"},
            _campaign(rehearsal(machine=FORGETFUL)),
        ),
    ]
