"""The job of `qualify meter`: running a user's command through the gateway."""

from collections.abc import Sequence
from functools import partial

from qualify.base.process import require_program
from qualify.checks import ids_of
from qualify.checks.static import STATIC
from qualify.evidence.events.run import TARGET
from qualify.run.children import command_subject, gateway_variables
from qualify.run.fingerprint import command_files
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve_for_command
from qualify.targets.checks import COMMAND_CHECKS
from qualify.targets.command import CommandTarget
from qualify.targets.target import run_once
from qualify.workloads.meter.rubric import MeterRubric


def plan_meter(options: Options, command: Sequence[str]) -> tuple[Setup, Job]:
    """Return the setup and the job for metering a command. Raises UsageError if there is no such program."""
    require_program(command)
    return resolve_for_command(options), meter_job(command)


def meter_job(command: Sequence[str]) -> Job:
    """Return the job that runs a command once, with its clients pointed at the gateway."""

    async def work(run: Run) -> None:
        run.step("running the command")
        variables = await gateway_variables(run, TARGET)
        await run_once(run, CommandTarget(run, command, variables, reads="nothing"), None)

    inputs = command_files("the command's", command)
    return Job(
        rubric=MeterRubric(),
        subject=command_subject(command),
        check_ids=ids_of(*COMMAND_CHECKS, *STATIC),
        work=work,
        command=command,
        inputs=inputs,
        picks_its_models=True,
        replan=partial(plan_meter, command=command),
    )
