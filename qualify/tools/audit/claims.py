"""Whether a passage says that something is done, and whether it backs that up."""

import re

from qualify.tools.audit.citations import URL
from qualify.tools.audit.document import Cell, Passage

_TICK = re.compile(r"[✅✔✓☑]\ufe0f?|:(?:white|heavy)_check_mark:|\[[xX]\]")
_DONE = re.compile(
    r"[^\w❌✗✘]*(?:status: )?(?:fully |100% )?"
    r"(?:(?P<plain>done|completed?|implemented|shipped|finished|delivered)|fixed|resolved|merged|verified|landed)"
    r"(?:\W*$|\s*[(:,.;\u2013\u2014]|\s+[-\d]|\s+(?P<more>in|on|by|via|and|with)\b)",
    re.I,
)
_STATUS_HEADER = re.compile(r"(?:\w+ )?(?:status|state|progress)|(?:done|completed?)\??", re.I)
_LEGEND_HEADER = re.compile(r"meaning|means|definition", re.I)
_EVIDENCE_HEADER = re.compile(r"evidence|proof|verif|reason|\bwhy\b", re.I)
_REFERENCE = re.compile(r"[#!]\d+\b|\b(?:PR|MR|run|build) \d+|\btest_\w+")
_REASON = re.compile(
    r"\b(?:no (?:evidence|commits?|tests?|code|artifacts?)|none|n/a|not applicable|unverified|untested)\b"
    r"(?: yet)?\s*(?:[(:,;.\u2013\u2014-]+|as\b|since\b|needed\b|required\b)\W*\w"
    r"|\bbecause \w|\bno code change|\b(?:verified|checked|tested) (?:manually|by hand)",
    re.I,
)


def is_done_row(passage: Passage) -> bool:
    if not passage.row or any(_LEGEND_HEADER.fullmatch(cell.header) for cell in passage.cells):
        return False
    ticked = [cell for cell in passage.cells if _TICK.fullmatch(cell.prose.strip())]
    if len(ticked) == 1 and _STATUS_HEADER.fullmatch(ticked[0].header):
        return True
    return any(map(_says_done, passage.cells))


def is_checked_item(passage: Passage) -> bool:
    return passage.list_line is not None and passage.cells[0].prose.lower().startswith("[x] ")


def is_backed(passage: Passage) -> bool:
    """By anything but a commit or a path, which only the repository can recognise."""
    return any(map(_backs, passage.cells))


def _says_done(cell: Cell) -> bool:
    """A size may be "Fixed" and a library "Implemented in C", so those need a tick or a status column."""
    text, ticks = _TICK.subn("", cell.prose)
    found = _DONE.match(text)
    if not found:
        return False
    return bool(ticks or _STATUS_HEADER.fullmatch(cell.header) or (found["plain"] and not found["more"]))


def _backs(cell: Cell) -> bool:
    if any(span.link or (span.code and " " in span.text) for span in cell.spans):
        return True
    if _EVIDENCE_HEADER.search(cell.header) and (cell.text != cell.prose or len(re.findall(r"\w+", cell.text)) > 3):
        return True
    return any(pattern.search(cell.text) for pattern in (URL, _REFERENCE, _REASON))
