"""Running pytest with qualify's plugin on a suite that a test has written in the current folder."""

import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Without `--assert=plain`, pytest would parse and rewrite every module of qualify that the plugin imports.
_FLAGS = ["-p", "qualify", "-p", "xdist", "--assert=plain"]
_TIMEOUT_S = 120
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["pytest", "xdist.plugin", "qualify.api", "qualify.workloads.meter.session", "openai", "genai_prices.data"]
)


def run_pytest(*arguments, cold=False, **variables):
    """Run pytest with these further variables. It is forked with its imports done, unless `cold` is set."""
    arguments = [*_FLAGS, *arguments]
    # With the usual root for temporary folders, it would stop to delete those of earlier test sessions.
    own_variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_DEBUG_TEMPROOT": os.getcwd()}
    environment = os.environ | variables | own_variables
    if cold:
        command = [sys.executable, "-m", "pytest", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=_TIMEOUT_S)
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        child = _FORKS.Process(target=_run_in_fork, args=(arguments, environment, outputs))
        child.start()
        child.join(_TIMEOUT_S)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(arguments, _TIMEOUT_S)
        return subprocess.CompletedProcess(arguments, child.exitcode, *(path.read_text() for path in outputs))


def _run_in_fork(arguments, environment, outputs):
    gc.freeze()  # pytest collects garbage several times as it ends.
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(int(pytest.main(arguments)))
