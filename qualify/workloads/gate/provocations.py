"""How each of a gate's checks is made to go red."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from qualify.evidence.events.core import Verdict
from qualify.run.lifecycle import Run
from qualify.run.supervisor import RECEIPT_VARIABLE
from qualify.workloads.gate.checks import grade_step
from qualify.workloads.gate.job import gate_job
from qualify.workloads.gate.spec import Gate, StepSpec
from qualify.workloads.provocation import Provocation

_BURIED = "echo 10/10; printf '%900000s\\n' ''; echo 3/10; printf '%900000s\\n' ''"
_ERRORED = "echo '<testsuite><testcase name=\"t\"><error>&#27;</error></testcase></testsuite>' > {}; exit 2"


def _step(name: str, condition: str, verdict: Verdict, **step: Any) -> Provocation:
    """Return the provocation of a gate with one step, whose fields are the keywords."""
    gate = Gate(step=[StepSpec(name="score", **step)])
    return Provocation(name, condition, {grade_step: verdict}, gate_job(gate, Path(__file__), live=False))


def _erroring_tests() -> Provocation:
    """Return a step whose JUnit file holds an error.

    The file goes in the run's directory, which is known only once the run has begun.
    """
    planned = _step("erroring-tests", "a step exits with 2, and its JUnit holds an error", "fail", run="exit 2")

    async def work(run: Run) -> None:
        junit = str(run.directory.private("results.xml"))
        step = StepSpec(name="score", run=_ERRORED.format(shlex.quote(junit)), junit=junit)
        await gate_job(Gate(step=[step]), Path(__file__), live=False).work(run)

    return replace(planned, job=replace(planned.job, work=work))


def provocations() -> list[Provocation]:
    scored: dict[str, Any] = {"pattern": r"(\d+)/10", "floor": 9}
    endless: dict[str, Any] = {"run": "printf '%99s' ''", "pattern": r"(?: +)+(\d)", "floor": 9, "timeout": 1}
    return [
        _step("failing-step", "a step prints 0/10 and exits with 0", "fail", run="echo 0/10", **scored),
        _step("buried-score", "a step's last score is in the middle of a long log", "fail", run=_BURIED, **scored),
        _step("endless-match", "a step's pattern can't be matched in time", "unknown", **endless),
        _step("lost-receipt", "a nested qualify's result is lost", "unknown", run=f'rm "${RECEIPT_VARIABLE}"'),
        _erroring_tests(),
    ]
