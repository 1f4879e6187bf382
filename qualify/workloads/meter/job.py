"""Running the command."""

from collections.abc import Sequence
from functools import partial
from subprocess import STDOUT

from qualify.base.process import require_program
from qualify.checks import ids_of
from qualify.checks.static import STATIC
from qualify.evidence.events.run import TARGET
from qualify.run.children import RunChild, command_subject, gateway_variables, kept_output
from qualify.run.fingerprint import command_files
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve_for_command
from qualify.targets.checks import COMMAND_CHECKS
from qualify.workloads.meter.rubric import MeterRubric


def plan_meter(options: Options, command: Sequence[str]) -> tuple[Setup, Job]:
    require_program(command)
    return resolve_for_command(options), meter_job(command)


def meter_job(command: Sequence[str]) -> Job:
    async def work(run: Run) -> None:
        run.step("running the command")
        variables = await gateway_variables(run, TARGET)
        if run.supervisor.show_output:
            child = RunChild(run, TARGET, command, variables, stdout=run.supervisor.stdout_fd, stderr=None, stdin=None)
        else:
            child = RunChild(run, TARGET, command, variables, stdout=kept_output(run, "command.log"), stderr=STDOUT)
        await child.wait()

    inputs = command_files("the command's", command)
    return Job(
        rubric=MeterRubric(),
        subject=command_subject(command),
        check_ids=ids_of(*COMMAND_CHECKS, *STATIC),
        work=work,
        command=command,
        inputs=inputs,
        replan=partial(plan_meter, command=command),
    )
