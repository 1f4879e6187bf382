"""Compiling the files that hold tools with the observer's code in them.

Such a file's cached bytecode is neither read nor written. Every other file is loaded as it always is.
"""

import builtins
import os
import runpy
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from .functions import BUILTIN_NAME, FunctionRuns
from .reporting import ToolReporter
from .wanted import WantedTools

_INTERRUPTED = 130  # The exit code after Ctrl-C.
_IS_A_FUNCTION = 1  # The flag CO_OPTIMIZED, which the body of a class lacks.


class ObservingLoader:
    """Steps into each of the ways in which Python runs a source file."""

    def __init__(self, wanted: WantedTools, reporter: ToolReporter, offered_file: str) -> None:
        self._wanted = wanted
        self._reporter = reporter
        self._offered_file = offered_file
        self._has_tools: dict[str, bool] = {}  # For each file whose source this has searched.

    def install(self) -> None:
        """Take part in imports, in `python -m`, and in `runpy`, with which `multiprocessing` runs the main script."""
        setattr(builtins, BUILTIN_NAME, FunctionRuns(self._reporter, self._offered_file))
        usual_code = SourceFileLoader.get_code

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            is_usual = type(loader).source_to_code is SourceFileLoader.source_to_code  # Else it changes code too.
            return (self._observed_code(os.fspath(loader.path), name) if is_usual else None) or usual_code(loader, name)

        def compile_script(source: Any, file: str, mode: str) -> CodeType:
            return self._observed_code(file, "__main__") or compile(source, file, mode, dont_inherit=True)

        SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
        vars(runpy)["compile"] = compile_script

    def on_main_script(self, file: str) -> None:
        """Run the main script here if it has a tool, and then exit. Python gives no other way to change its code."""
        code = self._observed_code(file, "__main__")
        if code is None:
            return
        names = vars(sys.modules["__main__"])
        names.update(__file__=file, __cached__=None, __loader__=SourceFileLoader("__main__", file))
        try:
            exec(code, names)
        except SystemExit:
            raise
        except BaseException as error:
            assert error.__traceback__
            without_this_frame = error.__traceback__.tb_next
            sys.excepthook(type(error), error.with_traceback(without_this_frame), without_this_frame)
            raise SystemExit(_INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1) from None
        raise SystemExit(0)

    def on_exec(self, code: object) -> None:
        """Report a tool's function that was compiled some other way, as by pytest. That raises if it has a stub."""
        if not isinstance(code, CodeType) or not self._wanted.concerns(code.co_filename):
            return
        functions = list(_functions_in(code))
        is_rewritten = any(BUILTIN_NAME in function.co_names for function in functions)
        if is_rewritten or self._has_tools.get(code.co_filename) is False:
            return
        found = (self._wanted.tool_of_compiled(code.co_filename, function.co_name) for function in functions)
        if tools := list(filter(None, found)):
            file = os.path.basename(code.co_filename)
            self._reporter.note_blind_spot(f"{file} was loaded in a way that can't be observed, as by exec", tools)

    def _observed_code(self, file: str, module: str) -> CodeType | None:
        """Return a file's code with its tools rewritten, or None if it has none."""
        if not self._wanted.concerns(file) or not os.path.isfile(file):  # A pipe can be read only once.
            return None
        try:
            with open(file, "rb") as opened:
                source = opened.read()
            code = self._compiled(source, file, module) if self._wanted.may_be_in(file, source) else None
        except (OSError, SyntaxError, ValueError, RecursionError):  # Python's own try will say what is wrong.
            return None
        self._has_tools[file] = code is not None
        return code

    def _compiled(self, source: bytes, file: str, module: str) -> CodeType | None:
        import ast  # A process that loads no tool does not pay for these.

        from .finding import find_tools
        from .rewriting import rewrite

        tree = ast.parse(source, file)
        tools, elsewhere = find_tools(tree, file, module, self._wanted)
        for name, why in elsewhere.items():
            self._reporter.note_blind_spot(why, [name])
        if not tools:
            return None
        for tool in tools:
            rewrite(tool)
        code = compile(tree, file, "exec", dont_inherit=True)
        self._reporter.declare([tool.declaration() for tool in tools])
        return code


def _functions_in(code: CodeType) -> Iterator[CodeType]:
    """Yield the code of every function inside some code, however deep."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if constant.co_flags & _IS_A_FUNCTION:
                yield constant
            yield from _functions_in(constant)
