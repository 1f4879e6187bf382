"""The command tree."""

from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption
from typer.exceptions import TyperException

from qualify.base.errors import UsageError
from qualify.base.version import __version__
from qualify.run.options import repeated
from qualify.run.supervisor import Supervisor

# By what a user wants to do. Each is the function or the group of its name, in the module of its name.
GROUPS = {
    "Test your agents": ("handoff", "scenario", "worlds"),
    "Cap what any command spends": ("meter", "parity"),
    "Find out why a run went wrong": ("report", "replay", "export"),
    "Gate a release": ("gate", "provoke", "history", "audit"),
    "Operate agents": ("serve", "liveness"),
    "Measure and compare": ("benchmark", "compare"),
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
    names, called = [name for group in GROUPS.values() for name in group], next(iter(arguments), "")
    for name in [called] if called in names else names:
        command = getattr(import_module(f"qualify.cli.{name}"), name)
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


def _one_value_flags(command: Any, arguments: list[str], parent: Any = None) -> Iterator[str]:
    """Each use of one, as the command's own parser sees it."""
    context = command.context_class(command, parent, resilient_parsing=True, **command.context_settings)
    _, rest, used = command.make_parser(context).parse_args(list(arguments))
    yield from (each.opts[0] for each in used if isinstance(each, TyperOption) and not (each.is_flag or each.multiple))
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        yield from _one_value_flags(command.commands[rest[0]], rest[1:], context)


def invoke(arguments: list[str], supervisor: Supervisor) -> int:
    command = typer.main.get_command(_build(arguments))
    for warning in repeated(_one_value_flags(command, arguments)):
        supervisor.warn(warning)
    try:
        with command.make_context("qualify", arguments, obj=supervisor) as context:
            return int(command.invoke(context))
    except typer.Exit as done:
        return 128 + supervisor.signal if supervisor.signal else done.exit_code
    except TyperException as error:  # The library would exit with 2, which here means "unknown".
        raise UsageError(f"{error.format_message().rstrip('.')} (see --help)") from None
