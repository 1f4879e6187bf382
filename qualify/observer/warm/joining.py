"""Handing a run to a warm server. This process then stands for the fork, in signals and in how it ends."""

import _signal  # type: ignore[import-not-found]  # Not `signal` and `socket`, which take milliseconds to import.
import _socket
import json
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from .home import LOST, NOT_WARMED, VARIABLE, WARM, WarmRun

_PASSED_ON = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_SERVER_DIED = 70  # The exit code, if nothing says how the fork ended.


def hand_over(run: WarmRun) -> None:
    """Exit as the fork does. Return only if no fork has begun, so that the crew is run here."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    variables = {name: value for name, value in os.environ.items() if name != VARIABLE}
    request = {"variables": variables, "arguments": sys.argv, "mark": run.mark, "tool_modules": run.tool_modules}
    descriptors = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    try:
        connection.connect(run.path("socket"))
        connection.sendmsg([b"\n"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
        connection.sendall(json.dumps(request).encode() + b"\n")
        answer = _next_message(connection)
    except OSError:
        answer = {}
    if "pid" in answer:
        run.note(WARM)
        _stand_for(answer["pid"], connection, run)
    if "why" in answer:
        run.note(NOT_WARMED + answer["why"])
    connection.close()


def _stand_for(pid: int, connection: _socket.socket, run: WarmRun) -> NoReturn:
    def pass_on(number: int, frame: object) -> None:
        with suppress(OSError):
            os.kill(pid, number)

    for name in _PASSED_ON:
        _signal.signal(getattr(_signal, name), pass_on)
    code = None
    with suppress(OSError):
        connection.sendall(b"\n")  # The fork waits for this, so that a run is never made both there and here.
        code = _next_message(connection).get("code")
    if code is None:
        run.note(LOST)
        pass_on(_signal.SIGKILL, None)
        os._exit(_SERVER_DIED)
    if code < 0:
        with suppress(OSError):
            _signal.signal(-code, _signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _next_message(connection: _socket.socket) -> dict[str, Any]:
    """Read one line of JSON. It is empty if the server has gone."""
    line = b""
    while not line.endswith(b"\n"):
        if not (byte := connection.recv(1)):
            return {}
        line += byte
    return dict(json.loads(line))
