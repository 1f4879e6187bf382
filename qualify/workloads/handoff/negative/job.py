"""Repeating a handoff with its holder cut off."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from qualify.checks import ids_of
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.nested import run_nested
from qualify.workloads.handoff.negative.rubric import NegativeRubric
from qualify.workloads.token import NEGATIVE_CONTROL, negative_run_passed


def negative_job(subject: str, work: Callable[[Run], Awaitable[bool]]) -> Job:
    """Return the negative control's job. `work` runs the handoff with its holder cut off."""
    rubric = NegativeRubric()
    return Job(rubric=rubric, subject=subject, check_ids=ids_of(*rubric.checks), work=work, in_history=False)


def with_negative(job: Job, negative: Job) -> Job:
    """Return the job followed by its negative control, which runs only if the token came back."""

    async def both(run: Run) -> None:
        if await job.work(run):
            run.step("negative control")
            await run.end_participants()
            await run_nested(run, NEGATIVE_CONTROL, negative)

    return replace(
        job,
        why_only_once="--negative-control goes with one handoff, not with --trials",
        check_ids=[*job.check_ids, negative_run_passed.id],
        work=both,
    )
