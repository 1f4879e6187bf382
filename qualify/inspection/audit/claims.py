"""Whether a passage says that something is done, and whether it backs that up."""

import re
from collections.abc import Iterable, Iterator

from qualify.inspection.audit.citations import URL
from qualify.inspection.audit.document import Cell, Passage

# How the rows of a table say that something is done, and what backs that up.
_TICK = re.compile(r"[✅✔✓☑☒]\ufe0f?|:(?:white|heavy)_check_mark:|\[[xX]\]")
_DONE = re.compile(
    r"[^\w❌✗✘]*(?:status: )?(?:fully |100% )?"
    r"(?:(?P<plain>done|completed?|implemented|shipped|finished|delivered)"
    r"|fixed|resolved|merged|verified|landed|released|deployed|100 ?%)"
    r"(?:\W*$|\s*[(:,.;\u2013\u2014]|\s+[-\d]|\s+(?P<more>in|on|by|via|and|with)\b)",
    re.I,
)
_STATUS_HEADER = re.compile(r"(?:\w+ )?(?:status|state|progress)|(?:done|completed?)\??", re.I)
_ASKING_HEADER = re.compile(r"(?:done|completed?)\??", re.I)
_LEGEND_HEADER = re.compile(r"meaning|means|definition", re.I)
_EVIDENCE_HEADER = re.compile(r"evidence|proof|verif|reason|\bwhy\b", re.I)
_REFERENCE = re.compile(r"[#!]\d+\b|\b(?:PR|MR|run|build) \d+|\btest_\w+")
# Evidence that is yet to come: "TBD".
_PROMISE = re.compile(r"\W*+(?:tb[acd]|to ?do|pending|to (?:be|come|follow)|will (?:be|add)|coming soon)\b", re.I)
# Why there is no evidence: "none: wording only", "checked by hand".
_REASON = re.compile(
    r"\b(?:no (?:evidence|commits?|tests?|code|artifacts?)|none|n/a|not applicable|unverified|untested)\b"
    r"(?: yet)?\s*(?:[(:,;.\u2013\u2014-]+|as\b|since\b|needed\b|required\b)\W*\w"
    r"|\bbecause \w|\bno code change|\b(?:verified|checked|tested) (?:manually|by hand)",
    re.I,
)

# How the items of a list say it.
_WORDS = "completed|implemented|shipped|finished|delivered|fixed|resolved|merged|verified|landed"
_MOST_WORDS = 25  # A longer item explains something, and only its opening is taken for a status.
_BOX = re.compile(r"\[ ?[xX✓✔✅] ?\]")
_EMPTY_BOX = re.compile(r"\[\s*[-~/?]?\]|[☐⬜❌✗✘🚧⏳]")
_CLAUSE_END = re.compile(r"[:;.,|]\s|\s(?:--?|[-=]>)\s|[(\[\]\u2013\u2014→]")
_STATUS = re.compile(  # A whole clause: "done", "fixed in May".
    rf" *+(?:now |all |fully |100% )?(?:done|complete|{_WORDS})(?:[^\w?]*+| (?:in|on|by|via|\d).*"
    r"| (?:and|&) \w+ed\W*)",
    re.I,
)
_STATUS_FIELD = re.compile(r"\W*(?:status|state):", re.I)
_DID = re.compile(  # "Fixed the crash", but not "Fixed size" or "Merged results are sorted".
    rf"(?:(?:we|i)(?: have|'ve)? )?(?:{_WORDS}|(?-i:DONE)) (?!size|width|length|rate|point|price|cost)"
    r"(?!.* (?:is|are) )",
    re.I,
)
_IS_DONE = re.compile(  # "Retries are now complete."
    rf"\b(?:(?<!that )(?<!which )(?:is|are|was|were|been) (?:now |all |fully )?(?:done|complete|{_WORDS})"
    r"|done|(?-i:COMPLETED?|FIXED))"
    r"(?:[^\w?]*+$| in code| in [0-9a-f]{7})",
    re.I,
)
_PAST = re.compile(rf"\b(?:done|complete|added|closed|released|deployed|{_WORDS})\b|🟢", re.I)
_OPEN = re.compile(  # Words that show work to be unfinished.
    r"\b(?:not|never|if|when|once|until|unless|be|get|almost|nearly|mostly|half|part(?:ial)?ly|to ?do|next|open|planned"
    r"|pending|remaining|blocked|wip|in (?:progress|review)|unmerged|awaiting|of done)\b|n['\u2019]t\b",
    re.I,
)
_DONE_LABEL = re.compile(  # A heading or a line over a list: "Completed this week".
    r"[\W\d]*+(?:what(?:['\u2019]s| is| was| we| i| got)? |recently |already |work |tasks )?"
    r"(?:done|completed?|finished|shipped|delivered|implemented)"
    r"(?: (?:work|tasks|items|features|so far|today|yesterday|(?:this|last|in|since) [\w .-]+))?(?: \(.*\))?\W*",
    re.I,
)
_LEGEND = re.compile(r"\W*+(?:legend|key)\W*$|\S+ (?:=|means) ", re.I)
_NOTHING = re.compile(r"\W*+(?:(?:none|nothing|n/a)(?: yet| so far)?\W*)?", re.I)


def claims(passages: Iterable[Passage]) -> dict[Passage, list[Passage]]:
    """Find each passage that says that something is done, with the passages in which its evidence may be."""
    found = {}
    for passage in passages:
        if _is_done_row(passage) or _is_done_item(passage):
            # "Status: done" has no subject of its own: it is about what the lines beside it are about.
            is_field = passage.item and _STATUS_FIELD.match(passage.cells[0].prose)
            found[passage] = list(_with_details(passage.parent if is_field and passage.parent else passage))
    return found


def tells_of_done_work(passage: Passage) -> bool:
    """Whether a passage speaks of finished work at all.

    That is looser than a claim, and so only a reason to ask whether the commits that it cites were merged.
    """
    text = " ".join(cell.prose for cell in passage.cells)
    is_past = _PAST.search(text) or (not passage.row and passage.parent and _is_done_heading(passage.parent))
    return bool(is_past) and not _OPEN.search(text) and not _is_open_task(passage)


def _is_done_heading(passage: Passage) -> bool:
    text = _text(passage) if passage.heading else ""
    return bool(_DONE_LABEL.fullmatch(text) or _TICK.search(text) or _IS_DONE.search(text)) and not _OPEN.search(text)


def _with_details(passage: Passage) -> Iterator[Passage]:
    """Yield a passage and those nested under it, apart from headings and open tasks."""
    yield passage
    for child in passage.children:
        if not child.heading and not _is_open_task(child):
            yield from _with_details(child)


def _is_done_row(passage: Passage) -> bool:
    """Whether this is a table's row that is marked as done."""
    if not passage.row or any(_LEGEND_HEADER.fullmatch(cell.header) for cell in passage.cells):
        return False
    ticked = [cell for cell in passage.cells if _TICK.fullmatch(cell.prose.strip())]
    if len(ticked) == 1 and _STATUS_HEADER.fullmatch(ticked[0].header):
        return True
    has_status = any(_STATUS_HEADER.fullmatch(cell.header) for cell in passage.cells)
    return any(map(_says_done, passage.cells)) or (not has_status and _is_listed_as_done(passage))


def _is_done_item(passage: Passage) -> bool:
    """Whether this is a list's item that is marked as done: by a box, a tick, its heading or its words."""
    if not passage.item or passage.row or _is_open_task(passage):
        return False
    text = _text(passage)
    if not re.search(r"\w", _TICK.sub("", passage.cells[0].text)):  # It was struck out.
        return any(span.link for span in passage.cells[0].spans)
    if _BOX.match(text):
        return True
    if _is_done_label(passage) and any(child.item or child.row for child in passage.children):
        return False
    if _LEGEND.match(text) or (passage.parent and _LEGEND.match(_text(passage.parent))):
        return False
    if _TICK.fullmatch(text.rpartition(" ")[2]) or _is_listed_as_done(passage):
        return True
    first, *others = _CLAUSE_END.split(text)
    if any(_TICK.match(part.lstrip()) for part in (text, *others)):
        return True
    told = [first, *others] if len(text.split()) <= _MOST_WORDS else [first]
    if _DID.match(first) or any(_IS_DONE.search(part) and not _OPEN.search(part) for part in told):
        return True
    return any(_STATUS.fullmatch(part) for part in (first, *others)) and not _OPEN.search(others[-1] if others else "")


def _is_listed_as_done(passage: Passage) -> bool:
    """Whether a passage is below a heading, a line or an item that says no more than "Done"."""
    if any(_NOTHING.fullmatch(cell.text) or _OPEN.match(cell.prose) for cell in passage.cells[:1]):
        return False
    above = passage.parent
    while above and not _is_done_label(above):
        if above.item or _OPEN.search(_text(above)):
            return False
        above = above.parent
    return above is not None


def _is_done_label(passage: Passage) -> bool:
    return bool(_DONE_LABEL.fullmatch(_text(passage)))


def _is_open_task(passage: Passage) -> bool:
    return passage.item and bool(_EMPTY_BOX.match(_text(passage)))


def _text(passage: Passage) -> str:
    """Return a passage's text without its bullet.

    Code is replaced by a word, since it is a subject but never a status.
    """
    return "".join("code" if span.code else span.text for span in passage.cells[0].spans).strip("•◦▪\u2013- \t\xa0")


def is_backed(passage: Passage) -> bool:
    """Whether a passage gives a link, a command, a reference or a reason. Commits and paths are judged elsewhere."""
    return any(map(_backs, passage.cells))


def _says_done(cell: Cell) -> bool:
    """Whether a cell says "done". A size may be "Fixed" and a library "Implemented in C", so such words need a tick or
    a status column.
    """
    if _ASKING_HEADER.fullmatch(cell.header) and cell.prose.strip().lower() in ("yes", "y", "x", "true"):
        return True
    text, ticks = _TICK.subn("", cell.prose)
    found = _DONE.match(text)
    if not found:
        return False
    return bool(ticks or _STATUS_HEADER.fullmatch(cell.header) or (found["plain"] and not found["more"]))


def _backs(cell: Cell) -> bool:
    """Whether a cell holds evidence, or a reason why there is none."""
    if any(span.link.strip("#") or (span.code and " " in span.text) for span in cell.spans):
        return True
    is_evidence = _EVIDENCE_HEADER.search(cell.header) and not _PROMISE.match(cell.text)
    if is_evidence and (cell.text != cell.prose or len(re.findall(r"\w+", cell.text)) > 3):
        return True
    return any(pattern.search(cell.text) for pattern in (URL, _REFERENCE, _REASON))
