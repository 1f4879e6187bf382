"""How each check of a campaign, a suite and a sweep is made to go red."""

import shlex
from dataclasses import replace
from pathlib import Path

from qualify.base.config import TomlFile
from qualify.base.jsonio import Json
from qualify.campaign.checks import (
    enough_trials_passed,
    no_trial_left_anything,
    no_trial_met_another_model,
    the_one_budget_held,
)
from qualify.campaign.planning import CampaignPlan
from qualify.campaign.running import repeating
from qualify.campaign.trials import campaign_job, here
from qualify.evidence import events as ev
from qualify.faults.options import SweepOptions
from qualify.request import RunRequest
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.suite.checks import every_case_passed, every_rule_was_tested
from qualify.suite.finding import WrittenCase
from qualify.suite.planning import suite_of
from qualify.suite.running import suite_job
from qualify.sweep.rubric import a_case_with_no_fault_passed, every_fault_was_survived, the_clean_run_passed
from qualify.sweep.running import sweep_job
from qualify.upstreams.scripted.player import play
from qualify.wire import Usage
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.provocation import FORGETFUL, Provocation, asking_program, rehearsal
from qualify.workloads.scenario.files import Layer, ScenarioTemplate
from qualify.workloads.scenario.job import scenario_job
from qualify.workloads.scenario.spec import Scenario


def _campaign(setup: Setup) -> Job:
    """Return a campaign of two handoffs."""
    trial = handoff_job(load_handoff_world("handoff"))
    planned = ev.CampaignPlanned(trials=2, min_pass_rate=None, trial_job=trial.rubric.name, settings={})
    return campaign_job(repeating(setup, trial), planned, here(1))


def _sweep(source: str) -> Job:
    """Return a sweep of empty replies over a Python program, whose output must hold the model's answer."""
    spec = {"run": shlex.join(asking_program(source)), "rule": [{"check": 'grep -q rehearsal "$QUALIFY_OUTPUT"'}]}
    job = scenario_job(Scenario.model_validate(spec), Path("scenario.toml"))
    planned = ev.CampaignPlanned(trials=1, min_pass_rate=None, trial_job=job.rubric.name, settings={})
    options = Options()
    sweep = SweepOptions(sweep=True, kinds=["empty"])
    request = RunRequest(lambda _: (rehearsal(), job), options, sweep=sweep)
    return sweep_job(request, CampaignPlan(request.plan_cases(options), planned, None), here(1))


def _suite(rule: Json) -> Job:
    """Return a suite whose one case has that rule."""
    written = {"run": shlex.join(asking_program("ask('1')")), "tools": {"refund": {}}, "rule": [rule]}
    path = Path("scenario.toml")
    case = WrittenCase("case", ScenarioTemplate(path, [Layer(TomlFile(path, "", written), (), written)]))
    options = Options(rehearse=True, price="1,1")
    suite = suite_of([case], [case], "scenario.toml", RunRequest(None, options))
    planned = ev.CampaignPlanned(trials=1, min_pass_rate=None, trial_job="scenario", settings={})
    return suite_job(suite, CampaignPlan(suite.request.plan_cases(options), planned, None), here(1))


def provocations() -> list[Provocation]:
    cheated = _campaign(rehearsal(lambda prompt: replace(play(prompt), models=["x"], usage=Usage(1, 10**6))))
    checks = (no_trial_met_another_model, the_one_budget_held, enough_trials_passed)
    return [
        Provocation("failing-suite", "a case's check fails", {every_case_passed: "fail"}, _suite({"check": "false"})),
        Provocation(
            "idle-suite",
            "no case uses the tool whose arguments a rule tests",
            {every_rule_was_tested: "unknown"},
            _suite({"tool": "refund", "args": {"usd": 1}}),
        ),
        Provocation(
            "unsound-sweep", "the command fails with no fault", {the_clean_run_passed: "fail"}, _sweep("ask('1')")
        ),
        Provocation(
            "untidy-sweep",
            "the command trips over a file that its last run left",
            {a_case_with_no_fault_passed: "unknown"},
            _sweep("print(ask('1'), open(os.environ['QUALIFY_SCRATCH'] + '/../../../left', 'x'))"),
        ),
        Provocation(
            "careless-sweep",
            "the command prints an empty reply as its answer",
            {every_fault_was_survived: "fail"},
            _sweep("print(ask('1'))"),
        ),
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
