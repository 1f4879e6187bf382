"""The flags that several commands share, declared once so that they are the same everywhere."""

import functools
import inspect
import sys
from collections.abc import Callable, Coroutine
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

import typer

from qualify.run.options import DEFAULTS, FLAGS, FaultOptions, Options, TapeOptions, gathered
from qualify.run.supervisor import Supervisor

T = TypeVar("T")
_GROUPS: dict[str, type] = {"options": Options, "taping": TapeOptions, "breaking": FaultOptions}


def _option(name: str) -> Any:
    """A field of Options as a command's option."""
    flag, is_repeatable = FLAGS[name], DEFAULTS[name] == ()
    kind: Any = bool if flag.metavar is None else list[str] if is_repeatable else flag.parse | None
    help_ = flag.help + " Repeatable." * is_repeatable
    return Annotated[kind, typer.Option(f"--{name.replace('_', '-')}", help=help_, metavar=flag.metavar)]


if TYPE_CHECKING:
    from qualify.campaign.planning import CampaignOptions

    ContentFlag = bool
    LedgerFlag = Path | None
else:
    ContentFlag, LedgerFlag = _option("include_content"), _option("ledger")
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else on stdout.")]
CommandArgument = Annotated[list[str], typer.Argument(metavar="-- CMD", help="The command to run.")]
ConcurrencyFlag = Annotated[int, typer.Option(metavar="N", min=1, help="How many items run at a time.")]
WorldFlag = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A built-in world or a world file.")]
AgentFlag = Annotated[
    list[str] | None, typer.Option(metavar="NAME[=MODEL]", help="Add an agent, or give one its own model. Repeatable.")
]


def _campaign_flags(
    trials: Annotated[int | None, typer.Option(metavar="N", help="Run it N times under the one budget.")] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many trials run at a time, in all. Default: 10 for each worker."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Spread the trials over N processes. Default: one a core, if faster."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the trials over this Dask scheduler's workers.")
    ] = None,
    min_pass_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Pass if the lower bound clears this. Default: all must pass.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the campaign in --directory.")] = False,
) -> None:
    """Only its signature is used."""


def _campaign(arguments: dict[str, Any]) -> "CampaignOptions":
    from qualify.campaign.planning import CampaignOptions

    source = arguments["context"].get_parameter_source("budget_usd")
    given = {name: arguments.pop(name) for name in inspect.signature(_campaign_flags).parameters}
    return CampaignOptions(**given, may_fork=True, keep_budget=not source or source.name == "DEFAULT")


def run_flags(**defaults: Any) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Give a command the route, limit and directory flags, gathered in its `options` argument.

    One that has a `campaign` argument gets the flags of trials in that, and so on for `tape_options`.
    """

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> int:
            _import_without_rich("httpx", "structlog")
            if "campaign" in declared:
                arguments["campaign"] = _campaign(arguments)
            groups: dict[str, Any] = {
                name: gathered(kind, arguments) for name, kind in _GROUPS.items() if name in declared
            }
            return command(**groups, **arguments)

        declared = inspect.signature(command).parameters
        own = [parameter for name, parameter in declared.items() if name not in (*_GROUPS, "campaign")]
        own += inspect.signature(_campaign_flags).parameters.values() if "campaign" in declared else []
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=defaults.get(name, [] if default == () else default),
                annotation=_option(name),
            )
            for group in reversed(_GROUPS)
            if group in declared
            for name, default in vars(_GROUPS[group]()).items()
        ]
        wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        return wrapper

    return decorate


def interruptible(context: typer.Context) -> Supervisor:
    """For a command that has no run to shut down: a signal simply ends it."""

    def stop() -> None:
        raise KeyboardInterrupt

    supervisor: Supervisor = context.obj

    def stop_again(dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a finaliser, and imports run many."""
        if dropped.exc_type is KeyboardInterrupt:
            sys.setprofile(lambda frame, *_: None if frame.f_code is stop_again.__code__ else stop())
        else:
            sys.__unraisablehook__(dropped)

    sys.unraisablehook = stop_again
    supervisor.on_signal.append(stop)
    if supervisor.signal:
        stop()
    return supervisor


def drive(context: typer.Context, job: Callable[[Supervisor], Coroutine[Any, Any, T]], *, live: bool = True) -> T:
    """Run a job with its progress on stderr. `live` is off where a child shares the terminal."""
    import asyncio

    import uvloop

    from qualify.cli.progress import showing

    supervisor: Supervisor = context.obj
    supervisor.stdout_fd = 2 if context.params.get("as_json") else 1
    with showing(supervisor, live=live):
        # Never closed: that would wait for any DNS lookup that hangs.
        return asyncio.Runner(loop_factory=uvloop.new_event_loop).run(job(supervisor))


RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A run's directory.")]
LiveFlag = Annotated[bool, typer.Option("--live", help="Also run the live steps, under one budget.")]


def chosen_ledger(context: typer.Context, given: Path | None) -> Path:
    from qualify.ledger.store import ledger_path

    interruptible(context)
    return ledger_path(given)


def _import_without_rich(*names: str) -> None:
    """They would load rich, for a command line and for tracebacks that qualify never shows."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = cast(Any, None)
        try:
            for name in names:
                import_module(name)
        finally:
            del sys.modules["rich"]
