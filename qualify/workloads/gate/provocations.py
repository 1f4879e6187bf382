"""How each of a gate's checks is made to go red."""

from pathlib import Path

from qualify.workloads.gate.checks import grade_step
from qualify.workloads.gate.job import gate_job
from qualify.workloads.gate.spec import Gate, StepSpec
from qualify.workloads.provocation import Provocation


def provocations() -> list[Provocation]:
    gate = Gate(step=[StepSpec(name="score", run="echo 0/10", pattern=r"(\d+)/10", floor=9)])
    return [
        Provocation(
            "failing-step",
            "a step prints 0/10 and exits with 0",
            {grade_step: "fail"},
            gate_job(gate, Path(__file__), live=False),
        )
    ]
