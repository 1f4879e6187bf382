"""Running a suite in each arm: raw, through the gateway, and raw again if those two differ.

Every arm gets the same address and key, so that neither can make a result differ.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from starlette.types import Receive, Scope, Send

from qualify.base import jsonio
from qualify.base.errors import EXIT_CODES, UsageError
from qualify.base.http import is_loopback
from qualify.base.jsonio import Json
from qualify.base.output import Output
from qualify.base.process import require_program
from qualify.checks import ids_of
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.gateway.routes import ProviderAccess
from qualify.report.model import Report
from qualify.run.children import RunChild, client_variables, command_subject, private_output
from qualify.run.execution import execute_run
from qualify.run.fingerprint import command_files
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.observing import observer_variables
from qualify.run.options import Options
from qualify.run.setup import resolve_for_command
from qualify.run.supervisor import Supervisor
from qualify.upstreams.protocol import Outgoing, RequestChangingUpstream
from qualify.wire import Wire
from qualify.workloads.parity.cases import JUNIT_COPY_PREFIX, ParityCase, read_junit_cases
from qualify.workloads.parity.checks import GATEWAY, RAW, REPEAT, differences, request_shape
from qualify.workloads.parity.eve import SummaryWatch, read_eve
from qualify.workloads.parity.events import ArmEnded, ArmStarted
from qualify.workloads.parity.relay import ByteRelay
from qualify.workloads.parity.rubric import ParityRubric
from qualify.workloads.parity.witness import build_witness, write_witness

_UNMETERED = "the raw arm's calls have no output cap: an upstream that is not on loopback needs --allow-unmetered"
RESULT_CAP_BYTES = 2**26

# Stands for a gateway that changes requests without owning up, to show that parity would catch one.
Tamper = Callable[[Outgoing], Outgoing]


async def run_parity(
    options: Options,
    command: Sequence[str],
    supervisor: Supervisor | None = None,
    *,
    allow_unmetered: bool = False,
    tamper: Tamper = lambda request: request,
) -> tuple[Report, Json]:
    """Run a suite's arms, and return the report and the witness."""
    require_program(command)
    setup, supervisor = resolve_for_command(options), supervisor or Supervisor()
    if not (options.rehearse or allow_unmetered):
        setup = setup.with_sources(_only_on_loopback)
        if all(source.lack for source in setup.routes.sources.values()):
            raise UsageError(_UNMETERED)

    report = await execute_run(setup, parity_job(command, tamper), supervisor)
    directory = Path(report.directory)
    if problem := write_witness(directory, report):
        supervisor.warn(problem)
        if report.ok:
            report = report.model_copy(
                update={"verdict": "unknown", "exit_code": EXIT_CODES["unknown"], "cause": problem}
            )
            supervisor.outcome["cause"] = problem
    return report, build_witness(Evidence.load(directory), report)


def _only_on_loopback(wire: Wire, source: ProviderAccess) -> ProviderAccess:
    """Bar a provider that is not on loopback, since the raw arm's calls have no output cap."""
    return source if source.lack or is_loopback(source.base_url) else source._replace(lack=_UNMETERED)


def parity_job(command: Sequence[str], tamper: Tamper = lambda request: request) -> Job:
    """Return the job that runs the command in each arm. `{junit}` in it stands for that arm's result file."""
    return Job(
        rubric=ParityRubric(),
        subject=command_subject(command),
        check_ids=ids_of(*ParityRubric.checks),
        work=lambda run: _Arms(run, command, tamper).compare(),
        inputs=command_files("the command's", command),
    )


class _Arms:
    """Runs the arms in turn. It is also the ASGI app that the suite calls, which passes on to the current arm's."""

    def __init__(self, run: Run, command: Sequence[str], tamper: Tamper) -> None:
        self._run, self._command = run, command
        self._sent: list[bytes] = []
        self._is_out_of_room = False  # A limit has refused a call, so one more arm could show nothing.
        self._noting = run.setup.wrapped(lambda upstream: RequestChangingUpstream(upstream, self._note_sent))
        self._key = run.gateway.issue_key(
            self._noting.wrapped(lambda upstream: RequestChangingUpstream(upstream, tamper)).caller(TARGET)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def _note_sent(self, request: Outgoing) -> Outgoing:
        """Keep a copy of a request. This sits below the gateway, so that it sees what really left."""
        if request.data and request.address.dialect:
            self._sent.append(request.data)
        return request

    def _note_a_limit(self, event: ev.Event) -> None:
        if isinstance(event, ev.CallRefused) and event.by_limit:
            self._is_out_of_room = True

    async def compare(self) -> None:
        """Run both arms. If they differ, run the raw one again, to see whether the suite differs from itself."""
        self._url = await self._run.serve(self)
        self._run.journal.listeners.append(self._note_a_limit)
        await self._run_arm(RAW)
        if not self._is_out_of_room:
            await self._run_arm(GATEWAY)
        self._run.journal.flush()
        if not self._is_out_of_room and differences(Evidence.load(self._run.directory.path)):
            await self._run_arm(REPEAT)
        else:
            self._write_witness_or_stop()

    def _write_witness_or_stop(self) -> None:
        """Write the witness so far, or stop the run while the evidence can still say why.

        The witness is what parity is run for.
        """
        self._run.journal.flush()
        if problem := write_witness(self._run.directory.path, None):
            self._run.stop("disk", detail=problem)

    async def _run_arm(self, arm: str) -> None:
        """Run the suite once, and record its results and its requests."""
        run = self._run
        relay = ByteRelay(run.gateway, self._noting, arm, self._key)
        if run.stopping:
            return
        run.step(f"{arm} arm")
        junit = run.directory.private(f"{arm}.xml").resolve()
        argv = [word.replace("{junit}", str(junit)) for word in self._command]
        stdout = private_output(run, f"{arm}.out", cap=RESULT_CAP_BYTES)
        stderr = private_output(run, f"{arm}.err")
        result_path = junit if argv != list(self._command) else stdout.path.resolve()
        run.journal.append(ArmStarted(arm=arm, command=argv, result_path=str(result_path)))
        self._write_witness_or_stop()
        if run.stopping:
            return

        self._sent = []
        eve = SummaryWatch()
        stdout.readers.append(eve)
        with suppress(OSError):
            junit.unlink()  # Whatever is there is not this arm's.
        self._app = run.gateway if arm == GATEWAY else relay
        variables = client_variables(run.setup, run.setup.route, self._url, self._key)
        variables |= observer_variables(run.setup, await run.gateway_origin(), self._key, variables)  # In both arms.
        started = run.elapsed_s()
        try:
            exited = await RunChild(run, arm, argv, variables, stdout=stdout, stderr=stderr).wait()
        finally:
            with suppress(OSError):  # The suite wrote it, so it is neither private nor redacted yet.
                junit.chmod(0o600)
                junit.write_bytes(run.setup.redactor.data(junit.read_bytes()))
        await run.gateway.drained()
        cases, problem = _read_results(junit if result_path == junit else None, stdout, eve)
        bodies = list(map(_json_or_hex, self._sent))
        ended = ArmEnded(
            arm=arm,
            exit_code=exited.code,
            duration_s=round(run.elapsed_s() - started, 3),
            problem=problem,
            cases=list(map(asdict, cases)),
            sent=list(map(jsonio.digest, bodies)),
            shapes=list(map(request_shape, bodies)),
            calls=relay.calls,
        )
        run.journal.append(ended)


def _read_results(junit: Path | None, stdout: Output, eve: SummaryWatch) -> tuple[list[ParityCase], str]:
    """Return an arm's cases, or none and the reason why.

    eve's JSON has the severities that its JUnit lacks, so where both are given, both are compared.
    """
    from_eve = read_eve(stdout.text())
    if (junit is None or eve.has_results) and stdout.loss:
        return [], f"gave its results on stdout, but {stdout.loss}"
    if junit and eve.has_results and from_eve is None:
        return [], "printed eve JSON that can't be read"
    if junit is None:
        if from_eve is None:
            return [], "printed no eve JSON, and the command has no {junit}"
        return from_eve, ""
    if not os.path.isfile(junit):
        return [], "wrote no result file"
    try:
        cases = read_junit_cases(junit)
    except UsageError:
        return [], "wrote a result file that is not JUnit"
    if from_eve is None:
        return cases, ""
    copies = [replace(case, id=JUNIT_COPY_PREFIX + case.id) for case in cases]
    return [*from_eve, *copies], ""


def _json_or_hex(data: bytes) -> object:
    try:
        return jsonio.loads(data)
    except ValueError:
        return data.hex()
