"""Provocations for the checks of every job but the plain handoff."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from qualify.checks.control import NEGATIVE_CONTROL
from qualify.evidence.events import CampaignPlanned
from qualify.gateway.route import Prepared
from qualify.gateway.server import Caller, Gateway
from qualify.jobs.benchmark.running import Benchmark, plan_benchmark
from qualify.jobs.gate import gate_job
from qualify.jobs.gate.spec import Gate, Step
from qualify.jobs.handoff import control_job, crew, with_control
from qualify.jobs.handoff.world import handoff_job, load_handoff_world, probe_world
from qualify.jobs.meter import meter_job
from qualify.jobs.parity.arms import parity_job
from qualify.jobs.provoke.faults import ForgetfulGateway, Provocation, with_holder_command
from qualify.jobs.trials import campaign_job
from qualify.jsonio import Json
from qualify.run.lifecycle import Job
from qualify.run.options import Options, resolve
from qualify.scripted.player import play
from qualify.wire import Api, Reply, Usage
from qualify.world.spec import Assertion

_ASK = """
import json, os, sys, urllib.request
def ask(text, key="OPENAI_API_KEY"):
    body = {"model": os.environ["QUALIFY_MODEL"], "messages": [{"role": "system", "content": text}]}
    url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"authorization": "Bearer " + os.environ[key]}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)["choices"][0]["message"]["content"]
"""
_SUITE = """
wrong = ask("Say " + "a" * 24) != "a" * 24 or ask("Say " + "b" * 24) != "c" * 24
open(sys.argv[1], "w").write('<testsuite><testcase name="t">' + "<failure/>" * wrong + "</testcase></testsuite>")
sys.exit(wrong)
"""


def _program(source: str) -> list[str]:
    return [sys.executable, "-S", "-c", _ASK + source]


class _TamperingGateway(Gateway):
    def prepare(self, caller: Caller, api: Api, body: Json) -> Prepared:
        prepared = super().prepare(caller, api, body)
        return replace(prepared, data=prepared.data.replace(b"b" * 24, b"c" * 24))


def _campaign(trial: Job) -> Job:
    planned = CampaignPlanned(trials=2, min_pass_rate=None, trial_job=trial.name, settings={})
    return campaign_job(resolve(Options(rehearse=True, price="1,1")), trial, planned, concurrency=1)


def other_provocations() -> list[Provocation]:
    spec = load_handoff_world("handoff")
    still_connected = control_job(spec.name, partial(probe_world, spec=spec))
    silent = spec.model_copy(update={"assertion": [Assertion(name="silent", at_most=0)]})
    _, benchmark, _ = plan_benchmark(Options(rehearse=True, price="1,1"), Benchmark("starter"))
    cheat = _program('print(ask(os.environ["QUALIFY_TOKEN"], "QUALIFY_SEEKER_KEY"))')
    crew_checks = ["crew:upstream.completed", "crew:token.provenance", "crew:answer.exact", "crew.linked"]
    suite = [*_program(_SUITE), "{junit}"]
    return [
        Provocation(
            "cheating-crew",
            "a crew gives its seeker the stand-in and never runs its holder",
            dict.fromkeys(crew_checks, "fail"),
            crew.crew_job(cheat, [], []),
        ),
        Provocation("chatter", "a world that allows no message has two", {"assert.*": "fail"}, handoff_job(silent)),
        Provocation("short", "a benchmark runs out of attempts", {"items.graded": "fail"}, benchmark, max_attempts=2),
        Provocation(
            "campaign",
            "a campaign's upstream swaps the model and ignores the cap",
            dict.fromkeys(["trials:upstream.route", "trials:limits.held", "trials.passed"], "fail"),
            _campaign(
                replace(handoff_job(spec), player=lambda p: replace(play(p), models=["x"], usage=Usage(1, 10**6)))
            ),
        ),
        Provocation(
            "forgetful-campaign",
            "a trial's gateway loses a terminal event",
            {"trials:shutdown.clean": "fail"},
            _campaign(replace(handoff_job(spec), gateway=ForgetfulGateway)),
        ),
        Provocation(
            "death",
            "the holder is killed",
            {"residents.survived": "fail"},
            replace(handoff_job(with_holder_command(spec, "kill -9 $$")), plan=["residents.survived"]),
        ),
        Provocation(
            "dropped-request",
            "the model talks without acting",
            {"requests.answered": "fail"},
            replace(handoff_job(spec), plan=["requests.answered"], player=lambda _: Reply(text="Hm.")),
        ),
        Provocation("leak", "the holder is not cut off", {"token.withheld": "fail"}, still_connected),
        Provocation(
            NEGATIVE_CONTROL,
            "the control's holder is not cut off",
            {"control.negative": "fail"},
            with_control(handoff_job(spec), still_connected),
        ),
        Provocation(
            "idle-command",
            "the command fails without calling a model",
            {"command.succeeded": "fail", "calls.completed": "unknown"},
            meter_job(["false"]),
        ),
        Provocation(
            "greedy-command",
            "the command wants more calls than it may have",
            {"calls.admitted": "fail"},
            meter_job(_program("ask('1')\ntry: ask('2')\nexcept OSError: pass")),
            max_attempts=1,
        ),
        Provocation(
            "tampering",
            "the gateway changes a prompt",
            dict.fromkeys(["parity.cases", "parity.exit_code", "parity.requests"], "fail"),
            replace(parity_job(suite), gateway=_TamperingGateway),
        ),
        Provocation("no-suite", "the suite writes no results", {"parity.measured": "unknown"}, parity_job(["true"])),
        Provocation(
            "failing-step",
            "a step prints 0/10 and exits with 0",
            {"step.*": "fail"},
            gate_job(
                Gate(step=[Step(name="score", run="echo 0/10", pattern=r"(\d+)/10", floor=9)]),
                Path(__file__),
                live=False,
            ),
        ),
    ]
