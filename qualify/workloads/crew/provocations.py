"""How each of a crew's checks is made to go red."""

from qualify.workloads.crew.checks import (
    both_agents_completed_a_call,
    last_line_has_the_token,
    seeker_was_not_told_beforehand,
    token_took_a_known_path,
)
from qualify.workloads.crew.job import crew_job
from qualify.workloads.crew.player import CrewPlayer
from qualify.workloads.provocation import Provocation, asking_program
from qualify.world.spec import HOLDER, SEEKER


def provocations() -> list[Provocation]:
    cheat = asking_program('print(ask(os.environ["QUALIFY_TOKEN"], "QUALIFY_SEEKER_KEY"))')
    checks = (
        both_agents_completed_a_call,
        seeker_was_not_told_beforehand,
        last_line_has_the_token,
        token_took_a_known_path,
    )
    condition = "a crew gives its seeker the stand-in and never runs its holder"
    player = CrewPlayer([SEEKER, HOLDER])
    pasting = asking_program(
        'ask("ping", "QUALIFY_SEEKER_KEY")\n'
        'print(ask(ask(os.environ["QUALIFY_TOKEN"], "QUALIFY_HOLDER_KEY"), "QUALIFY_SEEKER_KEY"))'
    )
    return [
        Provocation("cheating-crew", condition, dict.fromkeys(checks, "fail"), crew_job(cheat), player),
        Provocation(
            "pasting-crew",
            "a crew asks the holder itself, and pastes the token in",
            {token_took_a_known_path: "fail"},
            crew_job(pasting),
            player,
        ),
    ]
