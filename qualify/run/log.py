"""A run's log, for people who grep: `log.jsonl`, and stderr too if QUALIFY_LOG is set. It holds no content."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog

from qualify.base import echo
from qualify.base.files import open_private
from qualify.base.jsonio import Json
from qualify.base.text import printable
from qualify.evidence import events as ev

LOG_VARIABLE = "QUALIFY_LOG"
# An allowlist: an upstream's error or a model's name could hold anything.
_FIELDS = (
    "job",
    "mode",
    "actor",
    "action_name",
    "result_code",
    "caller",
    "call",
    "turn",
    "outcome",
    "status",
    "reason",
)


class _Sinks:
    """Writes structlog's lines to the file and to stderr. The user's own logging setup is neither read nor changed."""

    def __init__(self, path: Path) -> None:
        self.file = open(path, "a", encoding="utf-8", buffering=1, opener=open_private)  # noqa: SIM115
        self._json = structlog.processors.JSONRenderer()
        self._terminal = structlog.processors.LogfmtRenderer() if os.environ.get(LOG_VARIABLE) else None

    def msg(self, **line: Any) -> None:
        with suppress(OSError, ValueError):  # A full disk is the journal's to report.
            self.file.write(f"{self._json(self, '', line)!s}\n")
        if self._terminal:
            echo.echo(2, f"{printable(self._terminal(self, '', line))}\n".encode())

    info = warning = msg


class Log:
    """Writes one line for each event of a run."""

    def __init__(self, logger: Any, sinks: _Sinks) -> None:
        self._logger, self._sinks = logger, sinks

    @classmethod
    def open(cls, path: Path, run_id: str) -> "Log":
        sinks = _Sinks(path)
        processors: list[Any] = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
        bound = structlog.make_filtering_bound_logger("info")
        return cls(structlog.wrap_logger(sinks, processors, bound, dict).bind(run_id=run_id), sinks)

    def bind(self, **context: object) -> "Log":
        """Return a log to the same file that adds these fields to each line."""
        return Log(self._logger.bind(**context), self._sinks)

    def event(self, event: ev.Event) -> None:
        write = self._logger.warning if went_wrong(event) else self._logger.info
        write(event.kind, **loggable_fields(event))

    def warn(self, kind: str, **details: object) -> None:
        self._logger.warning(kind, **details)

    def close(self) -> None:
        with suppress(OSError):
            self._sinks.file.close()


def loggable_fields(event: ev.Event) -> Json:
    """Return the fields of an event that are safe to log."""
    details = {name: value for name in _FIELDS if (value := getattr(event, name, None)) is not None}
    if agent := details.get("actor") or details.get("caller"):
        details["agent"] = agent
    return {"seq": event.seq, **details}


def went_wrong(event: ev.Event) -> bool:
    """Whether an event is logged as a warning."""
    if isinstance(event, ev.CallEnded):
        return event.outcome != "completed"
    return isinstance(event, ev.CallRefused | ev.ActionRejected | ev.ResidentExited | ev.RequestClosed | ev.Crashed)
