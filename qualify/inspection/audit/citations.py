"""Finding the words of a passage that may name a commit or a path. Only the repository can say whether they do."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace

from qualify.inspection.audit.document import Cell, Passage, TextSpan

URL = re.compile(r"\b[a-z][a-z0-9+.-]{1,20}://\S+|\bwww\.\S+", re.I)

# Hex digits that stand alone, and are not a part of a path, an address, a colour or a UUID.
_HEX = re.compile(r"(?<![\w/#@$%=+\\-])(?<!\w[.:])(?:[0-9a-f]{7,64}|[0-9A-F]{7,64})(?![\w/=@-]|\.\w)")
_ONLY_COMMITS = re.compile(r"(?:commit )?[0-9a-f]{7,64}(?:[., ]{1,3}[0-9a-f]{7,64})*", re.I)
# Of a commit id's usual lengths, with both digits and letters, and not a word or a number such as 12e45678.
_LOOKS_RANDOM = re.compile(r"(?!ed25519$|\d+e\d+$|0b[01]+$)(?=.*\d)(?=.*[a-f])(?:[0-9a-f]{7,12}|[0-9a-f]{40})")
_COMMIT_BEFORE = re.compile(r"\b(?:commits?|committed (?:in|as)|git sha)(?: (?:id|hash|sha))?[\s:(]*$", re.I)
_COMMIT_HEADER = re.compile(r"(?:git |fix |merge )?(?:commits?|commit\(s\))(?: (?:id|hash|sha))?|git sha|sha", re.I)
_COMMIT_PAGE = re.compile(r"/commits?/([0-9a-f]{7,64})\b")
# Words beside which hex is something else than a commit.
_OTHER_HEX = re.compile(
    r"(?<![a-z])(?:md5|sha-?\d+|blake\w*|crc\d*|hash(?:es)?|checksums?|digests?|fingerprints?|etag|u?u?ids?|key|token"
    r"|colou?r|seed|salt|nonce|address|serial|container|image|hex|run|trace|upstream|e\.g)(?:sum)?(?![a-z])",
    re.I,
)
# Words after which a commit is a point in history: "as of a1b2c3d".
_MOMENT = re.compile(r"\b(?:as of|since|at|before|after|until|against|from|on|baseline|base)(?: commit)?[\s:(]*$", re.I)
_SENTENCE_END = re.compile(r"[.;!?]\s")

# A path in backticks, perhaps with a test, a line, an anchor or a function after it. Then one in prose.
_PATH = re.compile(r"(?P<name>[\w.][\w.+/ -]*)(?:::\S+|:\d+(?:[-:,]\d+)*|#[\w-]+|:[A-Za-z_][\w.]*(?:\(\))?)?")
_PLAIN_PATH = re.compile(r"(?<![^\s(,;\"'“\u2018])(?:\.{1,2}|\.?[\w-]+)[/\\][\w./\\+-]*\w(?![\w/\\*<{])")
_PLACEHOLDER = re.compile(r"\.\.\.|(?:^|/)(?:path/to/|(?:your|my)[-_]|(?:DIR|PATH|NAME|FILE|X{3,}|N{3,})\b)|YYYY")
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|ai|co|app)/")
_FILE = re.compile(
    r"[^/]\.(?:py[ix]?|ipynb|md|rst|txt|toml|ya?ml|jsonl?|ini|cfg|conf|lock|sh|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|php"
    r"|[ch](?:pp)?|cc|cs|exs?|lua|sql|proto|tf|html|s?css|vue|xml|csv|log|png|svg|pdf)$|(?:^|/)(?:Make|Docker)file$"
)
# Names that only look like files.
_PRODUCT = re.compile(r"(?:node|next|nuxt|vue|react|three|d3|chart|express)\.js|(?:llama|whisper)\.cpp", re.I)


@dataclass(frozen=True)
class CitedCommit:
    """A hex word that may be a commit's id, and what the words around it say about it."""

    name: str
    line: int
    sentence: int
    is_called_a_commit: bool
    must_resolve: bool  # If it doesn't resolve, that is a finding.
    is_a_moment: bool  # It names a point in history, not a change.


@dataclass(frozen=True)
class CitedFile:
    """A word that may be the path of a file or a folder."""

    name: str
    line: int
    sentence: int
    looks_like_a_file: bool  # It ends as files and folders do.
    written: str  # Perhaps with backslashes.
    link: str  # Where it leads, if it is a link's text.


def citations(passage: Passage, *, claimed: bool) -> Iterator[CitedCommit | CitedFile]:
    """Yield what a passage may be citing. One that is `claimed` to be done may also name a file without backticks."""
    for index, cell in enumerate(passage.cells):
        neighbour = passage.cells[index - 1].text if index else ""
        label = neighbour if _OTHER_HEX.fullmatch(re.split(r"[ _]", neighbour)[-1]) else ""  # | md5 | 0a1b2c3d |
        text, offset = cell.text, 0
        sentence_ends = [] if passage.row else [found.start() for found in _SENTENCE_END.finditer(text)]
        for span in cell.spans:
            yield from _commits(span, cell, label, text, offset, sentence_ends)
            if span.code and not URL.match(span.link) and (file := _file(span, bisect(sentence_ends, offset))):
                yield file
            if claimed and not span.link and not span.code:
                yield from _plain_files(span, offset, sentence_ends)
            elif claimed and not span.link and " " in span.text:
                # A command may write the file, or only read it. So its folder must be there, and it is in no sentence.
                yield from (
                    replace(file, looks_like_a_file=False, sentence=-1)
                    for file in _plain_files(span, offset, sentence_ends)
                )
            offset += len(span.text)


def _commits(
    span: TextSpan, cell: Cell, label: str, text: str, offset: int, sentence_ends: list[int]
) -> Iterator[CitedCommit]:
    """Yield the possible commits in a span, which starts at `offset` in its cell's text.

    One that is in an address or a git command, or is called a hash, may be another project's: it counts only if it
    resolves.
    """
    in_passing = [name for name in _COMMIT_PAGE.findall(span.text or span.link) if not _is_named(name, text)]
    is_command = span.code and not _ONLY_COMMITS.fullmatch(span.text)
    if is_command and span.text.startswith("git "):
        in_passing += _HEX.findall(span.text)
    for name in in_passing:
        yield CitedCommit(
            name.lower(),
            span.line,
            bisect(sentence_ends, offset),
            is_called_a_commit=False,
            must_resolve=False,
            is_a_moment=True,
        )
    if is_command:
        return
    for found in _HEX.finditer(URL.sub(lambda url: " " * len(url[0]), span.text)):
        name, start, end = found[0], offset + found.start(), offset + found.end()
        before, after = text[max(0, start - 80) : start], text[end : end + 20]
        is_called_a_commit = bool(_COMMIT_BEFORE.search(before) or _COMMIT_HEADER.fullmatch(cell.header))
        is_called_a_commit &= len(name) != 32 and not (name.isdigit() and re.match(r" (?:rows|records|bytes)\b", after))
        nearby = " ".join([cell.header, *before.split()[-3:], *re.findall(r"^ \(\w+\)", after)])
        other = None if is_called_a_commit else _OTHER_HEX.search(f"{nearby} {label}")
        if other and other[0].lower() != "hash":
            continue
        must_resolve = (
            (is_called_a_commit or bool(_LOOKS_RANDOM.fullmatch(name))) and not other and not URL.match(span.link)
        )
        is_a_moment = bool(_MOMENT.search(before) or _MOMENT.fullmatch(cell.header)) or ".." in before[-2:] + after[:2]
        yield CitedCommit(
            name.lower(), span.line, bisect(sentence_ends, start), is_called_a_commit, must_resolve, is_a_moment
        )


def _is_named(commit: str, text: str) -> bool:
    """Whether the text names a commit outside an address too."""
    return text.count(commit[:7]) > text.count(f"/{commit[:7]}")


def _file(span: TextSpan, sentence: int) -> CitedFile | None:
    """Return the file that a span names, or None if it is no path, or a placeholder, a host or a product."""
    found = _PATH.fullmatch(re.sub(r"\\+", "/", span.text))
    if not found:
        return None
    name = found["name"]
    if not name.strip("./") or _PLACEHOLDER.search(name) or _HOST.match(name) or _PRODUCT.fullmatch(name):
        return None
    looks_like_a_file = name.endswith("/") or bool(_FILE.search(name))
    return CitedFile(name, span.line, sentence, looks_like_a_file, span.text if "\\" in span.text else name, span.link)


def _plain_files(span: TextSpan, offset: int, sentence_ends: list[int]) -> Iterator[CitedFile]:
    """Yield the paths among the words of some prose, or of a command."""
    for found in _PLAIN_PATH.finditer(span.text):
        file = _file(TextSpan(found[0], span.line), bisect(sentence_ends, offset + found.start()))
        if file and file.looks_like_a_file and not _PRODUCT.fullmatch(file.name.rpartition("/")[2]):
            yield file
