"""Doing something to a module once the crew has imported it, without importing it sooner."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


class ImportWatcher:
    """A finder on `sys.meta_path` that finds nothing by itself. It only has a function called after some imports."""

    def __init__(self) -> None:
        self._waiting: dict[str, Callable[[ModuleType], None]] = {}
        sys.meta_path.insert(0, self)

    def after_import(self, name: str, change: Callable[[ModuleType], None]) -> None:
        """Have `change` called with the module of that name, now if it is imported already."""
        self._waiting[name] = change
        if name in sys.modules:
            change(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        change = self._waiting.get(name)
        if change is None:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, found), None)
        if spec and spec.loader:
            spec.loader = _ChangingLoader(spec.loader, change)
        return spec


class _ChangingLoader:
    """Loads a module as another loader would, and then changes it."""

    def __init__(self, loader: Any, change: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._change = change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._change(module)
