"""A program that converses on stdin. It gets pipes and no terminal, so the user's words are never echoed as output."""

import array
import asyncio
import fcntl
import os
import re
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from qualify.evidence import events as ev
from qualify.run.children import RunChild, private_output
from qualify.run.lifecycle import Run
from qualify.targets.target import (
    ERROR_FILE,
    MOST_OUTPUT_BYTES,
    MOST_REPLY_BYTES,
    OUTPUT_FILE,
    QUIET_S,
    TOO_LONG,
    TurnFailed,
    fail_if_crashed,
)

_EXIT_GRACE_S = 2  # How long it has to end by itself once its stdin is closed.


class ProgramTarget:
    """Writes each turn as one line. The reply is what the program prints until its prompt comes again."""

    not_ready = "had not printed its prompt"
    may_overlap = False

    def __init__(self, run: Run, argv: Sequence[str], variables: Mapping[str, str], folder: Path, prompt: str) -> None:
        self.output = bytearray()  # All of its stdout.
        self._run = run
        self._argv = argv
        self._variables = {"PYTHONUNBUFFERED": "1", **variables}
        self._folder = folder
        self._prompt = prompt.strip().encode()
        self._prompt_as_printed = b""  # With the space that followed it the first time.
        self._reply_start = 0
        self._aside_start = 0  # Where the output begins that no reply and no aside has had.
        self._stdin: int | None = None
        self._stderr = private_output(run, ERROR_FILE)
        self._child: RunChild | None = None
        self._exit: ev.ChildExited | None = None
        self._news = asyncio.Event()

    async def start(self) -> None:
        loop = asyncio.get_running_loop()

        def take_output(data: bytes) -> None:
            self.output += data[: MOST_OUTPUT_BYTES + 1 - len(self.output)]
            with suppress(RuntimeError):  # The loop may have ended.
                loop.call_soon_threadsafe(self._news.set)

        stdout = private_output(self._run, OUTPUT_FILE, cap=MOST_OUTPUT_BYTES)
        stdout.readers.append(take_output)
        its_end, self._stdin = os.pipe()
        os.set_blocking(self._stdin, False)
        self._child = RunChild(
            self._run,
            ev.CREW,
            self._argv,
            self._variables,
            stdout=stdout,
            stderr=self._stderr,
            stdin=its_end,
            cwd=self._folder,
        )
        self._run.spawn(self._note_its_exit)
        if await self._read_to_the_prompt() is None:
            assert self._exit
            raise TurnFailed(f"it {self._exit.error} before it printed its prompt")

    @property
    def has_left(self) -> bool:
        return self._exit is not None and self._exit.code == 0

    def take_aside(self) -> str:
        aside = self.output[self._aside_start :].removesuffix(self._prompt_as_printed)
        self._aside_start = len(self.output)
        return aside.decode(errors="replace")

    async def _note_its_exit(self) -> None:
        assert self._child
        self._exit = await self._child.wait()
        self._news.set()

    def as_sent(self, message: str) -> str:
        """Return the message as one line, since the program would take each line for a turn."""
        return re.sub(r"\s*[\r\n]\s*", " ", message.strip())

    async def send(self, message: str | None) -> str:
        """A program that exits with code 0 has answered the turn in which it did so."""
        if self._exit:
            raise TurnFailed(f"it {self._exit.error} before that turn")
        self._reply_start = len(self.output)
        await self._write(f"{message}\n".encode(errors="replace"))
        reply = await self._read_to_the_prompt()
        exited = self._exit
        if exited and reply is None and (exited.code != 0 or self._has_unread_input()):
            raise TurnFailed(f"it {exited.error}")
        self._aside_start = len(self.output)
        return (self.output[self._reply_start :] if reply is None else reply).decode(errors="replace")

    async def _write(self, line: bytes) -> None:
        try:
            while line and self._stdin is not None:
                await anyio.wait_writable(self._stdin)
                line = line[os.write(self._stdin, line) :]
        except (BrokenPipeError, anyio.ClosedResourceError):
            raise TurnFailed("it no longer reads its stdin") from None

    async def _read_to_the_prompt(self) -> bytes | None:
        """Wait for the prompt, and return what came before it. Return None if the program exits first.

        A reply may hold the prompt's text too. So it counts only at the end, when no model call is open.
        """
        while True:
            self._news.clear()
            if len(self.output) - self._reply_start > MOST_REPLY_BYTES or len(self.output) > MOST_OUTPUT_BYTES:
                raise TurnFailed(TOO_LONG)
            if self._prompt_at() is not None:
                await self._run.gateway.drained()
                if (at := self._prompt_at()) is not None and not self._has_unread_input():
                    self._prompt_as_printed = bytes(self.output[at:])
                    return bytes(self.output[self._reply_start : at])
            if self._exit:
                return None
            await self._news.wait()

    def _prompt_at(self) -> int | None:
        """Return where the prompt starts, if the output ends with it."""
        if self._prompt_as_printed:
            at = len(self.output) - len(self._prompt_as_printed)
            return at if at >= self._reply_start and self.output.endswith(self._prompt_as_printed) else None
        text = self.output.rstrip()
        return len(text) - len(self._prompt) if text.endswith(self._prompt) else None

    def _has_unread_input(self) -> bool:
        if self._stdin is None:
            return False
        unread = array.array("i", [0])
        fcntl.ioctl(self._stdin, termios.FIONREAD, unread)
        return unread[0] > 0

    async def settle(self) -> None:
        """Its prompt has said that it is ready."""

    async def finish(self) -> None:
        """Close its stdin, and give it a moment to end by itself. It may fail only for the lack of more input."""
        assert self._child
        with anyio.move_on_after(QUIET_S):
            await self._child.until_exit()
        await fail_if_crashed(self._child)
        self._close_stdin()
        await self._run.gateway.drained()
        with anyio.move_on_after(_EXIT_GRACE_S):
            await self._child.until_exit()
        await self._run.gateway.drained()

    def unanswered(self) -> str:
        printed = self.output[self._reply_start :][-MOST_REPLY_BYTES:].decode(errors="replace")
        return f"{printed}\n{self._stderr.last_line}".strip()

    async def close(self) -> None:
        if self._child:
            await self._child.end()
        self._close_stdin()

    def _close_stdin(self) -> None:
        if self._stdin is not None:
            anyio.notify_closing(self._stdin)
            os.close(self._stdin)
            self._stdin = None
