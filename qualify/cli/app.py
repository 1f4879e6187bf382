"""The command tree."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.exceptions import TyperException

from qualify.cli import audit, benchmarking, export, operating, reading, release, testing
from qualify.errors import UsageError
from qualify.run.control import Control
from qualify.version import __version__

# By what a user wants to do.
GROUPS: dict[str, dict[str, Callable[..., int] | typer.Typer]] = {
    "Test your agents": {"handoff": testing.handoff, "worlds": testing.worlds},
    "Cap what any command spends": {"meter": testing.meter, "parity": testing.parity},
    "Find out why a run went wrong": {"report": reading.report, "replay": reading.replay, "export": export.export},
    "Gate a release": {
        "gate": release.gate,
        "provoke": release.provoke,
        "history": release.history,
        "audit": audit.audit,
    },
    "Operate agents": {"serve": operating.serve, "liveness": operating.liveness},
    "Measure and compare": {"benchmark": benchmarking.benchmark, "compare": benchmarking.compare},
}


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:9}", self.commands[name].get_short_help_str(200)) for name in commands])


def _build(arguments: list[str]) -> typer.Typer:
    """Building a command's options takes milliseconds, so only the one that is called is built."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(cls=_Grouped, add_completion=False, rich_markup_mode=None, context_settings=settings)
    app.callback()(qualify)
    commands = {name: command for group in GROUPS.values() for name, command in group.items()}
    called = next(iter(arguments), "")
    for name, command in ({called: commands[called]} if called in commands else commands).items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _version(asked: bool) -> None:
    if asked:
        print(f"qualify {__version__}")
        raise typer.Exit


def qualify(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prove what a team of AI agents really did. Start with: qualify handoff --rehearse

    Exit codes: 0 ok, 1 fail, 2 unknown, 3 contaminated, 64 bad usage, 70 a bug in qualify.
    """


def invoke(arguments: list[str], control: Control) -> int:
    try:
        with (command := typer.main.get_command(_build(arguments))).make_context(
            "qualify", arguments, obj=control
        ) as context:
            return int(command.invoke(context))
    except typer.Exit as done:
        return done.exit_code
    except TyperException as error:  # The library would exit with 2, which here means "unknown".
        raise UsageError(f"{error.format_message().rstrip('.')} (see --help)") from None
