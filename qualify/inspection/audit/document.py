"""Markdown in, passages out. Code blocks, comments and struck-out text are left behind."""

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
class Mention:
    text: str
    line: int
    code: bool = False
    link: str = ""  # Each link and image begins with a mention that has no text.
    anchor: str = ""  # The name that an HTML tag gives to this place.


@dataclass(frozen=True)
class Cell:
    spans: list[Mention]
    header: str = ""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def prose(self) -> str:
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
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    for name, rule in (("backticks", backtick), ("link", link), ("image", image)):
        parser.inline.ruler.at(name, _located(rule))
    tokens = parser.parse(text)
    for token in tokens:  # Inline markup can nest without limit, so it stays out of the tree.
        if token.type == "inline":
            token.meta["spans"], token.children = list(_spans(token)), None
    passages = list(_sections(SyntaxTreeNode(tokens)))
    for passage in passages:
        if passage.parent:
            passage.parent.children.append(passage)
    return passages


def _located(rule: Callable[[StateInline, bool], bool]) -> Callable[[StateInline, bool], bool]:
    """Code spans and links forget the line breaks inside them, which would shift every line number after them."""

    def located(state: StateInline, silent: bool) -> bool:
        start, tokens = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > tokens and "\n" in state.src[start : state.pos]:
            state.tokens[-1].meta["end"] = state.src.count("\n", 0, state.pos)
        return matched

    return located


def _sections(root: SyntaxTreeNode) -> Iterator[Passage]:
    headings: list[Passage] = []
    label = None
    for block in root.children:
        inside = list(_passages(block))
        if block.type == "heading":
            level = int(block.tag[1])
            inside[0].heading, inside[0].item = level, False
            headings = [heading for heading in headings if heading.heading < level]
        above = label if label and block.type not in ("heading", "paragraph") else headings[-1] if headings else None
        for passage in inside:
            passage.parent = passage.parent or above
        headings += inside[:1] * (block.type == "heading")
        is_label = block.type == "paragraph" and (not inside[0].item or inside[0].cells[0].text.rstrip().endswith(":"))
        label = inside[0] if is_label else None
        yield from inside


def _passages(node: SyntaxTreeNode) -> Iterator[Passage]:
    if node.type == "inline":
        yield from _paragraph(node.meta["spans"], _line(node))
    elif node.type == "html_block":
        yield Passage(_line(node), [Cell(list(_tags(node.content, _line(node))))])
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


def _paragraph(spans: list[Mention], line: int) -> Iterator[Passage]:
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


def _spans(inline: Token) -> Iterator[Mention]:
    line = first = inline.map[0] + 1 if inline.map else 1
    target, struck = "", 0
    for token in inline.children or ():
        if token.type in ("link_open", "link_close"):
            target = str(token.attrs.get("href", ""))
        struck += token.nesting * (token.tag == "s")
        if not struck:
            yield from _mentions(token, line, target)
        line += token.content.count("\n") * (token.type == "html_inline") + token.type.endswith("break")
        line = max(line, first + token.meta.get("end", 0))


def _mentions(token: Token, line: int, target: str) -> Iterator[Mention]:
    if address := token.attrs.get("href") or token.attrs.get("src"):
        yield Mention("", line, link=str(address))
    if token.type == "html_inline":
        yield from _tags(token.content, line)
    if token.type in ("softbreak", "hardbreak", "html_inline", "image"):
        yield Mention(" ", line, link=target)
    elif token.content:
        yield Mention(token.content, line, token.type == "code_inline", target)


def _tags(markup: str, line: int) -> Iterator[Mention]:
    shown, done = _UNSHOWN.sub(lambda found: "\n" * found[0].count("\n"), markup), 0
    for tag in _TAG.finditer(shown):
        line, done = line + shown.count("\n", done, tag.start()), tag.start()
        for name, quoted in _ATTRIBUTE.findall(tag[2]):
            value = html.unescape(quoted.strip("\"'"))
            yield Mention("", line, anchor=value) if name.lower() in ("id", "name") else Mention("", line, link=value)
