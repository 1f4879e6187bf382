"""Where a link or an image leads, as a reader who clicks it would find."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from qualify.inspection.audit.document import Passage
from qualify.inspection.audit.repository import Repository

_ELSEWHERE = re.compile(r"[a-z][a-z0-9+-]*:|//|www\.|.*(?:\{\{|\$\{)", re.I)  # Or for a template to fill in.
_PARTS = re.compile(r"(?P<path>[^?#]*)[^#]*#?(?P<anchor>.*)", re.S)
# A relative link to a page of GitHub or GitLab, such as "../../issues/3".
_FORGE_PAGE = re.compile(
    r"(?:\.\./)+(?:issues|pulls?|wiki|releases|actions|commits?|compare|tree|blob|discussions|-)(?:/|$)"
)
# Anchors that need no heading, such as "#L12".
_NO_HEADING = re.compile(r"|top|readme|L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|:~:.*")
_OWN_ID = re.compile(r"\{:? ?#([\w-]+) ?\}")  # "## Title {#id}"


@dataclass(frozen=True)
class Link:
    """A link to a file of the repository, or to a heading."""

    written: str
    line: int
    path: str  # From the repository's root. Empty for the document itself.
    anchor: str  # Empty if it names no heading.


def links(passage: Passage, folder: str, repository: Repository) -> Iterator[Link]:
    """Yield a passage's links that lead into the repository. `folder` is the document's, from the root."""
    for span in (span for cell in passage.cells for span in cell.spans if span.link and not span.text):
        if _ELSEWHERE.match(span.link) or not (parts := _PARTS.match(span.link)):
            continue
        # Editors and coding agents add a line's number, and write a path from the machine's root.
        name = re.sub(r"(?::\d+(?:-\d+)?){1,2}$", "", unquote(parts["path"]).replace("\\", "/"))
        name = name.removeprefix(str(repository.root)) if name.startswith(f"{repository.root}/") else name
        base = "." if name.startswith("/") else folder
        path = posixpath.normpath(posixpath.join(base, name.lstrip("/"))) if name else ""
        anchor = "" if _NO_HEADING.fullmatch(parts["anchor"]) else unquote(parts["anchor"])
        if not _FORGE_PAGE.match(path):
            yield Link(unquote(span.link), span.line, path, anchor)


def anchors(passages: Iterable[Passage]) -> set[str]:
    """Return the places in a document that a link may name, each as its `anchor_key`."""
    found, seen = set(), Counter[str]()
    for passage in passages:
        found |= {span.anchor for cell in passage.cells for span in cell.spans if span.anchor}
        if passage.heading:
            title = anchor_key(text := passage.cells[0].text)
            found |= {f"{title}{seen[title] or ''}", *_OWN_ID.findall(text)}
            seen[title] += 1
    return set(map(anchor_key, found))


def anchor_key(name: str) -> str:
    """Reduce an anchor or a heading to its letters and digits, since renderers differ over its punctuation."""
    return "".join(filter(str.isalnum, name.casefold().removeprefix("user-content-")))
