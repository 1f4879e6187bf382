"""Which tools a scenario names, and which files may hold their code."""

import os

from .names import covers, is_glob, squashed

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_OBSERVER = os.path.dirname(os.path.abspath(__file__)) + os.sep
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")
_NOT_A_LETTER = bytes(code for code in range(128) if not chr(code).isalnum())
MCP_PREFIX = "mcp:"  # Of a `function` that is a tool's name on its MCP server.


def is_installed(file: str) -> bool:
    """Whether a file belongs to an installed library."""
    return any(folder in file for folder in _INSTALLED)


def is_users_own(file: str) -> bool:
    """Whether a file is neither Python's, nor an installed library's, nor the observer's."""
    return not file.startswith((_STANDARD_LIBRARY, _OBSERVER, "<frozen")) and not is_installed(file)


class WantedTools:
    """The tools to observe, from the name or glob of each and its `function`, which may be ""."""

    def __init__(self, tools: dict[str, str]) -> None:
        self.globs = [name for name in tools if is_glob(name)]
        self.names = [name for name, code in tools.items() if not is_glob(name) and not code.startswith(MCP_PREFIX)]
        self._functions = {code: name for name, code in tools.items() if code}
        self._by_letters = {squashed(name): name for name, code in tools.items() if not code and not is_glob(name)}
        self._by_file: dict[tuple[str, str], dict[str, str]] = {}  # By the two ways in which its path may end.
        for name, code in tools.items():
            if code and not code.startswith(MCP_PREFIX):
                module, _, function = code.partition(":")
                path = os.sep + module.replace(".", os.sep)
                self._by_file.setdefault((f"{path}.py", f"{path}{os.sep}__init__.py"), {})[function] = name

    def named(self, name: str) -> str | None:
        """Return the tool that a function of this name is taken for, leaving globs aside."""
        return self._by_letters.get(squashed(name))

    def functions_in(self, file: str) -> dict[str, str]:
        """Return each function of this file that a `function` key names, with its tool."""
        file = os.sep + file
        return {k: v for endings, named in self._by_file.items() if file.endswith(endings) for k, v in named.items()}

    def promised_in(self, module: str) -> dict[str, str]:
        """Return each function that a `function` key says this very module has, with its tool."""
        named = ((code.partition(":"), tool) for code, tool in self._functions.items())
        return {function: tool for (where, _, function), tool in named if where == module}

    def concerns(self, file: str) -> bool:
        """Whether a file must be read to see if it has a tool."""
        return is_users_own(file) or bool(self.functions_in(file))

    def may_be_in(self, file: str, source: bytes) -> bool:
        """Whether a file's text may have a tool. This is far quicker than to parse it, and most files have none."""
        if self.globs or self.functions_in(file):
            return True
        letters = source.lower().translate(None, _NOT_A_LETTER)
        return any(not name.isascii() or name.encode() in letters for name in self._by_letters)

    def tool_of_compiled(self, file: str, function: str) -> str | None:
        """Return the tool that a compiled function may be, going by its bare name."""
        pointed_at = {path.rpartition(".")[2]: tool for path, tool in self.functions_in(file).items()}
        if function in pointed_at:
            return pointed_at[function]
        if not is_users_own(file) or not function[:1].isalpha():
            return None
        return self.named(function) or (function if any(covers(glob, function) for glob in self.globs) else None)
