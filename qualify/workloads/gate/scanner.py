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
_MAY_CROSS_LINES = re.compile(r"[\x00-\x1f]|\[\^|\(\?[a-zA-Z]*s|\\(?![dwS])[a-zA-Z0-9]")


def last_match(pattern: str, pieces: Iterable[str], longest: int = LONGEST_MATCH, margin: int = _MARGIN) -> str:
    """As if the pieces were one text, of which only what a match could still need is held."""
    compiled, text, start, last = re.compile(pattern, re.MULTILINE), "", 0, ""
    for piece in pieces:
        if len(text) > 2 * longest:
            settled = resume = min(_first_open(compiled, text, start), len(text) - margin)
            for found in compiled.finditer(text, start):
                if found.start() >= settled:
                    break
                last, resume = found[compiled.groups] or "", max(settled, found.end())
            if len(text) - resume > longest:
                raise OverflowError
            text, start = text[max(0, resume - margin) :], min(resume, margin)
        text += piece
    for found in compiled.finditer(text, start):
        last = found[compiled.groups] or ""
    return last


def _first_open(pattern: re.Pattern[str], text: str, start: int) -> int:
    """Where the first attempt begins that runs into the end of the text, so that more text could change it."""
    if not _MAY_CROSS_LINES.search(pattern.pattern):  # The usual case, and many times faster.
        return max(start, text.rfind("\n", 0, -1) + 1)
    import regex  # `re` has no partial matches, but it still decides what a pattern means.

    source = pattern.pattern + "\n" * bool(pattern.flags & re.VERBOSE)
    flags = sum(getattr(regex, name) for name in "AIMSX" if pattern.flags & getattr(re, name))
    # Optional, or `regex` looks ahead for the pattern's literal text from every position, in quadratic time.
    found = regex.compile(f"(?>{source})?(?!)", flags).search(text, start, partial=True)
    return found.start() if found else len(text)


def _without_colour(stream: TextIO) -> Iterator[str]:
    held = ""
    while piece := stream.read(2**20):
        text = held + piece
        unfinished = _UNFINISHED_COLOUR.search(text)
        held = unfinished[0] if unfinished else ""
        yield _COLOUR.sub("", text.removesuffix(held))
    yield held


def main() -> None:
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
