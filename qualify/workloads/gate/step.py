"""Running one step, and recording what it showed."""

import json
import math
import os
import re
import shutil
import sysconfig
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import STDOUT

import anyio

from qualify.base.errors import UsageError
from qualify.base.files import write_private
from qualify.base.jsonio import Json
from qualify.base.junit import read_junit
from qualify.evidence import events as ev
from qualify.ledger.store import ledger_path
from qualify.run.children import RunChild, gateway_variables, kept_output
from qualify.run.lifecycle import Run
from qualify.run.supervisor import PROVOKED_VARIABLE, RECEIPT_VARIABLE
from qualify.workloads.gate.spec import StepSpec

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


async def run_step(run: Run, step: StepSpec, number: int) -> None:
    name, stem = f"step.{step.name}", f"{number:02}-{re.sub(r'[^A-Za-z0-9_-]+', '-', step.name)}"
    output, receipt = kept_output(run, f"{stem}.log"), run.directory.private(f"{stem}.receipt").absolute()
    write_private(receipt, "")
    variables = {
        RECEIPT_VARIABLE: str(receipt),
        PROVOKED_VARIABLE: "1" if run.started.provoked else "",
        "QUALIFY_LEDGER": str(ledger_path(run.setup.options.ledger)),
        "PATH": os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")]),  # So that `qualify` is found.
        **(await gateway_variables(run, name) if step.live else {}),
    }
    # A failure early in a script or a pipe must not be hidden by a later success.
    shell = [bash, "-eo", "pipefail"] if (bash := shutil.which("bash")) else ["sh", "-e"]
    junit_before = _written_at(step.junit)
    child = RunChild(run, name, [*shell, "-c", step.run], variables, stdout=output, stderr=STDOUT)
    with anyio.move_on_after(step.timeout) as timer:
        await child.wait()
    if timer.cancelled_caught:
        run.journal.append(ev.StepTimedOut(name=step.name))
    exited = await child.end()
    if run.stopping and exited.ended_by_run:
        return
    ended = ev.StepEnded(
        name=step.name,
        output=f"private/{output.path.name}",
        nested=_last_receipt(receipt),
        number=_number(step.pattern, output.text()) if step.pattern is not None else None,
        tests=_tests(Path(step.junit)) if step.junit and _written_at(step.junit) != junit_before else None,
    )
    receipt.unlink(missing_ok=True)
    run.journal.append(ended)


def _written_at(path: str | None) -> int | None:
    """A result file that is left over from an earlier run shows nothing about this one."""
    return os.stat(path).st_ctime_ns if path and os.path.exists(path) else None


def _last_receipt(path: Path) -> Json | None:
    with suppress(OSError, ValueError, IndexError):
        return dict(json.loads(path.read_text().splitlines()[-1]))
    return None


def _number(pattern: str, text: str) -> float | None:
    with suppress(ValueError, IndexError):
        number = float(re.findall(pattern, _COLOUR.sub("", text), re.MULTILINE)[-1])
        return number if math.isfinite(number) else None
    return None


def _tests(path: Path) -> dict[str, int] | None:
    try:
        return dict(Counter(str(case.outcome) for case in read_junit(path).cases))
    except UsageError:
        return None
