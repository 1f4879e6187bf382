"""The flags of a command that runs one case of a suite or a sweep again."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator

from qualify.base.flags import flags_in, spelling
from qualify.request import RunRequest
from qualify.run.options import Options

_NOT_REPEATED = ("directory", "ledger", "include_content")
_PATTERN_SYNTAX = re.compile(r"\\[A-Za-z]|\{\d*,?\d*\}")  # A class such as \s, or a count such as {2,3}.


def as_command(words: Iterable[str], hide: Callable[[str], str]) -> str:
    """Join words for a shell. Shared files show the result, so `hide` takes the facts out of each."""
    return shlex.join(_without_facts(word, hide) for word in words)


def repeated_flags(request: RunRequest) -> Iterator[str]:
    """Yield the words of the flags that were given for all cases, and that one case needs too."""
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
    for name in ("instruction", "instruction_tool"):
        if value := getattr(request.faults, name):
            yield from (spelling(name), value)
    if request.service.gateway_port:
        yield from ("--gateway-port", str(request.service.gateway_port))
    for swap in request.swaps.swap_model:
        yield from ("--swap-model", swap)


def _as_typed(value: object) -> str:
    """Spell a flag's value as a user would type it."""
    if isinstance(value, dict):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _without_facts(word: str, hide: Callable[[str], str]) -> str:
    """Hide the facts in one word. A pattern may spell a fact with regular-expression syntax between its parts."""
    for written in (word, _PATTERN_SYNTAX.sub(" ", word)):
        if (hidden := hide(written)) != written:
            return hidden
    return word
