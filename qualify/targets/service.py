"""A crew that converses over HTTP: one that the run starts and stops, or one that is already up."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from subprocess import STDOUT
from typing import NamedTuple

import anyio
import httpx

from qualify.base.errors import UsageError
from qualify.base.files import write_private
from qualify.base.http import http_client
from qualify.evidence import events as ev
from qualify.run.children import RunChild, private_output
from qualify.run.lifecycle import Run
from qualify.targets.ports import free_port, is_listening
from qualify.targets.protocols import PROTOCOLS
from qualify.targets.protocols.endpoint import Endpoint, NoAnswer, ServiceProtocol
from qualify.targets.spec import ServiceTable
from qualify.targets.target import ERROR_FILE, OUTPUT_FILE, QUIET_S, CannotConverse, TurnFailed, fail_if_crashed

_POLL_S = 0.02  # There is no event for a port that begins to listen.
_DEATH_S = 0.3  # How long after a broken connection its process may be found dead.
_MOST_SHOWN_CHARS = 2000  # Of the response in a turn that failed.


class ServiceCommand(NamedTuple):
    """How to start a service."""

    argv: Sequence[str]
    variables: Mapping[str, str]
    folder: Path


class ServiceTarget:
    """Sends each turn in the service's protocol. Its output is its replies, and what it prints is only its log."""

    not_ready = "was not listening on its port"
    has_left = False

    def __init__(
        self,
        run: Run,
        service: ServiceTable,
        values: Mapping[str, str],
        token: str,
        command: ServiceCommand | None,
        check_stubs: Callable[[], None],
    ) -> None:
        """`check_stubs` is called before the first turn, and raises CannotConverse if a real tool might run."""
        self.output = bytearray()
        self._run = run
        self._service = service
        self._values = values
        self._token = token
        self._command = command
        self._check_stubs = check_stubs
        self._log = private_output(run, ERROR_FILE)
        self._child: RunChild | None = None
        self._endpoint: Endpoint | None = None
        self._protocol: ServiceProtocol | None = None
        self._held = AsyncExitStack()
        self._news = anyio.Event()
        self._has_called_a_model = False
        self.may_overlap = service.settle is None
        run.journal.listeners.append(self._notice)

    async def start(self) -> None:
        port = self._held.enter_context(free_port()) if self._service.needs_a_port else 0
        session = str(uuid.UUID(int=self._run.chance.getrandbits(128), version=4))
        url = httpx.URL(self._service.url_for(port, session))
        if self._command:
            await self._start_and_wait(self._command, url.host, url.port or (443 if url.scheme == "https" else 80))
        self._check_stubs()
        try:
            client = await self._held.enter_async_context(http_client(str(url)))
        except UsageError as error:
            raise CannotConverse(str(error), "Correct that variable.") from None
        self._endpoint = Endpoint(client, url, self._token, session)
        self._protocol = PROTOCOLS[self._service.protocol](self._endpoint, self._service, self._values)

    async def _start_and_wait(self, command: ServiceCommand, host: str, port: int) -> None:
        if await is_listening(host, port):
            hint = "Stop it, or write {port} in the url and have the service listen on $PORT."
            raise CannotConverse(f"something else is listening on port {port} already", hint)
        variables = {**command.variables, "PORT": str(port), "PYTHONUNBUFFERED": "1"}
        self._child = RunChild(
            self._run, ev.CREW, command.argv, variables, stdout=self._log, stderr=STDOUT, cwd=command.folder
        )
        while not await is_listening(host, port):
            if ending := await self._ending_within(_POLL_S):
                raise TurnFailed(f"it {ending} before it listened on $PORT")

    async def _ending_within(self, seconds: float) -> str:
        """Say how the service's process ended, if it has by then."""
        assert self._child
        with anyio.move_on_after(seconds):
            await self._child.until_exit()
            return (await self._child.end()).error
        return ""

    def as_sent(self, message: str) -> str:
        return message

    def take_aside(self) -> str:
        return ""

    async def send(self, message: str | None) -> str:
        assert self._protocol and self._endpoint
        try:
            reply = await self._protocol.turn(message or "")
        except TurnFailed as failure:
            self._add_to_output(self._endpoint.said_before_failing)
            if isinstance(failure, NoAnswer):
                await self._explain(failure)
            raise
        self._add_to_output(reply)
        return reply

    async def settle(self) -> None:
        if self._service.settle is not None:
            await self._until_quiet(self._service.settle)

    async def _explain(self, failure: NoAnswer) -> None:
        """Raise a better cause for a connection that failed, if there is one."""
        if self._child and (ending := await self._ending_within(_DEATH_S)):
            raise TurnFailed(f"it {ending}")
        if not self._child and not self.output and failure.is_unreachable:
            raise CannotConverse(f"the service is not up: {failure}", "Start it, or correct its url.")

    def _add_to_output(self, text: str) -> None:
        self.output += f"{text}\n".encode(errors="replace") if text else b""

    async def finish(self) -> None:
        """Wait for what it goes on doing after its last reply, which stopping it would hide."""
        if self._service.settle is None and (self._child or self._service.metered):
            await self._until_quiet(QUIET_S)
        if self._child:
            await fail_if_crashed(self._child)
        elif self._service.metered and not self._has_called_a_model:
            hint = "Give --gateway-port, and start the service with that address. Or else write metered = false."
            raise CannotConverse("no model call of the service's crossed the gateway", hint)

    async def _until_quiet(self, seconds: float) -> None:
        """Wait until no call is open and nothing has been recorded for that long."""
        while True:
            await self._run.gateway.drained()
            self._news = anyio.Event()
            with anyio.move_on_after(seconds):
                await self._news.wait()
            if not self._news.is_set():
                return

    def _notice(self, event: ev.Event) -> None:
        self._news.set()
        self._has_called_a_model |= isinstance(event, ev.CallAdmitted | ev.CallRefused) and event.caller != ev.USER

    def unanswered(self) -> str:
        sent = self._endpoint.last_body.decode(errors="replace") if self._endpoint else ""
        return f"{self._run.setup.redactor.error(sent)[:_MOST_SHOWN_CHARS]}\n{self._log.last_line}".strip()

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._child:
                await self._child.end()
            await self._held.aclose()
        try:
            write_private(self._run.directory.private(OUTPUT_FILE), self._run.setup.redactor.text(self.output.decode()))
        except OSError as error:
            self._run.lose_disk(str(error.strerror))
