"""Child processes as part of a run: recorded when they start and end, and never left behind."""

import os
import re
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import anyio

from qualify.base import process
from qualify.base.output import OUTPUT_CAP_BYTES, Output
from qualify.base.process import Child
from qualify.base.redaction import REDACTED
from qualify.evidence import events as ev
from qualify.gateway.route import Route
from qualify.run.chaining import chain_variables
from qualify.run.lifecycle import Run
from qualify.run.observing import observer_variables
from qualify.run.placeholders import placeholders
from qualify.run.setup import Setup
from qualify.wire import HOME_WIRE, WIRES

TAPED_VARIABLE = "QUALIFY_TAPED"
NO_INPUT = Path(os.devnull)
_NAME_OR_PATH = re.compile(r"[\w./][\w./-]{0,200}")  # Not a flag, and not prose.


def command_subject(command: Sequence[str]) -> str:
    """Name a command in a word or two. Its other arguments may be prompts, which reports leave out."""
    return " ".join(Path(word).name for word in command[:2] if _NAME_OR_PATH.fullmatch(word))


async def gateway_variables(run: Run, name: str, *, refusal: str = "") -> dict[str, str]:
    """Issue a key for a child, and return the variables that point every vendor's clients at this run's gateway.

    With a `refusal`, the gateway sends none of their requests on, and gives that as the reason.
    """
    setup = run.setup.refusing(refusal) if refusal else run.setup
    caller = setup.caller(name)
    key = run.gateway.issue_key(caller)
    inner_key = run.gateway.issue_key(setup.unlocked().caller(name)) if setup.has_default_lock else None
    return client_variables(setup, caller.route, await run.gateway_origin(), key, inner_key)


def client_variables(setup: Setup, route: Route, origin: str, key: str, inner_key: str | None = None) -> dict[str, str]:
    """Return the variables that make a child call the gateway at `origin` with `key`.

    A qualify inside the child calls with `inner_key`, if there is one.
    """
    variables = placeholders(setup, origin, key)
    variables |= chain_variables(
        setup.options, route, setup.routes, origin, mode=setup.mode, rehearsal=setup.rehearsal, key=inner_key
    )
    if setup.is_taped:
        variables[TAPED_VARIABLE] = "1"
    variables |= {name: value for wire in WIRES for name, value in wire.client_variables(origin, key).items()}
    return variables | observer_variables(setup, origin, key, variables)


def shell_argv(command: str) -> list[str]:
    """Return the arguments that run a command in a shell which stops at the first failure.

    A failure early in a script or a pipe must not be hidden by a later success.
    """
    if bash := shutil.which("bash"):
        return [bash, "-eo", "pipefail", "-c", command]
    return ["sh", "-e", "-c", command]


def shell_path() -> str:
    """Return a PATH on which `qualify`, and the Python that it runs on, are found."""
    return os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])


def private_output(run: Run, name: str, *, echo_fd: int | None = None, cap: int = OUTPUT_CAP_BYTES) -> Output:
    """Return an Output that keeps a child's redacted output under this name in the run's private folder."""
    return Output(run.directory.private(name), run.setup.redactor, echo_fd=echo_fd, cap=cap)


class RunChild:
    """A child process of a run. It starts at once, without the real keys, and is ended at shutdown at the latest.

    If it can't be started, nothing is raised: its exit event says why.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        argv: Sequence[str],
        variables: Mapping[str, str],
        *,
        stdout: Output | int | None,
        stderr: Output | int | None,
        stdin: Path | int | None = NO_INPUT,  # A descriptor is closed here.
        cwd: Path | None = None,
    ) -> None:
        self._run = run
        self._name = name
        self._stdout = stdout
        self._stderr = stderr
        self._child: Child | None = None
        self._start_error = ""
        self._exit: ev.ChildExited | None = None
        self._leftovers: list[str] = []
        self._ending = anyio.Lock(fast_acquire=True)
        run.closers.append(self._close)
        env = process.environment(run.setup.secrets, run.setup.hidden_variables, variables, run.setup.environment)
        # A real key among the arguments would lead around the gateway, so the run's own takes its place.
        argv = [run.setup.redactor.text(word, variables.get(HOME_WIRE.key_variables[0], REDACTED)) for word in argv]
        try:
            with nullcontext() if stdin is None else open(stdin, "rb") as given:  # Without one, it has qualify's own.
                self._child = run.setup.machine.child(argv, env, stdout=stdout, stderr=stderr, stdin=given, cwd=cwd)
        except (OSError, ValueError) as error:
            self._start_error = f"could not be started ({getattr(error, 'strerror', error)})"
        run.journal.append(ev.ChildStarted(name=name, argv=list(argv), pid=self._child.pid if self._child else 0))

    @property
    def has_exited(self) -> bool:
        return self._child is None or self._child.code is not None

    async def wait(self) -> ev.ChildExited:
        """Wait until it exits by itself, and then end whatever it left running."""
        await self.until_exit()
        return await self.end()

    async def until_exit(self) -> None:
        if self._child:
            await self._child.exited.wait()

    async def end(self) -> ev.ChildExited:
        """End it and its descendants, and return its exit event.

        That is recorded once, however often this is called.
        """
        with anyio.CancelScope(shield=True):
            async with self._ending:
                self._exit = self._exit or await self._end_and_record()
        assert self._exit
        return self._exit

    async def _end_and_record(self) -> ev.ChildExited:
        child = self._child
        ended_by_run = child is not None and child.code is None
        if child:
            self._leftovers = [f"process {pid} of {self._name}" for pid in await child.end()]
        exited = ev.ChildExited(
            name=self._name,
            code=child.code if child else None,
            ended_by_run=ended_by_run,
            error=self._start_error or (process.describe_exit(child.code) if child else ""),
            last_line=self._stdout.last_line if isinstance(self._stdout, Output) else "",
            last_error=self._stderr.last_line if isinstance(self._stderr, Output) and child and child.code else "",
        )
        return self._run.journal.append(exited)

    async def _close(self) -> list[str]:
        await self.end()
        return self._leftovers
