"""Parsing Markdown into passages. Code blocks, comments and struck-out text are left out."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, backtick, image, link
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

SUFFIXES = (".md", ".markdown")

_UNSHOWN = re.compile(r"<!--.*?(?:-->|\Z)|<(pre|script|style)\b.*?(?:</\1>|\Z)", re.S | re.I)
_TAG = re.compile(r"<([a-z]\w*+)(\s[^<>]*+)>", re.I)
_ATTRIBUTE = re.compile(r"""\s(href|src|id|name)\s*=\s*("[^"]*"|'[^']*'|\S+)""", re.I)
# Markdown makes one paragraph of lines that begin so, but their author meant a list, or a table whose head is amiss.
_TYPED_BULLET = re.compile(r"[|•◦▪✅✔✓☑☒☐⬜❌🚧]|(?:[-\u2013] ?)?\[[ xX]\] ")


@dataclass(frozen=True)
class TextSpan:
    """A stretch of a passage that is all prose or all code, or else a link's or an anchor's position."""

    text: str
    line: int
    code: bool = False
    link: str = ""  # Each link and image begins with a span that has no text.
    anchor: str = ""  # The name that an HTML tag gives to this place.


@dataclass(frozen=True)
class Cell:
    """A table's cell with its column's header, or the whole text of a paragraph."""

    spans: list[TextSpan]
    header: str = ""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def prose(self) -> str:
        """The text without what is in backticks."""
        return "".join(span.text for span in self.spans if not span.code)


@dataclass(eq=False)
class Passage:
    """A table row, or a paragraph or heading as a single cell."""

    line: int
    cells: list[Cell]
    row: bool = False
    heading: int = 0  # Its level.
    item: bool = False  # It opens a list item.
    parent: "Passage | None" = None  # The list item that it is inside, or else the heading or line that introduces it.
    children: list["Passage"] = field(default_factory=list)


def parse(text: str) -> list[Passage]:
    """Return a document's passages in order, each linked to its parent and its children."""
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    for name, rule in (("backticks", backtick), ("link", link), ("image", image)):
        parser.inline.ruler.at(name, _keeping_line_numbers(rule))
    tokens = parser.parse(text)
    for token in tokens:  # Inline markup can nest without limit, so it stays out of the tree.
        if token.type == "inline":
            token.meta["spans"], token.children = list(_spans(token)), None
    passages = list(_with_parents(SyntaxTreeNode(tokens)))
    for passage in passages:
        if passage.parent:
            passage.parent.children.append(passage)
    return passages


def _keeping_line_numbers(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    """Wrap a parser rule so that it notes the line on which its token ends.

    Code spans and links forget the line breaks inside them, which would shift every line number after them.
    """

    def located(state: StateInline, silent: bool) -> bool:
        start, tokens = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > tokens and "\n" in state.src[start : state.pos]:
            state.tokens[-1].meta["end"] = state.src.count("\n", 0, state.pos)
        return matched

    return located


def _with_parents(root: SyntaxTreeNode) -> Iterator[Passage]:
    """Yield the passages. Each that is in no list item gets the heading or line that introduces it as its parent."""
    headings: list[Passage] = []
    label = None  # The paragraph just before this block, which may introduce a list or a table.
    for block in root.children:
        inside = list(_passages(block))
        if block.type == "heading":
            level = int(block.tag[1])
            inside[0].heading, inside[0].item = level, False
            headings = [heading for heading in headings if heading.heading < level]
        above = headings[-1] if headings else None
        if label and block.type not in ("heading", "paragraph"):
            above = label
        for passage in inside:
            passage.parent = passage.parent or above
        if block.type == "heading":
            headings.append(inside[0])
        is_label = block.type == "paragraph" and (not inside[0].item or inside[0].cells[0].text.rstrip().endswith(":"))
        label = inside[0] if is_label else None
        yield from inside


def _passages(node: SyntaxTreeNode) -> Iterator[Passage]:
    if node.type == "inline":
        yield from _paragraph(node.meta["spans"], _line(node))
    elif node.type == "html_block":
        yield Passage(_line(node), [Cell(list(_html_spans(node.content, _line(node))))])
    elif node.type == "table":
        head, *rows = (row for section in node.children for row in section.children)
        headers = [Cell(cell.children[0].meta["spans"]) for cell in head.children]
        yield from (Passage(_line(head), [header]) for header in headers)
        for row in rows:
            pairs = zip(row.children, headers, strict=False)
            yield Passage(_line(row), [Cell(c.children[0].meta["spans"], h.text) for c, h in pairs], row=True)
    else:
        inside = [passage for child in node.children for passage in _passages(child)]
        if node.type == "list_item" and inside:
            inside[0].item = True
            for passage in inside[1:]:
                passage.parent = passage.parent or inside[0]
        yield from inside


def _paragraph(spans: list[TextSpan], line: int) -> Iterator[Passage]:
    """Yield a paragraph as one passage, or as several where its lines begin with typed bullets such as ✅."""
    bullets = {
        n
        for n, span in enumerate(spans)
        if not span.code and _TYPED_BULLET.match(span.text) and (n == 0 or spans[n - 1].line < span.line)
    }
    first = None
    for start, end in pairwise([*sorted({0, *bullets}), len(spans)]):
        passage = Passage(spans[start].line if start else line, [Cell(spans[start:end])], item=start in bullets)
        passage.parent = None if 0 in bullets else first
        first = first or passage
        yield passage


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1


def _spans(inline: Token) -> Iterator[TextSpan]:
    """Yield the spans of inline markup with their line numbers, apart from those that are struck out."""
    line = first = inline.map[0] + 1 if inline.map else 1
    target, struck = "", 0
    for token in inline.children or ():
        if token.type in ("link_open", "link_close"):
            target = str(token.attrs.get("href", ""))
        if token.tag == "s":
            struck += token.nesting
        if not struck:
            yield from _token_spans(token, line, target)
        if token.type == "html_inline":
            line += token.content.count("\n")
        elif token.type.endswith("break"):
            line += 1
        line = max(line, first + token.meta.get("end", 0))


def _token_spans(token: Token, line: int, target: str) -> Iterator[TextSpan]:
    if address := token.attrs.get("href") or token.attrs.get("src"):
        yield TextSpan("", line, link=str(address))
    if token.type == "html_inline":
        yield from _html_spans(token.content, line)
    if token.type in ("softbreak", "hardbreak", "html_inline", "image"):
        yield TextSpan(" ", line, link=target)
    elif token.content:
        yield TextSpan(token.content, line, token.type == "code_inline", target)


def _html_spans(markup: str, line: int) -> Iterator[TextSpan]:
    """Yield the links and anchors in the tags of some HTML, apart from those that a browser would not show."""
    shown = _UNSHOWN.sub(lambda found: "\n" * found[0].count("\n"), markup)
    counted_to = 0
    for tag in _TAG.finditer(shown):
        line += shown.count("\n", counted_to, tag.start())
        counted_to = tag.start()
        for name, quoted in _ATTRIBUTE.findall(tag[2]):
            value = html.unescape(quoted.strip("\"'"))
            yield TextSpan("", line, anchor=value) if name.lower() in ("id", "name") else TextSpan("", line, link=value)
