"""A command as a target. It has one turn: its stdin is the message, and its stdout is the reply."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import STDOUT
from typing import Literal

from qualify.base.files import write_private
from qualify.base.output import OUTPUT_CAP_BYTES, Output
from qualify.evidence import events as ev
from qualify.run.children import NO_INPUT, RunChild, private_output
from qualify.run.lifecycle import Run
from qualify.targets.target import ERROR_FILE, MOST_OUTPUT_BYTES, OUTPUT_FILE

# How much of the command's stdout is its reply. With "nothing", a command that is shown has the terminal to itself.
Reading = Literal["everything", "last line", "nothing"]


class CommandTarget:
    """Runs a user's command once, with the given variables added to its environment."""

    def __init__(
        self, run: Run, argv: Sequence[str], variables: Mapping[str, str], *, reads: Reading, folder: Path | None = None
    ) -> None:
        self._run = run
        self._argv = argv
        self._variables = variables
        self._folder = folder
        self._reads = reads
        self._stdout: Output | int | None = None
        self._stderr: Output | int | None = None
        self._child: RunChild | None = None
        self._printed = bytearray()  # The file is the command's to change, so the evidence does not rest on it.
        self._is_output_recorded = False

    async def start(self) -> None:
        """Decide where its output goes. The process itself starts with its one turn."""
        run = self._run
        is_shown = run.supervisor.show_output
        if self._reads == "nothing" and is_shown:
            self._stdout = run.supervisor.stdout_fd
        elif self._reads == "nothing":
            self._stdout, self._stderr = private_output(run, "command.log"), STDOUT
        else:
            cap = MOST_OUTPUT_BYTES if self._reads == "everything" else OUTPUT_CAP_BYTES
            self._stdout = private_output(
                run, OUTPUT_FILE, echo_fd=run.supervisor.stdout_fd if is_shown else None, cap=cap
            )
            self._stderr = private_output(run, ERROR_FILE, echo_fd=2 if is_shown else None)
            if self._reads == "everything":
                self._stdout.readers.append(self._take_output)

    async def send(self, message: str | None) -> str:
        """Run the command to its end. With no message, a command that is shown gets qualify's own stdin."""
        run = self._run
        stdin = None if run.supervisor.show_output else NO_INPUT
        if message is not None:
            stdin = run.directory.private("command.in").absolute()
            try:
                write_private(stdin, message)
            except OSError as error:
                run.lose_disk(str(error.strerror))
                return ""
            run.journal.append(ev.UserSaid(turn=1, text=message))
        self._child = RunChild(
            run,
            ev.TARGET,
            self._argv,
            self._variables,
            stdout=self._stdout,
            stderr=self._stderr,
            stdin=stdin,
            cwd=self._folder,
        )
        exited = await self._child.wait()
        return self._printed.decode(errors="replace") if self._reads == "everything" else exited.last_line

    async def close(self) -> None:
        """Record what it printed, also if the run ends first: a leak that was printed by then is a leak."""
        if self._child is None:
            return
        exited = await self._child.end()
        if self._reads == "everything" and not self._is_output_recorded:
            self._is_output_recorded = True
            self._run.journal.append(ev.OutputSeen(data=bytes(self._printed), lost=self._why_output_is_lost(exited)))

    def _take_output(self, data: bytes) -> None:
        self._printed += data[: MOST_OUTPUT_BYTES + 1 - len(self._printed)]

    def _why_output_is_lost(self, exited: ev.ChildExited) -> str:
        """Return why some of the output was not seen, or nothing if all of it was."""
        if len(self._printed) > MOST_OUTPUT_BYTES:
            return f"it is longer than {MOST_OUTPUT_BYTES // 2**20} MiB"
        if exited.ended_by_run:
            return "the command was ended by the run"
        assert isinstance(self._stdout, Output)
        return "" if self._stdout.ended else self._stdout.problem
