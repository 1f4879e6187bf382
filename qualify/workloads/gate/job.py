"""Running the steps in order."""

import os
from pathlib import Path

from qualify.checks import Record, plan_of
from qualify.checks.static import STATIC, nothing_was_left_open
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.report.render import to_markdown
from qualify.run.conduct import conduct
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.run.supervisor import Supervisor
from qualify.workloads.gate.checks import grade_step
from qualify.workloads.gate.rubric import GateRubric
from qualify.workloads.gate.spec import Gate, load_gate
from qualify.workloads.gate.step import run_step


async def run_gate(options: Options, path: Path, supervisor: Supervisor | None = None, *, live: bool = False) -> Report:
    gate, supervisor = load_gate(path), supervisor or Supervisor()
    setup = resolve(options, calls_a_model=live and any(step.live for step in gate.step))
    report = await conduct(setup, gate_job(gate, path, live=live), supervisor)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(summary, "a", encoding="utf-8") as file:
                file.write(to_markdown(report.model_copy(update={"content": None})))
        except OSError as error:
            supervisor.warn(f"can't write to GITHUB_STEP_SUMMARY: {error.strerror}")
    return report


def gate_job(gate: Gate, path: Path, *, live: bool) -> Job:
    steps = gate.in_order()
    planned = [step for step in steps if live or not step.live]

    async def work(run: Run) -> None:
        seen: list[ev.Event] = [run.started]
        run.journal.listeners.append(seen.append)
        run.journal.append(ev.GatePlanned(steps=[step.model_dump(exclude={"run", "provoke"}) for step in steps]))
        for number, step in enumerate(planned, 1):
            so_far = Record(GateRubric(), seen)
            if not run.stopping and all(grade_step(so_far, need).verdict == "ok" for need in step.needs):
                run.step(f"step {number} of {len(planned)}: {step.name}")
                await run_step(run, step, number)

    # With no step planned, these alone would make a gate in which nothing ran look ok.
    static = STATIC if any(step.live for step in planned) else (nothing_was_left_open,) if planned else ()
    return Job(
        rubric=GateRubric(),
        subject=os.path.relpath(path),
        plan=[*(f"step.{step.name}" for step in planned), *plan_of(*static)],
        work=work,
        graded_on_content=False,
        inputs={f"gate file {path}": path},
        outputs=[Path(step.junit) for step in steps if step.junit],
    )
