"""The command that shows one case of a sweep again."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from qualify.base.flags import flags_in, spelling
from qualify.checks import Record
from qualify.request import RunRequest
from qualify.run.options import Options

_NOT_REPEATED = ("directory", "ledger", "include_content")
_PATTERN_SYNTAX = re.compile(r"\\[A-Za-z]|\{\d*,?\d*\}")  # A class such as \s, or a count such as {2,3}.


def rerun_command(request: RunRequest, clean: Record, folder: Path) -> str:
    """Return a command that replays the clean run in `folder` with the sweep's own flags. It lacks only --inject."""
    words = ["qualify", clean.start.job, clean.start.subject, "--replay", str(folder), *_flags(request)]
    return shlex.join(_without_facts(word, clean) for word in words)


def _flags(request: RunRequest) -> Iterator[str]:
    """Yield the words of the flags that the sweep was given and that one case needs too."""
    if request.tapes.live_after_drift or not request.tapes.replay:
        yield "--live-after-drift"
    for name, flag in flags_in(Options).items():
        value = getattr(request.options, name)
        if name in _NOT_REPEATED or value in (None, flag.default):
            continue
        if flag.metavar is None:
            yield spelling(name)
            continue
        values = value if flag.is_repeatable else [value]
        for each in values:
            yield from (spelling(name), _as_typed(each))
    for pattern in request.tapes.ignore:
        yield from ("--ignore", pattern)


def _as_typed(value: object) -> str:
    """Spell a flag's value as a user would type it."""
    if isinstance(value, dict):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _without_facts(word: str, clean: Record) -> str:
    """Hide the facts in one word of the command, since shared files show it.

    A pattern may spell a fact with regular-expression syntax between its parts.
    """
    for written in (word, _PATTERN_SYNTAX.sub(" ", word)):
        if (hidden := clean.rubric.hide(clean, written)) != written:
            return hidden
    return word
