"""Finding the functions in a source file that are the code of a scenario's tools."""

import ast
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from .names import covers, squashed
from .wanted import WantedTools, is_users_own

Function = ast.FunctionDef | ast.AsyncFunctionDef

# The methods through which frameworks run a tool that is a class.
_ENTRY_METHODS = ("_run", "_arun", "run", "arun", "run_async", "forward", "call", "execute", "__call__")
_NAME_KEYWORDS = ("name", "name_override", "name_or_callable", "tool_name")
_FUNCTION_KEYWORDS = ("func", "function", "fn", "coroutine", "async_fn", "on_invoke_tool")


class ToolFunction(NamedTuple):
    """A function that is taken for a tool's code."""

    node: Function
    tool: str
    code: str  # As `function` would name it: "shop.tools:Refund._run".
    is_method: bool
    is_sure: bool  # More than its name says that it is that tool.
    only_if_offered: bool  # Only a glob stands for it, so it may be no tool at all.

    def declaration(self) -> dict[str, Any]:
        """Return what the gateway is told of it."""
        given = self.node.args
        parameters = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
        fields = {name: getattr(self, name) for name in ("code", "is_method", "is_sure", "only_if_offered")}
        takes = None if given.kwarg else [name for name in parameters if name not in ("self", "cls")]
        return {"name": self.tool, "source": "function", "parameters": takes, **fields}


class _Definition(NamedTuple):
    """A `def`, with its name inside its module and the class that it is a method of."""

    node: Function
    path: str
    owner: ast.ClassDef | None


class FoundTools(NamedTuple):
    """What one module has of a scenario's tools."""

    functions: list[ToolFunction]
    elsewhere: dict[str, str]  # Tools whose code it only points to, each with a sentence that says so.


def find_tools(tree: ast.Module, file: str, module: str, wanted: WantedTools) -> FoundTools:
    """Return the module's functions that are tools. In a library, only those that a `function` key names are."""
    pointed_at = wanted.functions_in(file)
    by_name = is_users_own(file)
    passed = list(_passed_as_tools(tree)) if by_name else []
    classes = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)}
    shown_module = os.path.basename(file).removesuffix(".py") if module.startswith("__") else module

    def tool_of(found: _Definition) -> tuple[str, bool, bool] | None:
        """Return the function's tool, whether that is sure, and whether only a glob stands for it."""
        if tool := _pointed_at(found, pointed_at):
            return tool, True, False
        if not by_name or _is_no_tool(found):
            return None
        labels = [*_labels(found, classes), *(tool for function, tool in passed if function == found.node.name)]
        is_marked = bool(labels) or any("tool" in name.lower() for name in _decorator_names(found.node))
        names = labels if found.node.name.startswith("_") else [*labels, found.node.name]
        if tool := next(filter(None, map(wanted.named, names)), None):
            return tool, is_marked, False
        if any(covers(glob, _as_offered(name)) for name in names for glob in wanted.globs):
            return _as_offered(names[0]), is_marked, not is_marked
        return None

    tools = []
    definitions = list(_definitions(tree, "", None))
    for found in definitions:
        if match := tool_of(found):
            tool, is_sure, only_if_offered = match
            code = f"{shown_module}:{found.path}"
            tools.append(ToolFunction(found.node, tool, code, found.owner is not None, is_sure, only_if_offered))
    defined = {name for found in definitions for name in (found.path, found.node.name)}
    elsewhere = {
        tool: f"{shown_module} does not define {function}, which `function` names"
        for function, tool in wanted.promised_in(shown_module).items()
        if function not in defined
    }
    for function, label in passed:
        if (named := wanted.named(label)) and function not in defined and not wanted.named(function):
            elsewhere[named] = f"{shown_module} has it run {function}, which `function` must name"
    return FoundTools([tool for tool in tools if not _builds_another(tool, tools)], elsewhere)


def _builds_another(tool: ToolFunction, tools: list[ToolFunction]) -> bool:
    """Whether a function only shares the name of a tool that is defined inside it."""
    is_inside = (other.tool == tool.tool and other.code.startswith(f"{tool.code}.") for other in tools)
    return not tool.is_sure and any(is_inside)


def _as_offered(name: str) -> str:
    """Return a label such as "Refund Order" as frameworks offer it to a model."""
    return "_".join(name.lower().split()) if " " in name else name


def _definitions(node: ast.AST, prefix: str, owner: ast.ClassDef | None) -> Iterator[_Definition]:
    """Yield every `def` below a node, however deep."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield _Definition(child, prefix + child.name, owner)
            yield from _definitions(child, f"{prefix}{child.name}.", None)
        elif isinstance(child, ast.ClassDef):
            yield from _definitions(child, f"{prefix}{child.name}.", child)
        elif not isinstance(child, ast.expr):
            yield from _definitions(child, prefix, owner)


def _pointed_at(found: _Definition, functions: dict[str, str]) -> str | None:
    """Return the tool whose `function` is this one. To name `_run` names `_arun` too, since either may be called."""
    if found.path in functions:
        return functions[found.path]
    if found.owner and found.node.name in _ENTRY_METHODS:
        owner = found.path.rpartition(".")[0]
        return next(filter(None, (functions.get(f"{owner}.{name}") for name in _ENTRY_METHODS)), None)
    return None


def _is_no_tool(found: _Definition) -> bool:
    """Whether a function is a property, only states a signature, or is compiled by a library such as Numba."""
    if any(name.endswith(("property", "setter", "overload", "jit")) for name in _decorator_names(found.node)):
        return True
    return found.owner is not None and all(map(_does_nothing, found.node.body))


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Raise):
        return "NotImplementedError" in ast.dump(statement)
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass)


def _decorator_names(node: Function) -> Iterator[str]:
    """Yield the last word of each decorator, such as `tool` for `@agent.tool(retries=2)`."""
    for decorator in node.decorator_list:
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        yield getattr(called, "attr", None) or getattr(called, "id", "")


def _labels(found: _Definition, classes: dict[str, ast.ClassDef]) -> Iterator[str]:
    """Yield the names that a function is given in `@tool("NAME")`, or by its class's `name = "NAME"`."""
    for decorator, name in zip(found.node.decorator_list, _decorator_names(found.node), strict=True):
        if isinstance(decorator, ast.Call) and ("tool" in name.lower() or "function" in name.lower()):
            yield from _texts([*decorator.args[:1], *_keywords(decorator, _NAME_KEYWORDS)])
    if found.owner and found.node.name in _ENTRY_METHODS:
        yield from _name_of(found.owner, classes)


def _name_of(owner: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> list[str]:
    """Return the `name` that a class sets, or that it inherits from one of these."""
    for statement in owner.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if getattr(target, "id", "") == "name":
                return list(_texts([statement.value]))
    others = {name: other for name, other in classes.items() if other is not owner}
    bases = (others[base.id] for base in owner.bases if isinstance(base, ast.Name) and base.id in others)
    return [name for base in bases for name in _name_of(base, others)]


def _passed_as_tools(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield a function's name and its tool's, for each call like `Tool(name="NAME", func=one, coroutine=other)`."""
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and call.keywords:
            given = [*call.args[:1], *_keywords(call, _FUNCTION_KEYWORDS)]
            functions = [each.id for each in given if isinstance(each, ast.Name)]
            if functions and "tool" in squashed(ast.unparse(call.func)) and _makes_a_tool(call):
                tool = next(_texts(_keywords(call, _NAME_KEYWORDS)), functions[0])
                yield from ((function, tool) for function in functions)


def _makes_a_tool(call: ast.Call) -> bool:
    """Whether a call is not one like `run_tool(session, name="NAME")`, which uses a tool."""
    words = ast.unparse(call.func).rpartition(".")[2].lower()
    return not any(verb in words for verb in ("call", "run", "invoke", "execute", "use"))


def _keywords(call: ast.Call, names: tuple[str, ...]) -> list[ast.expr]:
    return [keyword.value for keyword in call.keywords if keyword.arg in names]


def _texts(nodes: list[Any]) -> Iterator[str]:
    """Yield the text of those nodes that are plain strings."""
    return (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
