"""Loading a run's evidence, checked against every other record of its digest."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from qualify.errors import UsageError
from qualify.evidence import Evidence, Reader
from qualify.evidence import events as ev
from qualify.run.directory import EARLIER
from qualify.run.trials import trials_on_disk


def open_run(path: Path, include_content: bool = False, *, just_ended: bool = False) -> Evidence:
    """A run that has `just_ended` in this process has nothing older to be checked against."""
    reader = Reader(path)
    directory = reader.path.parent
    home = directory.parents[1] if directory.parent.name == EARLIER else directory  # Where its trials are.
    reported = _reported_digest(directory)  # First, or a run that ends meanwhile would seem to have been cut.
    events = list(reader if include_content else _without_needless_prompts(reader))
    if reader.damage and not events:
        raise UsageError(f"{reader.path} is corrupt: {reader.damage}")
    run = Evidence(events, digest=reader.digest, damage=reader.damage)
    damage = run.damage or (None if just_ended else _contradiction(run, home, reported))
    if run.first(ev.CampaignPlanned) and not run.sealed:  # Trials that were cut off with it have spent money too.
        recorded = {trial.number for trial in run.all(ev.TrialEnded)}
        for trial in trials_on_disk(home, but=recorded):
            events.append(replace(trial, seq=len(events) + 1, t=events[-1].t))
    elif damage == run.damage:
        return run
    return Evidence(events, digest=reader.digest, damage=damage)


def _without_needless_prompts(events: Iterable[ev.Event]) -> Iterator[ev.Event]:
    """Prompts are most of a long run's size. The token is kept, since it can't be scrubbed unless it is known."""
    needed = True
    for event in events:
        if isinstance(event, ev.RunStarted):
            needed = event.graded_on_content or event.include_content
        elif isinstance(event, ev.CallEvent) and not needed:
            event = type(event)(seq=event.seq, t=event.t, **event.fields(content=False))
        yield event


def _contradiction(run: Evidence, directory: Path, reported: str | None) -> str | None:
    """A chain that was cut, or computed anew, holds by itself. Only a digest kept elsewhere shows it."""
    inner = {nested.name: nested.digest for nested in run.all(ev.NestedRunEnded)}
    for folder, digest in (inner | {trial.folder: trial.digest for trial in run.all(ev.TrialEnded)}).items():
        try:
            reader = Reader(directory / folder, content=False)
            deque(reader, maxlen=0)
        except UsageError:
            return f"that of {folder}/ is missing or unreadable"
        if reader.damage or reader.digest != digest:
            return f"that of {folder}/ was altered"
    return None if reported in (None, run.digest) else "it was altered after it was sealed"


def _reported_digest(directory: Path) -> str | None:
    try:
        reported = json.loads((directory / "report.json").read_bytes())["evidence"]
        return str(reported["digest"]) if reported["sealed"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
