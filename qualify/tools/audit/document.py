"""Markdown in, passages out. Code blocks, comments and struck-out text are left behind."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, backtick
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode


@dataclass(frozen=True)
class Mention:
    text: str
    line: int
    code: bool = False
    link: str = ""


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
    list_line: int | None = None  # If it opens a list item: where that list starts.
    nested: list["Passage"] = field(default_factory=list)  # The rest of that item.


def _located_backtick(state: StateInline, silent: bool) -> bool:
    """A code span forgets the line breaks inside it, which would shift every line number after it."""
    start, tokens = state.pos, len(state.tokens)
    matched = backtick(state, silent)
    if len(state.tokens) > tokens:
        state.tokens[-1].meta["breaks"] = state.src.count("\n", start, state.pos)
    return matched


def parse(text: str) -> list[Passage]:
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parser.inline.ruler.at("backticks", _located_backtick)
    tokens = parser.parse(text)
    for token in tokens:  # Inline markup can nest without limit, so it stays out of the tree.
        if token.type == "inline":
            token.meta["spans"], token.children = list(_spans(token)), None
    return list(_passages(SyntaxTreeNode(tokens)))


def _passages(node: SyntaxTreeNode) -> Iterator[Passage]:
    if node.type == "inline":
        yield Passage(_line(node), [Cell(node.meta["spans"])])
    elif node.type == "table":
        head, *rows = (row for section in node.children for row in section.children)
        headers = [Cell(cell.children[0].meta["spans"]) for cell in head.children]
        yield from (Passage(_line(head), [header]) for header in headers)
        for row in rows:
            pairs = zip(row.children, headers, strict=False)
            yield Passage(_line(row), [Cell(c.children[0].meta["spans"], h.text) for c, h in pairs], row=True)
    else:
        inside = [passage for child in node.children for passage in _passages(child)]
        if node.type == "list_item" and node.parent and inside and inside[0].list_line is None:
            inside[0].list_line, inside[0].nested = _line(node.parent), inside[1:]
        yield from inside


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1


def _spans(inline: Token) -> Iterator[Mention]:
    line, link, struck = inline.map[0] + 1 if inline.map else 1, "", 0
    for token in inline.children or ():
        if token.type in ("link_open", "link_close"):
            link = str(token.attrs.get("href", ""))
        elif token.type in ("s_open", "s_close"):
            struck += token.nesting
        elif token.type in ("softbreak", "hardbreak", "html_inline", "image"):
            yield Mention(" ", line, link=link or str(token.attrs.get("src", "")))
            line += token.content.count("\n") + token.type.endswith("break")
        elif token.content:
            if not struck:
                yield Mention(token.content, line, token.type == "code_inline", link)
            line += token.meta.get("breaks", 0)
