"""`qualify provoke`: breaks runs on purpose, and records what each check said of them."""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from subprocess import STDOUT

from qualify.base.files import write_private
from qualify.campaign.rubric import CampaignRubric
from qualify.checks import Check
from qualify.checks.static import limits_were_not_exceeded, nothing_was_left_open
from qualify.evidence import events as ev
from qualify.provoke.events import Provoked
from qualify.provoke.rubric import ProvokeRubric
from qualify.report.model import CheckResult, Report
from qualify.run.children import RunChild, private_output
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.nested import run_inside, run_nested
from qualify.run.options import Options
from qualify.run.reports import reopen
from qualify.run.setup import resolve_for_command
from qualify.run.supervisor import Supervisor
from qualify.suite.rubric import SuiteRubric
from qualify.sweep.rubric import SweepRubric
from qualify.workloads.catalog import RUBRICS
from qualify.workloads.gate.job import gate_job
from qualify.workloads.gate.spec import Gate, load_gate
from qualify.workloads.handoff.provocations import handoff_provocations
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS
from qualify.workloads.provocation import Provocation, rehearsal


async def run_provoke(options: Options, supervisor: Supervisor | None = None, *, everything: bool = False) -> Report:
    """Provoke the handoff's checks, or with `everything` each check that is registered."""
    provocations = handoff_provocations()
    checks = list(HANDOFF_CHECKS)
    if everything:
        provocations += _other_provocations()
        rubrics = (*RUBRICS.values(), CampaignRubric(), SuiteRubric(), SweepRubric())
        checks += [check for rubric in rubrics for check in rubric.checks]
    check_ids = list(dict.fromkeys(check.label for check in checks))

    async def work(run: Run) -> None:
        for provocation in provocations:
            run.step(f"provoking: {provocation.condition}")
            await _run_provocation(run, provocation)
        await _kill_a_run(run)

    setup = rehearsal(deadline=None, directory=options.directory, ledger=options.ledger)
    return await execute_run(
        setup, Job(rubric=ProvokeRubric(), subject="built-in checks", check_ids=check_ids, work=work), supervisor
    )


def _other_provocations() -> list[Provocation]:
    """Collect the provocations of each file named `*provocations.py`, so that a new workload needs no line here."""
    package = Path(__file__).parents[1]
    modules = (
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in sorted(package.rglob("*provocations.py"))
    )
    return [each for name in modules for each in getattr(import_module(name), "provocations", list)()]


async def _run_provocation(run: Run, provocation: Provocation) -> None:
    """Run one broken rehearsal inside this run, and record its verdicts."""
    limits = {"max_attempts": provocation.max_attempts, "deadline": provocation.deadline_s}
    setup = rehearsal(provocation.player, provocation.machine, ledger=run.setup.options.ledger, **limits)
    report = await run_inside(run, provocation.name, setup, replace(provocation.job, provoked=True))
    _record_verdicts(run, report, provocation.condition, provocation.expected)


def _record_verdicts(run: Run, report: Report, condition: str, expected: Mapping[Check, ev.Verdict]) -> None:
    """Record what each provoked check said in the broken run's report."""
    for check, verdict in expected.items():
        found = next(result for result in report.checks if check.covers(result.id))
        _record_verdict(run, check.label, condition, verdict, found, report)


def _record_verdict(
    run: Run, check_id: str, condition: str, expected: ev.Verdict, found: CheckResult, report: Report
) -> None:
    folder = Path(report.directory).name
    run.journal.append(
        Provoked(
            check=check_id,
            condition=condition,
            expected=expected,
            verdict=found.verdict,
            reason=found.reason,
            run=folder,
        )
    )


async def _kill_a_run(run: Run) -> None:
    """Start a handoff that is killed, since checks that need a sealed log are unknown only after a real death."""
    run.step("provoking: kill -9")
    world = run.directory.private("killer.toml")
    folder = run.directory.path / "killed"
    holder = f'instructions = "{{token}}"\ncommand = {json.dumps(["sh", "-c", "kill -9 $PPID"])}'
    write_private(world, f"[residents.seeker]\n[residents.holder]\n{holder}\n")
    argv = [sys.executable, "-m", "qualify", "handoff", "--rehearse", "--price", "1,1", "--world", str(world)]
    argv += ["--directory", str(folder), "--ledger", str(run.directory.private("ledger.db"))]
    await RunChild(run, "killed", argv, {}, stdout=private_output(run, "killed.log"), stderr=STDOUT).wait()
    need_a_seal = (limits_were_not_exceeded, nothing_was_left_open)
    _record_verdicts(run, reopen(folder, RUBRICS)[0], "the run is killed", dict.fromkeys(need_a_seal, "unknown"))


async def provoke_gate(
    options: Options, path: Path, supervisor: Supervisor | None = None, *, live: bool = False
) -> Report:
    """Run each step's `provoke` command in place of its `run`, and grade it by the step's own rules."""
    steps = load_gate(path).step
    provokable = [step for step in steps if step.provoke and (live or not step.live)]
    broken = [step.model_copy(update={"run": step.provoke, "needs": []}) for step in provokable]
    setup = resolve_for_command(options, calls_a_model=any(step.live for step in broken))
    if left_out := [step.name for step in steps if step.name not in {each.name for each in broken}]:
        (supervisor or Supervisor()).warn(
            f"not provoked, for want of a provoke command or of --live: {', '.join(left_out)}"
        )

    async def work(run: Run) -> None:
        if not broken:
            return
        run.step("provoking the steps")
        report = await run_nested(run, "steps", replace(gate_job(Gate(step=broken), path, live=live), provoked=True))
        for step in broken:
            _record_verdict(
                run, step.name, "its provoke command runs", "fail", report.check(f"step.{step.name}"), report
            )

    subject = f"{path}, {len(broken)} of {len(steps)} steps"
    return await execute_run(
        setup, Job(rubric=ProvokeRubric(), subject=subject, check_ids=[s.name for s in broken], work=work), supervisor
    )
