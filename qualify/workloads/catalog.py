"""Every workload, by the name that its runs are stored under."""

from qualify.checks import Rubric
from qualify.workloads.benchmark.rubric import BenchmarkRubric
from qualify.workloads.crew.rubric import CrewRubric
from qualify.workloads.gate.rubric import GateRubric
from qualify.workloads.handoff.negative.rubric import NegativeRubric
from qualify.workloads.handoff.rubric import HandoffRubric
from qualify.workloads.meter.rubric import MeterRubric, SessionRubric
from qualify.workloads.parity.rubric import ParityRubric
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.serve.rubric import ServeRubric

RUBRICS: dict[str, Rubric] = {
    rubric.name: rubric
    for rubric in (
        HandoffRubric(),
        CrewRubric(),
        NegativeRubric(),
        MeterRubric(),
        ScenarioRubric(),
        SessionRubric(),
        ParityRubric(),
        GateRubric(),
        ServeRubric(),
        BenchmarkRubric(),
    )
}
