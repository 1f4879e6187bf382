"""How each of a metered command's checks is made to go red."""

from dataclasses import replace

from qualify.evidence.aimed_fault import AimedFault
from qualify.faults.injecting import with_faults
from qualify.faults.outcomes import every_fault_fired
from qualify.run.case import Case
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.tapes.player import IndexedTape
from qualify.tapes.replaying import playing
from qualify.tapes.tape import Tape, TapeTerms
from qualify.tapes.volatile import VolatileMask
from qualify.targets.checks import a_call_completed, command_exited_with_zero, no_call_was_refused
from qualify.workloads.meter.job import meter_job
from qualify.workloads.provocation import Provocation, asking_program


def provocations() -> list[Provocation]:
    """Return metered commands that misbehave, each with the checks that must notice."""
    greedy = meter_job(asking_program("ask('1')\ntry: ask('2')\nexcept OSError: pass"))
    careless = meter_job(asking_program("ask('1')\ntry: ask('2', 'PATH')\nexcept OSError: pass"))
    blank = Tape(rehearsed=True, terms=TapeTerms(model="m", api="chat", price="0,0", max_output_tokens=1), calls=[])
    drifting = playing(
        meter_job(asking_program("try: ask('1')\nexcept OSError: pass")),
        IndexedTape(blank, VolatileMask()),
        "a tape",
        goes_live=False,
    )
    missed = Case(faults=(AimedFault("outage", 2),))
    return [
        Provocation(
            "missed-fault",
            "a fault is aimed at a call that is never made",
            {every_fault_fired: "unknown"},
            with_faults(replace(meter_job(asking_program("ask('1')")), case=missed), VolatileMask()),
        ),
        Provocation(
            "drifting-command",
            "the command swallows the error for a request that was not recorded",
            {the_requests_were_the_recorded_ones: "fail"},
            drifting,
        ),
        Provocation(
            "idle-command",
            "the command fails without calling a model",
            {command_exited_with_zero: "fail", a_call_completed: "unknown"},
            meter_job(["false"]),
        ),
        Provocation(
            "greedy-command",
            "the command wants more calls than it may have",
            {no_call_was_refused: "fail"},
            greedy,
            max_attempts=1,
        ),
        Provocation(
            "careless-command",
            "the command swallows the refusal of a wrong key",
            {no_call_was_refused: "unknown"},
            careless,
        ),
    ]
