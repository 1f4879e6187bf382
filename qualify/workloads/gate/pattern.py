"""Looking for a step's number in all that it prints, whatever becomes of its log."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

import anyio

from qualify.base.output import Output


class NumberSearch:
    """Finds a step's number by feeding its output to a scanner process as it comes.

    Until the scanner has answered, `problem` says why there is no number.
    """

    def __init__(self, pattern: str, output: Output) -> None:
        self.number: float | None = None
        self.problem = "its pattern was still being matched when time ran out"
        self.holds_up_output = False
        self._output = output
        self._fed_bytes = 0
        argv = [sys.executable, "-P", str(Path(__file__).with_name("scanner.py")), str(os.getpid())]
        self._scanner = Popen(argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
        self._feed(json.dumps(pattern).encode() + b"\n")
        output.readers.append(self._feed)

    def _feed(self, data: bytes) -> None:
        assert self._scanner.stdin
        self.holds_up_output = True
        with suppress(OSError, ValueError):  # A scanner that has gone gives no number.
            self._scanner.stdin.write(data)
            self._scanner.stdin.flush()
        self._fed_bytes += len(data)
        self.holds_up_output = False

    async def finish(self) -> None:
        """Wait for the rest of the output, for as long as it keeps coming, and then read the scanner's answer."""
        assert self._scanner.stdout
        fed_bytes = -1
        while not self._output.ended and (self.holds_up_output or fed_bytes != self._fed_bytes):
            fed_bytes = self._fed_bytes
            await self._output.finished()
        if not self._output.ended:
            self.problem = "the end of its output could not be read"
            return
        self._end_input()
        await anyio.wait_readable(self._scanner.stdout)
        try:
            self.number, self.problem = json.loads(self._scanner.stdout.readline())
        except ValueError:
            self.problem = "the process that matches its pattern died"

    def close(self) -> None:
        assert self._scanner.stdout
        self._scanner.kill()
        self._scanner.wait()
        self._scanner.stdout.close()
        self._end_input()

    def _end_input(self) -> None:
        assert self._scanner.stdin
        with suppress(OSError):
            self._scanner.stdin.close()
