"""`log.jsonl`: one line of metadata for each event, for people who grep."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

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
        self._file = open(path, "a", encoding="utf-8", buffering=1, opener=open_private)  # noqa: SIM115
        self._run_id = run_id

    def __call__(self, event: Event) -> None:
        line = {
            "timestamp": datetime.now(UTC).isoformat(),
            "event": event.kind,
            "run_id": self._run_id,
            "seq": event.seq,
        }
        line |= {name: value for name in _FIELDS if (value := getattr(event, name, None)) is not None}
        with suppress(OSError):  # A full disk is the journal's to report.
            print(json.dumps(line), file=self._file)

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
