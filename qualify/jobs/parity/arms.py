"""Running the arms. Every arm gets the same address and key, so that neither can differ in a result."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from qualify import jsonio
from qualify.checks.parity import GATEWAY, RAW, REPEAT, differences, request_shape
from qualify.checks.run import STATIC_PLAN
from qualify.errors import UsageError
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.gateway.route import is_loopback
from qualify.gateway.server import Caller, Gateway
from qualify.jobs.parity.cases import TWIN, Case, read_junit_cases
from qualify.jobs.parity.eve import read_eve
from qualify.jobs.parity.relay import ByteRelay
from qualify.jobs.parity.witness import write_witness
from qualify.jsonio import Json
from qualify.process import require_program
from qualify.report.model import Report
from qualify.run.children import COMMAND, RunChild, command_subject, kept_output
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.fingerprint import command_files
from qualify.run.lifecycle import Job, Run
from qualify.run.options import Options, chain_variables, resolve

PLAN = ["parity.measured", "parity.cases", "parity.exit_code", "parity.requests", *STATIC_PLAN]
RESULT_CAP_BYTES = 2**26


async def run_parity(
    options: Options,
    command: Sequence[str],
    control: Control | None = None,
    *,
    allow_unmetered: bool = False,
    gateway: type[Gateway] = Gateway,
) -> tuple[Report, Json]:
    """Returns the report and the witness."""
    require_program(command)
    setup, control = resolve(options), control or Control()
    if not (options.rehearse or allow_unmetered or is_loopback(setup.route.base_url)):
        raise UsageError("the raw arm has no budget: an upstream that is not on loopback needs --allow-unmetered")

    report = await conduct(setup, replace(parity_job(command), gateway=gateway), control)
    return report, write_witness(Path(report.directory), report, control)


def parity_job(command: Sequence[str]) -> Job:
    return Job(
        name="parity",
        subject=command_subject(command),
        plan=PLAN,
        work=lambda run: _Arms(run, command).compare(),
        inputs=command_files("the command's", command),
    )


class _Arms:
    def __init__(self, run: Run, command: Sequence[str]) -> None:
        self._run, self._command = run, command
        self._key = run.gateway.issue_key(Caller(COMMAND, run.setup.route))
        self._app: ASGIApp = run.gateway
        self._url = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def compare(self) -> None:
        self._url = await self._run.serve(self)
        await self._arm(RAW)
        await self._arm(GATEWAY)
        self._run.journal.flush()
        if differences(Evidence.load(self._run.directory.path)):
            await self._arm(REPEAT)

    async def _arm(self, arm: str) -> None:
        run, relay = self._run, ByteRelay(self._run.services.upstream, self._key)
        if run.stopping:
            return
        run.step(f"{arm} arm")
        junit = run.directory.private(f"{arm}.xml").resolve()
        argv = [word.replace("{junit}", str(junit)) for word in self._command]
        stdout, stderr = kept_output(run, f"{arm}.out", cap=RESULT_CAP_BYTES), kept_output(run, f"{arm}.err")
        result_path = junit if argv != list(self._command) else stdout.path.resolve()
        run.journal.append(ev.ArmStarted(arm=arm, command=argv, result_path=str(result_path)))
        run.journal.flush()
        write_witness(run.directory.path, None, run.control)

        sent: list[bytes] = []
        run.services.upstream.tap = sent.append
        self._app = run.gateway if arm == GATEWAY else relay
        variables = {"OPENAI_BASE_URL": f"{self._url}/v1", "OPENAI_API_KEY": self._key}
        variables |= chain_variables(run.setup, f"{self._url}/v1")
        started = time.monotonic()
        try:
            exited = await RunChild(run, arm, argv, variables, stdout=stdout, stderr=stderr).wait()
        finally:
            with suppress(OSError):  # The suite wrote it, so it is neither private nor redacted yet.
                junit.chmod(0o600)
                junit.write_bytes(run.setup.redactor.data(junit.read_bytes()))
        await run.gateway.drained()
        cases, problem = _results(junit if result_path == junit else None, stdout.text())
        bodies = list(map(_parsed, sent))
        ended = ev.ArmEnded(
            arm=arm,
            exit_code=exited.code,
            duration_s=round(time.monotonic() - started, 3),
            problem=problem,
            cases=list(map(asdict, cases)),
            sent=list(map(jsonio.digest, bodies)),
            shapes=list(map(request_shape, bodies)),
            calls=relay.calls,
        )
        run.journal.append(ended)


def _results(junit: Path | None, stdout: str) -> tuple[list[Case], str]:
    """eve's JSON has the severities that its JUnit lacks, so where both are given, both are compared."""
    from_eve = read_eve(stdout)
    if junit is None:
        return from_eve or [], "" if from_eve is not None else "printed no eve JSON, and the command has no {junit}"
    if not junit.exists():
        return [], "wrote no result file"
    try:
        cases = read_junit_cases(junit)
    except UsageError:
        return [], "wrote a result file that is not JUnit"
    if from_eve is None:
        return cases, ""
    return [*from_eve, *(Case(TWIN + case.id, case.verdict, case.assertions, case.details) for case in cases)], ""


def _parsed(data: bytes) -> object:
    try:
        return jsonio.loads(data)
    except ValueError:
        return data.hex()
