"""Running one step, and recording what it showed."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from subprocess import STDOUT

import anyio

from qualify.base.errors import UsageError
from qualify.base.junit import read_junit
from qualify.base.output import Output
from qualify.base.redaction import Redactor
from qualify.base.text import printable
from qualify.ledger.store import ledger_path
from qualify.run.children import RunChild, gateway_variables, private_output, shell_argv, shell_path
from qualify.run.lifecycle import Run
from qualify.run.supervisor import PROVOKED_VARIABLE, RECEIPT_VARIABLE
from qualify.workloads.gate.events import StepEnded, StepTimedOut
from qualify.workloads.gate.pattern import NumberSearch
from qualify.workloads.gate.spec import StepSpec

MOST_NAMED_TESTS = 20
_LONGEST_TEST_NAME = 120
_NOT_LIVE = "this step of the gate is not marked live, so it may call no model"
_LEAST_MATCH_S = 1  # A step that ends just in time still gets its pattern matched.


async def run_step(run: Run, step: StepSpec, number: int) -> None:
    """Run a step within its timeout, and record its nested result, tests and number. `number` names its log."""
    output = private_output(run, f"{number:02}-{re.sub(r'[^A-Za-z0-9_-]+', '-', step.name)}.log")
    ended = StepEnded(name=step.name, output=f"private/{output.path.name}", nested=None, number=None, tests=None)
    junit_before = _file_version(step.junit)
    with ExitStack() as stack:
        receipt = stack.enter_context(_receipt_file())
        search = None if step.pattern is None else stack.enter_context(closing(NumberSearch(step.pattern, output)))
        child = await _start(run, step, output, receipt)
        with anyio.move_on_after(step.timeout) as timer:
            await child.wait()
        if timer.cancelled_caught:
            run.journal.append(StepTimedOut(name=step.name))
            ended.held_up = bool(search and search.holds_up_output)
        exited = await child.end()
        if run.stopping and exited.ended_by_run:
            return
        _note_receipt(ended, receipt)
        if step.junit and _file_version(step.junit) not in (None, junit_before):
            _note_tests(ended, Path(step.junit), run.setup.redactor)
        try:
            if search and exited.code in (0, 2) and not timer.cancelled_caught:
                with anyio.CancelScope(deadline=max(timer.deadline, anyio.current_time() + _LEAST_MATCH_S)):
                    await search.finish()
                ended.number = search.number
        finally:  # What the step showed is kept even if the run ends during the match.
            problems = {"number": search.problem if search else "", "log": output.problem}
            ended.lost |= {what: why for what, why in problems.items() if why}
            run.journal.append(ended)
    if output.problem:
        run.supervisor.warn(f"the output of step {step.name} is not all in {ended.output}: {output.problem}")


async def _start(run: Run, step: StepSpec, output: Output, receipt: str) -> RunChild:
    name = f"step.{step.name}"
    variables = {
        RECEIPT_VARIABLE: receipt,
        PROVOKED_VARIABLE: "1" if run.started.provoked else "",
        "QUALIFY_LEDGER": str(ledger_path(run.setup.options.ledger)),
        "PATH": shell_path(),
        **await gateway_variables(run, name, refusal="" if step.live else _NOT_LIVE),
    }
    return RunChild(run, name, shell_argv(step.run), variables, stdout=output, stderr=STDOUT)


@contextmanager
def _receipt_file() -> Iterator[str]:
    """Yield the path of a temporary file in which a nested qualify gives its result.

    It is kept apart from the logs, so that it does not share their fate. One that can't be made reads as lost.
    """
    path = ""
    with suppress(OSError):
        descriptor, path = tempfile.mkstemp(prefix="qualify-receipt-")
        os.close(descriptor)
    try:
        yield path
    finally:
        with suppress(OSError):
            os.unlink(path)


def _note_receipt(ended: StepEnded, path: str) -> None:
    """Put the last result in the receipt file into the event."""
    try:
        lines = Path(path).read_bytes().splitlines()
        ended.nested = dict(json.loads(lines[-1])) if lines else None
    except (OSError, ValueError, TypeError):
        ended.lost["receipt"] = "the file in which a nested qualify gives its result could not be written or read"


def _file_version(path: str | None) -> tuple[int, ...] | None:
    """Return what changes when a file is written, or None if there is no file.

    A result file left over from an earlier run shows nothing about this one, even with a new mode or owner.
    """
    found = os.stat(path) if path and os.path.isfile(path) else None
    return (found.st_ino, found.st_mtime_ns, found.st_size) if found else None


def _note_tests(ended: StepEnded, path: Path, redactor: Redactor) -> None:
    """Put a JUnit file's counts, and the names of its first failing tests, into the event."""
    try:
        cases = read_junit(path).cases
    except UsageError as error:
        ended.lost["tests"] = f"its JUnit could not be read: {error}"
        return
    ended.tests = dict(Counter(str(case.outcome) for case in cases))
    failed = [case.id for case in cases if case.outcome in ("failed", "error")]
    ended.failed_tests = [_short_name(redactor.text(name)) for name in failed[:MOST_NAMED_TESTS]]


def _short_name(name: str) -> str:
    """Shorten a test's name in the middle, since the tests of one module differ only at the end."""
    name = printable(" ".join(name.split())) or "(unnamed)"
    half = _LONGEST_TEST_NAME // 2
    return name if len(name) <= _LONGEST_TEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
