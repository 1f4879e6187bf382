"""A handoff between the residents of a disposable world."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

import anyio

from qualify.base.errors import UsageError
from qualify.checks import ids_of
from qualify.evidence import events as ev
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS, HandoffRubric
from qualify.workloads.hosted.hosting import HostedWorld, WorldParts, load_sdk, world_files
from qualify.world.commands import COMMANDS
from qualify.world.spec import CALCULATOR, HOLDER, OBSERVER, SEEKER, TOKEN, World, find_world, load_world


def load_handoff_world(world: str | Path) -> World:
    """Load a world by name or path, and check that it has a seeker and a holder with the token."""
    spec = load_world(find_world(world))
    if spec.entry != SEEKER or HOLDER not in spec.residents:
        raise UsageError(f"{world}: a handoff needs the residents {SEEKER}, who takes the request, and {HOLDER}")
    if TOKEN not in spec.residents[HOLDER].instructions:
        raise UsageError(f"{world}: residents.{HOLDER}.instructions must have {TOKEN} in it")
    return spec


def without_holder(spec: World) -> World:
    """Return the world with its holder cut off: it lives and has its token, but gets and sends no message."""
    residents = {
        name: resident.model_copy(update={"may_message": [p for p in spec.peers(name) if HOLDER not in (p, name)]})
        for name, resident in spec.residents.items()
    }
    return spec.model_copy(update={"residents": residents})


def handoff_job(spec: World, parts: WorldParts | None = None) -> Job:
    """Return the job that runs one handoff in a world."""
    if not all(resident.command for resident in spec.residents.values()):
        load_sdk()
    return Job(
        rubric=HandoffRubric(),
        subject=spec.name,
        check_ids=[*ids_of(*HANDOFF_CHECKS), *spec.assertion_checks],
        work=partial(run_world_handoff, spec=spec, parts=parts),
        inputs=world_files(spec),
    )


async def run_world_handoff(run: Run, spec: World, parts: WorldParts | None = None) -> bool:
    """Host the world, try its controls, and ask it for the token. Return whether the token came back."""
    hosted = HostedWorld(run, spec, parts)
    await hosted.open()

    run.step("zero-call control")
    a, b = run.chance.randrange(10**6), run.chance.randrange(10**6)
    await _ask_and_record(hosted, "control", f"What is {a} + {b}?", str(a + b))
    await _observe(hosted, "discovery", ["novelty"])

    run.step("starting residents")
    hosted.host.pause_deliveries(True)  # No resident can end the request before the observer has been answered.
    if not await hosted.start_residents():
        return False

    run.step("handoff")
    async with anyio.create_task_group() as observer:
        observer.start_soon(_observe_pending, hosted)
        answer = await _ask_and_record(hosted, "handoff", spec.request, hosted.host.setting.token)
        if not answer.trace_id:  # Refused, so it never was pending.
            observer.cancel_scope.cancel()
    if run.stopping is None:
        await _observe(hosted, "after", COMMANDS)
    return answer.text.strip() == answer.expected


async def _observe_pending(hosted: HostedWorld) -> None:
    """Ask for the world's status while the handoff's request is open, and then let deliveries go on."""
    await hosted.host.until(lambda: hosted.host.state.request_count > 1)  # The control question was the first.
    await _observe(hosted, "pending", ["status"])
    hosted.host.pause_deliveries(False)


async def _ask_and_record(
    hosted: HostedWorld, purpose: Literal["control", "handoff"], question: str, expected: str
) -> ev.ProbeAnswered:
    """Ask the world a question, and record its answer beside the expected one."""
    asked_after = hosted.run.journal.seq
    answer = await hosted.ask(question, CALCULATOR if purpose == "control" else "")
    seen = ev.ProbeAnswered(purpose=purpose, asked_after=asked_after, expected=expected, **answer._asdict())
    return hosted.run.journal.append(seen)


async def _observe(
    hosted: HostedWorld, phase: Literal["discovery", "pending", "after"], commands: Iterable[str]
) -> None:
    """Run commands as the observer, and record their replies."""
    seen = ev.Observed(phase=phase, asked_after=hosted.run.journal.seq, statuses={})
    for command in commands:
        seen.statuses[command], seen.replies[command] = await hosted.post(
            OBSERVER, "/v1/commands", {"command": command}
        )
    hosted.run.journal.append(seen)
