"""Loading a run's evidence, checked against every other record of its digest."""

import json
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.checks import Record, Rubric
from qualify.checks.rubric import read_record
from qualify.evidence import FILE_NAME, Evidence, Reader
from qualify.evidence import events as ev
from qualify.run.directory import EARLIER
from qualify.run.trials import unrecorded_trials


def load_record(
    path: Path, rubrics: Mapping[str, Rubric], include_content: bool = False, *, just_ended: bool = False
) -> Record:
    """Load a stored run, with any damage noted and with the trials that its campaign did not live to record.

    A run that has `just_ended` in this process has nothing older to be checked against.
    """
    reader = Reader(_latest_sitting(path), content=include_content or None)
    directory = reader.path.parent
    home = directory.parents[1] if directory.parent.name == EARLIER else directory  # Where its trials are.
    reported = _reported_digest(directory)  # First, or a run that ends meanwhile would seem to have been cut.
    record = read_record(reader, rubrics)
    damage = record.damage or (None if just_ended else _contradiction(record, home, reported))
    events = list(record.events)
    if record.first(ev.CampaignPlanned) and (directory == home or not record.sealed):
        for trial in unrecorded_trials(record, home, rubrics):
            events.append(replace(trial, seq=len(events) + 1, t=events[-1].t))
    if damage == record.damage and len(events) == len(record.events):
        return record
    return Record(record.rubric, events, digest=record.digest, damage=damage)


def _latest_sitting(path: Path) -> Path:
    """Return the evidence to read: that of a resumed campaign's latest sitting with a plan, or else `path`.

    A sitting that was stopped before it had written its plan has added nothing to the one before.
    """
    if earlier := sorted(path.glob(f"{EARLIER}/*/{FILE_NAME}"), reverse=True):
        for log in filter(Path.is_file, [path / FILE_NAME, *earlier]):
            if any(isinstance(event, ev.CampaignPlanned) for event in islice(Reader(log, content=False), 2)):
                return log
    return path


def _contradiction(record: Evidence, directory: Path, reported: str | None) -> str | None:
    """Say how the evidence disagrees with a digest that was kept elsewhere, if it does.

    A hash chain that was cut, or computed anew, is consistent in itself. Only such a digest shows the change.
    """
    inner_digests = {nested.name: nested.digest for nested in record.all(ev.NestedRunEnded)}
    inner_digests |= {trial.folder: trial.digest for trial in record.all(ev.TrialEnded) if trial.folder}
    for folder, digest in inner_digests.items():
        try:
            reader = Reader(directory / folder, content=False)
            deque(reader, maxlen=0)  # Read to the end, which gives the digest.
        except UsageError:
            return f"that of {folder}/ is missing or unreadable"
        if reader.damage or reader.digest != digest:
            return f"that of {folder}/ was altered"
    return None if reported in (None, record.digest) else "it was altered after it was sealed"


def _reported_digest(directory: Path) -> str | None:
    """Return the digest in the directory's report.json, if that is readable and was made from sealed evidence."""
    path = directory / "report.json"
    try:
        text = path.read_text("utf-8") if path.is_file() else ""
        # Each call is dropped as soon as it is parsed, to save memory.
        reported = json.loads(text, object_hook=lambda part: None if "call" in part else part)["evidence"]
        return str(reported["digest"]) if reported["sealed"] else None
    except (OSError, ValueError, KeyError, TypeError, RecursionError, MemoryError):
        return None
