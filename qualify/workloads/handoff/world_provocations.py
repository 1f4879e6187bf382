"""How each check that holds for any world is made to go red."""

from dataclasses import replace

from qualify.checks import Check, ids_of
from qualify.run.job import Job
from qualify.wire import Reply
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.handoff.provocations import with_holder_command
from qualify.workloads.hosted.assertions import assertion_holds
from qualify.workloads.hosted.checks import every_request_was_answered, no_resident_exited
from qualify.workloads.provocation import Provocation
from qualify.world.spec import Assertion, World


def provocations() -> list[Provocation]:
    spec = load_handoff_world("handoff")
    silent = spec.model_copy(update={"assertion": [Assertion(name="silent", at_most=0)]})

    def only(check: Check, spec: World) -> Job:
        return replace(handoff_job(spec), check_ids=ids_of(check))

    return [
        Provocation(
            "chatter", "a world that allows no message has two", {assertion_holds: "fail"}, handoff_job(silent)
        ),
        Provocation(
            "death",
            "the holder is killed",
            {no_resident_exited: "fail"},
            only(no_resident_exited, with_holder_command(spec, "kill -9 $$")),
        ),
        Provocation(
            "dropped-request",
            "the model talks without acting",
            {every_request_was_answered: "fail"},
            only(every_request_was_answered, spec),
            lambda _: Reply(text="Hm."),
        ),
    ]
