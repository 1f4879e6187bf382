"""`log.jsonl`: one line of metadata for each event, for people who grep."""

from contextlib import suppress
from pathlib import Path

import structlog

from qualify.evidence.events import Event
from qualify.run.directory import open_private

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


class Log:
    def __init__(self, path: Path, run_id: str) -> None:
        self._file = open(path, "a", encoding="utf-8", opener=open_private)  # noqa: SIM115
        processors = [structlog.processors.TimeStamper(fmt="iso"), structlog.processors.JSONRenderer()]
        self._logger = structlog.BoundLogger(structlog.WriteLogger(self._file), processors, {"run_id": run_id})  # type: ignore[arg-type]

    def __call__(self, event: Event) -> None:
        fields = {name: value for name in _FIELDS if (value := getattr(event, name, None)) is not None}
        with suppress(OSError, ValueError):  # A full disk is the journal's to report.
            self._logger.info(event.kind, seq=event.seq, **fields)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
