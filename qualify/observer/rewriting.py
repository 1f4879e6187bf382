"""Adding the observer's code to the body of a tool's function.

The function stays the same object that it would have been, with its signature, docstring, kind, local names and line
numbers. No wrapper stands between it and a framework that reads its schema, and none shows in a traceback.

    def refund(order):                def refund(order):
        '''Refund it.'''                  '''Refund it.'''
        return pay(order)                 with __qualify__.running("refund", "shop:refund", False, {"order": order}):
                                              if __qualify__.is_stubbed():
                                                  return __qualify__.stub()
                                              return __qualify__.returning(pay(order))
"""

import ast
from typing import Any

from .finding import ToolFunction
from .functions import BUILTIN_NAME

_METHOD_FOR = {ast.Return: "returning", ast.Yield: "yielding", ast.YieldFrom: "delegating"}


def rewrite(tool: ToolFunction) -> None:
    """Change a function's tree so that each of its runs is reported, and can be stubbed."""
    node = tool.node
    docstring = node.body[:1] if ast.get_docstring(node, clean=False) is not None else []
    results = _ResultRewriter()
    body = [results.visit(statement) for statement in node.body[len(docstring) :]]
    if results.is_generator:
        stub = f"for __stub__ in {BUILTIN_NAME}.stub_yields(): yield __stub__\n  return"
        ending = []
    else:
        stub = f"return {BUILTIN_NAME}.stub()"
        ending = [_at(node, f"{BUILTIN_NAME}.returning(None)")]
    running = f"{BUILTIN_NAME}.running({tool.tool!r}, {tool.code!r}, {tool.only_if_offered}, {_arguments(node.args)})"
    block: Any = _at(node, f"with {running}:\n if {BUILTIN_NAME}.is_stubbed():\n  {stub}")
    block.body += [*body, *ending]
    node.body = [*docstring, block]


def _arguments(given: ast.arguments) -> str:
    """Return the source of a table that has each argument under its name."""
    named = (*given.posonlyargs, *given.args, *filter(None, [given.vararg]), *given.kwonlyargs)
    entries = [f"{each.arg!r}: {each.arg}" for each in named if each.arg not in ("self", "cls")]
    if given.kwarg:
        entries.append(f"**{given.kwarg.arg}")
    return f"{{{', '.join(entries)}}}"


def _at(place: Any, source: str) -> ast.stmt:
    """Parse one statement, and give all of it the line on which another node starts."""
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        vars(node).update(lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0)
    return statement


class _ResultRewriter(ast.NodeTransformer):
    """Passes all that one function returns or yields through the observer."""

    def __init__(self) -> None:
        self.is_generator = False

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):  # Its results are its own.
            return node
        self.generic_visit(node)
        self.is_generator |= isinstance(node, ast.Yield | ast.YieldFrom)
        if type(node) in _METHOD_FOR and node.value:
            node.value = _passed_to(_METHOD_FOR[type(node)], node.value)
        return node


def _passed_to(method: str, value: ast.expr) -> ast.expr:
    call: Any = _at(value, f"{BUILTIN_NAME}.{method}()")
    call.value.args = [value]
    return call.value  # type: ignore[no-any-return]
