"""Arguments and signals in, exit code out. A job is imported only when it is called."""

import _signal as signal  # type: ignore[import-not-found]  # The signal module takes milliseconds to import.


def main() -> None:
    """Run the command line. Signals are held back until there are handlers, so an early one gives no traceback."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    from qualify.cli.entry import run_and_exit

    run_and_exit(mask)
