"""How a command ends: the exit code of each verdict, and the errors that users are meant to see."""

EXIT_CODES = {"ok": 0, "fail": 1, "unknown": 2}
EXIT_CONTAMINATED = 3
EXIT_USAGE = 64
EXIT_BUG = 70

# The codes of an HttpError for a reply that did not come whole. They are stored, in evidence and in tapes.
UNREACHABLE = "unreachable"
CONNECTION_LOST = "connection_lost"
REDIRECT = "redirect"
TOO_LARGE = "reply_too_large"


class UsageError(Exception):
    """Bad usage, configuration or input. The message is one line that names the cause; the exit code is 64."""


class HttpError(Exception):
    """A refusal or failure of ours that is answered over HTTP. Each wire has its own shape for it."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.param = status, code, message, param
