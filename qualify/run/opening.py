"""Loading a run's evidence, checked against every other record of its digest."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from qualify.errors import UsageError
from qualify.evidence import Evidence, Reader
from qualify.evidence import events as ev


def open_run(path: Path, include_content: bool = False) -> Evidence:
    reader = Reader(path)
    directory = reader.path.parent
    reported = _reported_digest(directory)  # First, or a run that ends meanwhile would seem to have been cut.
    events = list(reader if include_content else _without_needless_prompts(reader))
    if reader.damage and not events:
        raise UsageError(f"{reader.path} is corrupt: {reader.damage}")
    run = Evidence(events, digest=reader.digest, damage=reader.damage)
    if run.damage is None and (damage := _contradiction(run, directory, reported)):
        return Evidence(events, digest=reader.digest, damage=damage)
    return run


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
    for nested in run.all(ev.NestedRunEnded):
        try:
            reader = Reader(directory / nested.name, content=False)
            deque(reader, maxlen=0)
        except UsageError:
            return f"that of {nested.name}/ is missing or unreadable"
        if reader.damage or reader.digest != nested.digest:
            return f"that of {nested.name}/ was altered"
    return None if reported in (None, run.digest) else "it was altered after it was sealed"


def _reported_digest(directory: Path) -> str | None:
    try:
        reported = json.loads((directory / "report.json").read_bytes())["evidence"]
        return str(reported["digest"]) if reported["sealed"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
