"""Which of a crew's code stands behind each tool that its models are offered."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from qualify.base.jsonio import as_object
from qualify.observer.names import squashed
from qualify.observer.wanted import MCP_PREFIX
from qualify.tools.reports import Declaration
from qualify.tools.table import ToolTable
from qualify.wire import Tool


class DeclaredCode(NamedTuple):
    """A declaration, with the process that it holds for. With none, it holds for the whole crew."""

    declaration: Declaration
    pid: int | None


class ToolDirectory:
    """The tools that have been offered so far in a run, and the code that has been declared."""

    def __init__(self, table: ToolTable) -> None:
        self.offered: dict[str, set[str]] = {}  # The parameters of each.
        self._declared: dict[str, list[DeclaredCode]] = defaultdict(list)  # By its squashed name.
        self._mcp_names: set[str] = set()  # Squashed.
        self._offered_as: dict[str, str] = {}  # By its squashed name.
        functions = {name: keys.get("function", "") for name, keys in table.entries.items()}
        self._named_by_function = {  # The squashed name on its MCP server of each tool whose `function` gives that.
            name: squashed(code.removeprefix(MCP_PREFIX))
            for name, code in functions.items()
            if code.startswith(MCP_PREFIX)
        }
        self._renamed = {squashed(name): own for name, own in self._named_by_function.items()}
        self._tools_of: dict[str, list[str]] = {}  # A cache.

    def offer(self, tools: Iterable[Tool]) -> list[str]:
        """Note the tools of one request, and return the names of those that are new."""
        new = {tool.name: tool for tool in tools if tool.name not in self.offered}
        for name, tool in new.items():
            self.offered[name] = set(as_object(tool.parameters.get("properties")))
            self._offered_as.setdefault(squashed(name), name)
            self._tools_of.clear()
        return list(new)

    def declare(self, declaration: Declaration, pid: int | None) -> None:
        known = self._declared[squashed(declaration.name)]
        if DeclaredCode(declaration, pid) not in known:
            known.append(DeclaredCode(declaration, pid))
            self._tools_of.clear()
        if declaration.source == "mcp":
            self._mcp_names.add(squashed(declaration.name))

    def code_of(self, tool: str) -> list[DeclaredCode]:
        """Return the code that has a tool's name, or else the MCP tool that a framework renamed to it."""
        letters = squashed(tool)
        if letters in self._renamed:
            return self._on_mcp(self._renamed[letters])
        if self._declared.get(letters):
            return self._declared[letters]
        # A framework may put its server's name first: `shop_refund_order`.
        endings = [name for name in self._mcp_names if letters.endswith(name) and name not in self._offered_as]
        found = self._on_mcp(max(endings, key=len)) if endings else []
        return [code for code in found if set(code.declaration.parameters or ()) == self.offered.get(tool)]

    def _on_mcp(self, letters: str) -> list[DeclaredCode]:
        return [code for code in self._declared.get(letters, []) if code.declaration.source == "mcp"]

    def tools_of(self, name: str) -> list[str]:
        """Return what models call the code of this name. That is the name itself if no model was offered it."""
        if name not in self._tools_of:
            letters = squashed(name)
            offered = [
                tool
                for tool in self.offered
                if squashed(tool) == letters
                or any(squashed(code.declaration.name) == letters for code in self.code_of(tool))
            ]
            offered = offered or [tool for tool, own in self._named_by_function.items() if own == letters]
            self._tools_of[name] = [name] if name in offered or not offered else offered
        return self._tools_of[name]

    def fits(self, tool: str, declaration: Declaration) -> bool:
        """Whether some code could take a tool's arguments. If not, it only shares the tool's name."""
        if declaration.only_if_offered and squashed(tool) not in self._offered_as:
            return False
        wanted = self.offered.get(tool, set())
        if declaration.is_sure or declaration.parameters is None or wanted <= set(declaration.parameters):
            return True
        # A crew's own loop may pass them by position, or as one table.
        return not declaration.is_method and len(declaration.parameters) in (1, len(wanted))
