"""The one error that users are meant to see."""


class UsageError(Exception):
    """Bad usage, configuration or input. The message is one line that names the cause; the exit code is 64."""
