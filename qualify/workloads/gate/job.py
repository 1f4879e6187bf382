"""Running the steps in order."""

import os
from collections.abc import Sequence
from pathlib import Path

from qualify.checks import Check, Record, ids_of
from qualify.checks.static import STATIC, nothing_was_left_open
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve_for_command
from qualify.run.supervisor import Supervisor
from qualify.workloads.gate.checks import step_passed
from qualify.workloads.gate.events import GatePlanned
from qualify.workloads.gate.rubric import GateRubric
from qualify.workloads.gate.spec import Gate, load_gate
from qualify.workloads.gate.step import run_step
from qualify.workloads.gate.summary import append_summary


async def run_gate(options: Options, path: Path, supervisor: Supervisor | None = None, *, live: bool = False) -> Report:
    """Run a gate file, and add the scorecard to GitHub's step summary if there is one."""
    gate = load_gate(path)
    supervisor = supervisor or Supervisor()
    setup = resolve_for_command(options, calls_a_model=live and any(step.live for step in gate.step))
    report = await execute_run(setup, gate_job(gate, path, live=live), supervisor)
    if (summary := os.environ.get("GITHUB_STEP_SUMMARY")) and (problem := append_summary(summary, report)):
        supervisor.warn(f"can't write to GITHUB_STEP_SUMMARY: {problem}")
    return report


def gate_job(gate: Gate, path: Path, *, live: bool) -> Job:
    """Return the job that runs each step whose needs have passed. Live steps are left out unless `live` is set."""
    steps = gate.in_order()
    planned = [step for step in steps if live or not step.live]

    async def work(run: Run) -> None:
        seen: list[ev.Event] = []
        passed: set[str] = set()
        recorded = {step.name: step.model_dump(exclude={"run", "provoke"}) for step in steps}
        run.journal.listeners.append(seen.append)
        run.journal.append(GatePlanned(steps=list(recorded.values())))
        for number, step in enumerate(planned, 1):
            if not run.stopping and passed.issuperset(step.needs):
                run.step(f"step {number} of {len(planned)}: {step.name}")
                seen.clear()
                await run_step(run, step, number)
                alone = Record(GateRubric(), [run.started, *seen])
                if step_passed(alone, recorded[step.name]):
                    passed.add(step.name)

    static: Sequence[Check] = ()  # With no step planned, any of these would make a gate in which nothing ran look ok.
    if any(step.live for step in planned):
        static = STATIC
    elif planned:
        static = (nothing_was_left_open,)
    return Job(
        rubric=GateRubric(),
        subject=os.path.relpath(path),
        check_ids=[*(f"step.{step.name}" for step in planned), *ids_of(*static)],
        work=work,
        graded_on_content=False,
        inputs={f"gate file {path}": path},
        outputs=[Path(step.junit) for step in steps if step.junit],
    )
