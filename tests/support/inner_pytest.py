"""Running pytest with qualify's plugin on a suite that a test has written in the current folder."""

import os
import signal
import subprocess
import sys

import pytest

from qualify.cli import entry
from tests.support.forking import ForkedCommand

# Without `--assert=plain`, pytest would parse and rewrite every module of qualify that the plugin imports.
_FLAGS = ["-p", "qualify", "-p", "xdist", "--assert=plain"]
_TIMEOUT_S = 120


def run_pytest(*arguments, cold=False, **variables):
    """Run pytest with these further variables. It is forked with its imports done, unless `cold` is set."""
    arguments = [*_FLAGS, *arguments]
    # With the usual root for temporary folders, it would stop to delete those of earlier test sessions.
    own_variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_DEBUG_TEMPROOT": os.getcwd()}
    environment = os.environ | variables | own_variables
    options = {"env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    if cold:
        return subprocess.run([sys.executable, "-m", "pytest", *arguments], timeout=_TIMEOUT_S, **options)
    with ForkedCommand(arguments, stdin=subprocess.DEVNULL, preexec_fn=_be_pytest, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=_TIMEOUT_S)
        finally:
            process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def _be_pytest():
    """Have a forked command run pytest in place of qualify."""

    def run_and_exit(signal_mask):
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        code = pytest.main(sys.argv[1:])
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)

    entry.run_and_exit = run_and_exit
