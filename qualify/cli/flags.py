"""The flags that several commands share, declared once so that they are the same everywhere."""

import functools
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from qualify.base.flags import Flag, flags_in, pop_dataclass, spelling
from qualify.campaign.options import CampaignOptions
from qualify.faults.options import FaultOptions, SweepOptions
from qualify.run.options import Options
from qualify.suite.options import SuiteOptions
from qualify.swapping.options import SwapOptions
from qualify.tapes.options import TapeOptions
from qualify.targets.options import ServiceOptions
from qualify.warm.options import WarmOptions

# A command with an argument of one of these names gets that group's flags, in this order, gathered in that argument.
_GROUPS: dict[str, type] = {
    "suite": SuiteOptions,
    "swaps": SwapOptions,
    "service": ServiceOptions,
    "sweep": SweepOptions,
    "campaign": CampaignOptions,
    "warm": WarmOptions,
    "faults": FaultOptions,
    "tapes": TapeOptions,
    "options": Options,
}


def _option(name: str, flag: Flag) -> Any:
    """Return the annotation that makes a flag one of a command's options."""
    if flag.is_repeatable:
        return Annotated[list[str], typer.Option(spelling(name), help=f"{flag.help} Repeatable.", metavar=flag.metavar)]
    kind: Any = bool if flag.metavar is None else flag.parse | None
    return Annotated[kind, typer.Option(spelling(name), help=flag.help, metavar=flag.metavar)]


if TYPE_CHECKING:
    ContentFlag = bool
    LedgerFlag = Path | None
else:
    ContentFlag = _option("include_content", flags_in(Options)["include_content"])
    LedgerFlag = _option("ledger", flags_in(Options)["ledger"])
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else on stdout.")]
RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's directory.")]
LiveFlag = Annotated[bool, typer.Option("--live", help="Also run the live steps, under one budget.")]
CommandArgument = Annotated[list[str], typer.Argument(metavar="-- CMD", help="The command to run.")]
ConcurrencyFlag = Annotated[int, typer.Option(metavar="N", min=1, help="How many items run at a time.")]
WorldFlag = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A built-in world or a world file.")]
AgentFlag = Annotated[
    list[str] | None, typer.Option(metavar="NAME[=MODEL]", help="Add an agent, or give one its own model. Repeatable.")
]


def run_flags(**defaults: Any) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Give a command the flags of each group that it has an argument for. `defaults` replaces some flags' own."""

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        declared = inspect.signature(command).parameters
        groups = {name: kind for name, kind in _GROUPS.items() if name in declared}

        @functools.wraps(command)
        def wrapper(**arguments: Any) -> int:
            _import_without_rich("httpx", "structlog")
            if "campaign" in groups:
                budget_source = arguments["context"].get_parameter_source("budget_usd")
                is_default_budget = not budget_source or budget_source.name == "DEFAULT"
                arguments |= {"may_fork": True, "keep_budget": is_default_budget}
            gathered_groups: dict[str, Any] = {name: pop_dataclass(kind, arguments) for name, kind in groups.items()}
            return command(**gathered_groups, **arguments)

        parameters = [parameter for name, parameter in declared.items() if name not in groups]
        for name, flag in flags_in(*groups.values()).items():
            default = defaults.get(name, [] if flag.is_repeatable else flag.default)
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=_option(name, flag))
            )
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _import_without_rich(*names: str) -> None:
    """Import these modules, but not the slow `rich` that they would load for features that qualify never uses."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = cast(Any, None)
        try:
            for name in names:
                import_module(name)
        finally:
            del sys.modules["rich"]
