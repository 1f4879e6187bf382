"""Telling whether an import of the crew's own depends on a condition, so that another run may go without it."""

import ast
import os
import tokenize
from contextlib import suppress
from functools import cache
from types import FrameType

from ..wanted import is_users_own

_BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.Match, ast.ExceptHandler)


def conditional_import(frame: FrameType | None) -> str:
    """Return the file and the line of a branch that led to the import in this frame, or "" if there is none.

    What a library imports for itself does not count.
    """
    while frame and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")):
        frame = frame.f_back
    if not (frame and is_users_own(frame.f_code.co_filename)):
        return ""
    while frame:
        file = frame.f_code.co_filename
        if is_users_own(file) and frame.f_lineno in _lines_in_branches(file):
            return f"{os.path.basename(file)}, line {frame.f_lineno},"
        frame = frame.f_back
    return ""


@cache
def _lines_in_branches(file: str) -> frozenset[int]:
    with suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as source:
        branches = (node for node in ast.walk(ast.parse(source.read())) if isinstance(node, _BRANCHES))
        spans = (range(each.lineno, (each.end_lineno or 0) + 1) for each in branches if not _is_the_main_guard(each))
        return frozenset(line for span in spans for line in span)
    return frozenset()


def _is_the_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
