"""How a command ends: the exit code of each verdict, and the one error that users are meant to see."""

EXIT_CODES = {"ok": 0, "fail": 1, "unknown": 2}
EXIT_CONTAMINATED, EXIT_USAGE, EXIT_BUG = 3, 64, 70


class UsageError(Exception):
    """Bad usage, configuration or input. The message is one line that names the cause; the exit code is 64."""
