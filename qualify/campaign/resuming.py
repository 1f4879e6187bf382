"""Taking up an interrupted campaign. Sealed evidence can't be added to, so each sitting has a log of its own."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.campaign.running import has_workers
from qualify.checks import Record, Rubric
from qualify.evidence import FILE_NAME
from qualify.evidence import events as ev
from qualify.run.directory import EARLIER, IGNORE_FILE, is_being_written
from qualify.run.fingerprint import OWN_CODE
from qualify.run.opening import load_record


@dataclass(frozen=True)
class ResumeState:
    """What a campaign's earlier sittings planned, spent and saw."""

    planned: ev.CampaignPlanned
    start: ev.RunStarted
    trials: list[ev.TrialEnded]
    contaminated: list[str]  # What had already changed under the campaign.
    broken: list[ev.TrialBroke]  # Violations that were reported before their trials ended.
    record: Record  # All of the last sitting's evidence.

    @property
    def spent_nanousd(self) -> int:
        return sum(trial.committed_nanousd for trial in self.trials)

    def changed_since(self, fingerprint: dict[str, str]) -> list[str]:
        """Name what has changed in the system under test, during or since the earlier sittings.

        Only content counts, since times and pids differ after any restart. qualify's own code is left out: an upgrade
        must not cost a campaign.
        """
        then = _contents(self.start.fingerprint)
        now = _contents(fingerprint)
        changed = [
            f"{name} (since the interruption)"
            for name in then | now
            if then.get(name) != now.get(name) and "watched process" not in name and name != OWN_CODE
        ]
        return [*self.contaminated, *changed]


def _contents(fingerprint: dict[str, str]) -> dict[str, str]:
    """Return a fingerprint without the times, which follow an @ in its values."""
    return {name: value.partition("@")[0] for name, value in fingerprint.items()}


def read_resume_state(directory: Path | str | None, rubrics: Mapping[str, Rubric]) -> ResumeState:
    """Read the campaign in `directory`. Raises UsageError if there is none, or it is running or damaged."""
    if directory is None:
        raise UsageError("--resume needs the campaign's --directory")
    path = Path(directory)
    if path.is_dir() and (is_being_written(path) or has_workers(path)):
        raise UsageError(f"the campaign in {path} is still running")
    record = _open_campaign(path, rubrics)
    if record.damage:
        raise UsageError(f"the campaign in {path} can't be resumed, since its evidence is damaged: {record.damage}")
    return ResumeState(
        record.all(ev.CampaignPlanned)[0],
        record.start,
        record.all(ev.TrialEnded),
        record.moved,
        record.all(ev.TrialBroke),
        record,
    )


def _open_campaign(path: Path, rubrics: Mapping[str, Rubric]) -> Record:
    if any(path.glob(FILE_NAME)) or any(path.glob(EARLIER)):
        record = load_record(path, rubrics)
        if record.first(ev.CampaignPlanned):
            return record
    raise UsageError(f"{path} holds no campaign to resume")


def put_last_sitting_away(path: Path) -> None:
    """Move the last sitting's evidence and reports to the next numbered folder under `earlier/`."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(path / FILE_NAME)) as db:
        db.execute("PRAGMA journal_mode = DELETE")  # A killed run's log becomes one file, which one rename moves.
    (path / EARLIER).mkdir(mode=0o700, exist_ok=True)
    folder = path / EARLIER / f"{len(os.listdir(path / EARLIER)) + 1:03}"
    folder.mkdir(mode=0o700)
    files = (file for file in path.iterdir() if file.is_file() and file.name != IGNORE_FILE)
    for file in sorted(files, key=lambda file: file.name == FILE_NAME):  # The evidence goes last.
        file.rename(folder / file.name)
