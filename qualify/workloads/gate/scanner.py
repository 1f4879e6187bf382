"""A program that prints the number in a pattern's last match. Its stdin is the pattern as a JSON line, then the text.

It is a process of its own because a match can't be interrupted, and it imports nothing of qualify's, to start quickly.
"""

import json
import math
import os
import re
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

LONGEST_MATCH = 2**23
_MARGIN = 2**12  # What `^`, `$` and a lookbehind may see on either side of a cut.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_UNFINISHED_COLOUR = re.compile(r"\x1b(\[[0-9;]{0,200})?\Z")
# Whatever in a pattern could match a newline: a control character, a negated class, the `s` flag or most escapes.
_MAY_CROSS_LINES = re.compile(r"[\x00-\x1f]|\[\^|\(\?[a-zA-Z]*s|\\(?![dwS])[a-zA-Z0-9]")


def last_match(pattern: str, pieces: Iterable[str], longest: int = LONGEST_MATCH, margin: int = _MARGIN) -> str:
    """Return the last match in the joined pieces, or its group if it has one.

    Only the text that a match could still need is held. Raises OverflowError if that is more than `longest`.
    """
    compiled = re.compile(pattern, re.MULTILINE)
    text = last = ""
    start = 0
    for piece in pieces:
        if len(text) > 2 * longest:
            settled = resume = min(_first_unsettled(compiled, text, start), len(text) - margin)
            for found in compiled.finditer(text, start):
                if found.start() >= settled:
                    break
                last = found[compiled.groups] or ""
                resume = max(settled, found.end())
            if len(text) - resume > longest:
                raise OverflowError
            text = text[max(0, resume - margin) :]
            start = min(resume, margin)
        text += piece
    for found in compiled.finditer(text, start):
        last = found[compiled.groups] or ""
    return last


def _first_unsettled(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Return where the first attempt to match begins that reaches the end, so that more text could change it."""
    if not _MAY_CROSS_LINES.search(pattern.pattern):  # The usual case, and many times faster.
        return max(start, text.rfind("\n", 0, -1) + 1)
    import regex  # `re` has no partial matches, but it still decides what a pattern means.

    source = pattern.pattern
    if pattern.flags & re.VERBOSE:
        source += "\n"  # It may end in a comment.
    flags = sum(getattr(regex, name) for name in "AIMSX" if pattern.flags & getattr(re, name))
    # Optional, or `regex` looks ahead for the pattern's literal text from every position, in quadratic time.
    found = regex.compile(f"(?>{source})?(?!)", flags).search(text, start, partial=True)
    return found.start() if found else len(text)


def _without_colour(stream: TextIO) -> Iterator[str]:
    """Yield the stream in pieces, less its colour codes, even those that a piece's end cuts in two."""
    held = ""
    while piece := stream.read(2**20):
        text = held + piece
        unfinished = _UNFINISHED_COLOUR.search(text)
        held = unfinished[0] if unfinished else ""
        yield _COLOUR.sub("", text.removesuffix(held))
    yield held


def main() -> None:
    """Print the number and any problem, as a JSON pair. The argument is the gate's process id."""
    parent = int(sys.argv[1])
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(1))  # Never outlive a killed gate.
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    number, problem = math.nan, ""
    with open(0, encoding="utf-8", errors="replace") as stream:
        try:
            last = last_match(json.loads(stream.readline()), _without_colour(stream))
            with suppress(ValueError):
                number = float(last)
        except OverflowError:
            problem = f"one match of its pattern could span more than {LONGEST_MATCH:,} characters"
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(json.dumps([number if math.isfinite(number) else None, problem]))


if __name__ == "__main__":
    main()
