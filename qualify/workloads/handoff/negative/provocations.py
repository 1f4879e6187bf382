"""How each of the negative control's checks is made to go red."""

from functools import partial

from qualify.workloads.handoff.job import handoff_job, load_handoff_world, run_world_handoff
from qualify.workloads.handoff.negative.job import negative_job, with_negative
from qualify.workloads.handoff.negative.rubric import seeker_could_not_produce_the_token
from qualify.workloads.provocation import Provocation
from qualify.workloads.token import NEGATIVE_CONTROL, negative_run_passed


def provocations() -> list[Provocation]:
    spec = load_handoff_world("handoff")
    still_connected = negative_job(spec.name, partial(run_world_handoff, spec=spec))
    return [
        Provocation("leak", "the holder is not cut off", {seeker_could_not_produce_the_token: "fail"}, still_connected),
        Provocation(
            NEGATIVE_CONTROL,
            "the control's holder is not cut off",
            {negative_run_passed: "fail"},
            with_negative(handoff_job(spec), still_connected),
        ),
    ]
