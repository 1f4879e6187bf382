"""Which words of a passage may name a commit or a path. The repository has the last word."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace

from qualify.inspection.audit.document import Cell, Mention, Passage

URL = re.compile(r"\b[a-z][a-z0-9+.-]{1,20}://\S+|\bwww\.\S+", re.I)

_HEX = re.compile(r"(?<![\w/#@$%=+\\-])(?<!\w[.:])(?:[0-9a-f]{7,64}|[0-9A-F]{7,64})(?![\w/=@-]|\.\w)")
_ONLY_COMMITS = re.compile(r"(?:commit )?[0-9a-f]{7,64}(?:[., ]{1,3}[0-9a-f]{7,64})*", re.I)
_LOOKS_RANDOM = re.compile(r"(?!ed25519$|\d+e\d+$|0b[01]+$)(?=.*\d)(?=.*[a-f])(?:[0-9a-f]{7,12}|[0-9a-f]{40})")
_COMMIT_BEFORE = re.compile(r"\b(?:commits?|committed (?:in|as)|git sha)(?: (?:id|hash|sha))?[\s:(]*$", re.I)
_COMMIT_HEADER = re.compile(r"(?:git |fix |merge )?(?:commits?|commit\(s\))(?: (?:id|hash|sha))?|git sha|sha", re.I)
_COMMIT_PAGE = re.compile(r"/commits?/([0-9a-f]{7,64})\b")
_OTHER_HEX = re.compile(
    r"(?<![a-z])(?:md5|sha-?\d+|blake\w*|crc\d*|hash(?:es)?|checksums?|digests?|fingerprints?|etag|u?u?ids?|key|token"
    r"|colou?r|seed|salt|nonce|address|serial|container|image|hex|run|trace|upstream|e\.g)(?:sum)?(?![a-z])",
    re.I,
)
_MOMENT = re.compile(r"\b(?:as of|since|at|before|after|until|against|from|on|baseline|base)(?: commit)?[\s:(]*$", re.I)
_SENTENCE_END = re.compile(r"[.;!?]\s")

_PATH = re.compile(r"(?P<name>[\w.][\w.+/ -]*)(?:::\S+|:\d+(?:[-:,]\d+)*|#[\w-]+|:[A-Za-z_][\w.]*(?:\(\))?)?")
_PLAIN_PATH = re.compile(r"(?<![^\s(,;\"'“\u2018])(?:\.{1,2}|\.?[\w-]+)[/\\][\w./\\+-]*\w(?![\w/\\*<{])")
_PLACEHOLDER = re.compile(r"\.\.\.|(?:^|/)(?:path/to/|(?:your|my)[-_]|(?:DIR|PATH|NAME|FILE|X{3,}|N{3,})\b)|YYYY")
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|ai|co|app)/")
_FILE = re.compile(
    r"[^/]\.(?:py[ix]?|ipynb|md|rst|txt|toml|ya?ml|jsonl?|ini|cfg|conf|lock|sh|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|php"
    r"|[ch](?:pp)?|cc|cs|exs?|lua|sql|proto|tf|html|s?css|vue|xml|csv|log|png|svg|pdf)$|(?:^|/)(?:Make|Docker)file$"
)
_PRODUCT = re.compile(r"(?:node|next|nuxt|vue|react|three|d3|chart|express)\.js|(?:llama|whisper)\.cpp", re.I)


@dataclass(frozen=True)
class Commit:
    name: str
    line: int
    sentence: int
    announced: bool  # The document calls it a commit.
    expected: bool  # If it doesn't resolve, that is a finding.
    moment: bool  # It names a point in history, not a change.


@dataclass(frozen=True)
class File:
    name: str
    line: int
    sentence: int
    typed: bool  # It ends as files and folders do.
    written: str  # Perhaps with backslashes.
    link: str  # Where it leads, if it is a link's text.


def citations(passage: Passage, *, claimed: bool) -> Iterator[Commit | File]:
    """What is `claimed` to be done may also name a file without backticks."""
    for index, cell in enumerate(passage.cells):
        neighbour = passage.cells[index - 1].text if index else ""
        label = neighbour if _OTHER_HEX.fullmatch(re.split(r"[ _]", neighbour)[-1]) else ""  # | md5 | 0a1b2c3d |
        text, offset = cell.text, 0
        ends = [] if passage.row else [found.start() for found in _SENTENCE_END.finditer(text)]
        for span in cell.spans:
            yield from _commits(span, cell, label, text, offset, ends)
            if span.code and not URL.match(span.link) and (file := _file(span, bisect(ends, offset))):
                yield file
            if claimed and not span.link and not span.code:
                yield from _plain_files(span, offset, ends)
            elif claimed and not span.link and " " in span.text:
                # A command may write the file, or only read it. So its folder must be there, and it is in no sentence.
                yield from (replace(file, typed=False, sentence=-1) for file in _plain_files(span, offset, ends))
            offset += len(span.text)


def _commits(span: Mention, cell: Cell, label: str, text: str, offset: int, ends: list[int]) -> Iterator[Commit]:
    """One in an address, in a git command or called a hash may be another project's: it counts if it resolves."""
    in_passing = [name for name in _COMMIT_PAGE.findall(span.text or span.link) if not _is_named(name, text)]
    is_command = span.code and not _ONLY_COMMITS.fullmatch(span.text)
    in_passing += _HEX.findall(span.text) if is_command and span.text.startswith("git ") else []
    for name in in_passing:
        yield Commit(name.lower(), span.line, bisect(ends, offset), announced=False, expected=False, moment=True)
    if is_command:
        return
    for found in _HEX.finditer(URL.sub(lambda url: " " * len(url[0]), span.text)):
        name, start, end = found[0], offset + found.start(), offset + found.end()
        before, after = text[max(0, start - 80) : start], text[end : end + 20]
        announced = bool(_COMMIT_BEFORE.search(before) or _COMMIT_HEADER.fullmatch(cell.header))
        announced &= len(name) != 32 and not (name.isdigit() and re.match(r" (?:rows|records|bytes)\b", after))
        nearby = " ".join([cell.header, *before.split()[-3:], *re.findall(r"^ \(\w+\)", after)])
        other = None if announced else _OTHER_HEX.search(f"{nearby} {label}")
        if other and other[0].lower() != "hash":
            continue
        expected = (announced or bool(_LOOKS_RANDOM.fullmatch(name))) and not other and not URL.match(span.link)
        moment = bool(_MOMENT.search(before) or _MOMENT.fullmatch(cell.header)) or ".." in before[-2:] + after[:2]
        yield Commit(name.lower(), span.line, bisect(ends, start), announced, expected, moment)


def _is_named(commit: str, text: str) -> bool:
    return text.count(commit[:7]) > text.count(f"/{commit[:7]}")


def _file(span: Mention, sentence: int) -> File | None:
    found = _PATH.fullmatch(re.sub(r"\\+", "/", span.text))
    if not found:
        return None
    name = found["name"]
    if not name.strip("./") or _PLACEHOLDER.search(name) or _HOST.match(name) or _PRODUCT.fullmatch(name):
        return None
    typed = name.endswith("/") or bool(_FILE.search(name))
    return File(name, span.line, sentence, typed, span.text if "\\" in span.text else name, span.link)


def _plain_files(span: Mention, offset: int, ends: list[int]) -> Iterator[File]:
    for found in _PLAIN_PATH.finditer(span.text):
        file = _file(Mention(found[0], span.line), bisect(ends, offset + found.start()))
        if file and file.typed and not _PRODUCT.fullmatch(file.name.rpartition("/")[2]):
            yield file
