"""Prove what a team of AI agents really did. The names in `__all__` are the public API; the modules are not."""

from qualify.base.errors import UsageError
from qualify.base.version import __version__

TYPE_CHECKING = False  # Importing typing would delay the moment from which the command handles signals.
if TYPE_CHECKING:
    from qualify.api import handoff, handoff_async, load_report, scenario, scenario_async
    from qualify.report.model import Report

__all__ = [
    "Report",
    "UsageError",
    "__version__",
    "handoff",
    "handoff_async",
    "load_report",
    "scenario",
    "scenario_async",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a public name on first use, since every pytest start-up and every `--help` imports this package."""
        from importlib import import_module

        if name not in __all__:
            raise AttributeError(f"module 'qualify' has no attribute {name!r}")
        return getattr(import_module("qualify.report.model" if name == "Report" else "qualify.api"), name)
