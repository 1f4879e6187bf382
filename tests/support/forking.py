"""Running the command in a process that is forked with its imports done, which are most of a short run's time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PRELOADED = ["qualify.api", "qualify.cli.entry", "qualify.cli.flags", "openai", "genai_prices.data", __name__]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(PRELOADED)


def _child(arguments, environment, folder, outputs):
    from qualify.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for descriptor, path in enumerate([os.devnull, *outputs]):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT), descriptor)
    sys.argv = ["qualify", *arguments]
    main()


def run_forked(arguments, timeout_s):
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        child = _CONTEXT.Process(target=_child, args=(arguments, dict(os.environ), os.getcwd(), outputs))
        child.start()
        child.join(timeout_s)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(arguments, timeout_s)
        return subprocess.CompletedProcess(arguments, child.exitcode, *(path.read_text() for path in outputs))
