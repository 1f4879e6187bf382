"""Any command under the budget, the attempt cap, the deadline and the route lock."""

from collections.abc import Sequence

from qualify.checks.run import STATIC_PLAN
from qualify.process import require_program
from qualify.report.model import Report
from qualify.run.children import COMMAND, RunChild, command_subject, gateway_variables
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.fingerprint import command_files
from qualify.run.lifecycle import Job, Run
from qualify.run.options import Options, resolve

PLAN = ["command.succeeded", "calls.admitted", "calls.completed", *STATIC_PLAN]


async def run_meter(options: Options, command: Sequence[str], control: Control | None = None) -> Report:
    require_program(command)
    return await conduct(resolve(options), meter_job(command), control)


def meter_job(command: Sequence[str]) -> Job:
    async def work(run: Run) -> None:
        run.step("running the command")
        variables = await gateway_variables(run, COMMAND)
        await RunChild(
            run, COMMAND, command, variables, stdout=run.control.stdout_fd, stderr=None, keep_stdin=True
        ).wait()

    inputs = command_files("the command's", command)
    return Job(
        name="meter", subject=command_subject(command), plan=PLAN, work=work, graded_on_content=False, inputs=inputs
    )
