"""Warm starts. A crew's Python is started as always, and at once hands its run to a fork that has its libraries loaded.

The first Python of each kind runs cold, and notes what it imports. Before it does, it forks the server for that kind.
The server stays inside `sitecustomize`, and each fork returns from there. So Python itself goes on to run the script,
its exit handlers and all, as it does in a cold run.
"""

import json
import os

from .home import NOT_WARMED, VARIABLE, WarmRun, has_other_descriptors


def begin() -> None:
    """Return in the process that is to run the crew: this one, or a fork of a server. The other one exits."""
    run = WarmRun(json.loads(os.environ.pop(VARIABLE)))  # What the crew starts is started cold.
    if has_other_descriptors():
        run.note(NOT_WARMED + "it is given more files than stdin, stdout and stderr")
    elif os.path.exists(run.path("socket")):
        from .joining import hand_over

        hand_over(run)
    elif run.claim():
        from .learning import note_imports
        from .server import fork_a_server

        if not fork_a_server(run):
            note_imports(run)
