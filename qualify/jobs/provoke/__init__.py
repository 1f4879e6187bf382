"""Show that each check can go red, by breaking a real run once for each."""

import json
import sys
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from subprocess import STDOUT

from qualify.checks.core import CHECKS
from qualify.evidence import events as ev
from qualify.jobs.gate import gate_job
from qualify.jobs.gate.spec import Gate, load_gate
from qualify.jobs.handoff.world import PLAN
from qualify.jobs.provoke.faults import Provocation, handoff_provocations
from qualify.jobs.provoke.others import other_provocations
from qualify.report.model import CheckResult, Report
from qualify.run.children import RunChild, kept_output
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.directory import write_private
from qualify.run.lifecycle import Job, Run
from qualify.run.nested import run_inside, run_nested
from qualify.run.options import Options, resolve
from qualify.run.reports import regrade


async def run_provoke(options: Options, control: Control | None = None, *, everything: bool = False) -> Report:
    """The handoff's checks, or with `everything` each check that is registered."""
    provocations = [*handoff_provocations(), *(other_provocations() if everything else [])]
    plan = [*PLAN, *(name for name in CHECKS if everything and name not in (*PLAN, "provoke:*"))]

    async def work(run: Run) -> None:
        for provocation in provocations:
            run.step(f"provoking: {provocation.condition}")
            await _provoke(run, provocation)
        await _kill_a_run(run)

    setup = resolve(
        Options(rehearse=True, price="1,1", deadline=None, directory=options.directory, ledger=options.ledger)
    )
    return await conduct(setup, Job(name="provoke", subject="built-in checks", plan=plan, work=work), control)


async def _provoke(run: Run, provocation: Provocation) -> None:
    options = replace(run.setup.options, max_attempts=provocation.max_attempts, deadline=provocation.deadline_s)
    job = replace(provocation.job, provoked=True)
    report = await run_inside(run, provocation.name, replace(run.setup, options=options), job)
    _record(run, report, provocation.condition, provocation.expected)


def _record(run: Run, report: Report, condition: str, expected: dict[str, ev.Verdict]) -> None:
    for check_id, verdict in expected.items():
        found = next(check for check in report.checks if fnmatch(check.id, check_id.rpartition(":")[2]))
        _note(run, check_id, condition, verdict, found, report)


def _note(run: Run, check_id: str, condition: str, expected: ev.Verdict, found: CheckResult, report: Report) -> None:
    folder = Path(report.directory).name
    run.journal.append(
        ev.Provoked(
            check=check_id,
            condition=condition,
            expected=expected,
            verdict=found.verdict,
            reason=found.reason,
            run=folder,
        )
    )


async def _kill_a_run(run: Run) -> None:
    """The checks that need a whole log are unknown only when the process really dies."""
    run.step("provoking: kill -9")
    world, folder = run.directory.private("killer.toml"), run.directory.path / "killed"
    holder = f'instructions = "{{token}}"\ncommand = {json.dumps(["sh", "-c", "kill -9 $PPID"])}'
    write_private(world, f"[residents.seeker]\n[residents.holder]\n{holder}\n")
    argv = [sys.executable, "-m", "qualify", "handoff", "--rehearse", "--price", "1,1", "--world", str(world)]
    argv += ["--directory", str(folder), "--ledger", str(run.directory.private("ledger.db"))]
    await RunChild(run, "killed", argv, {}, stdout=kept_output(run, "killed.log"), stderr=STDOUT).wait()
    _record(run, regrade(folder), "the run is killed", dict.fromkeys(["limits.held", "shutdown.clean"], "unknown"))


async def provoke_gate(options: Options, path: Path, control: Control | None = None, *, live: bool = False) -> Report:
    """Each step's `provoke` command runs in place of its `run`, and is graded by the step's own rules."""
    steps = load_gate(path).step
    broken = [s.model_copy(update={"run": s.provoke, "needs": []}) for s in steps if s.provoke and (live or not s.live)]
    setup = resolve(options, calls_a_model=any(step.live for step in broken))
    if left_out := [step.name for step in steps if step.name not in {each.name for each in broken}]:
        (control or Control()).warn(f"not provoked, for want of a provoke command or of --live: {', '.join(left_out)}")

    async def work(run: Run) -> None:
        if not broken:
            return
        run.step("provoking the steps")
        report = await run_nested(run, "steps", replace(gate_job(Gate(step=broken), path, live=live), provoked=True))
        for step in broken:
            _note(run, step.name, "its provoke command runs", "fail", report.check(f"step.{step.name}"), report)

    subject = f"{path}, {len(broken)} of {len(steps)} steps"
    return await conduct(setup, Job(name="provoke", subject=subject, plan=[s.name for s in broken], work=work), control)
