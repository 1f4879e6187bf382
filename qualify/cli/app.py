"""Builds the tree of commands, and calls the one that the arguments name."""

from collections.abc import Iterator
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption
from typer.exceptions import TyperException

from qualify.base.errors import UsageError
from qualify.base.flags import repeated
from qualify.base.version import __version__
from qualify.cli.help import GROUPS, SectionedCommand, SectionedGroup
from qualify.run.supervisor import Supervisor

_EPILOG = """Run 'qualify COMMAND --help' for a command's examples and flags.

Exit codes: 0 ok (seen to work), 1 fail (seen not to work), 2 unknown (no evidence either way), 3 contaminated (the
system changed during the run), 64 bad usage, 70 a bug in qualify."""


def _build(arguments: list[str]) -> typer.Typer:
    """Return the application. Each command's options take milliseconds to build, so only the called one is built."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = typer.Typer(cls=SectionedGroup, add_completion=False, rich_markup_mode=None, context_settings=settings)
    app.callback(epilog=_EPILOG)(qualify)
    names = [name for group in GROUPS.values() for name in group]
    if arguments and arguments[0] in names:
        names = [arguments[0]]
    for name in names:
        command = getattr(import_module(f"qualify.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            for each in command.registered_commands:
                each.cls = SectionedCommand
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=SectionedCommand)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"qualify {__version__}")
        raise typer.Exit


def qualify(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Prove what a team of AI agents really did, under a hard budget."""


def _one_value_flags(command: Any, arguments: list[str], parent: Any = None) -> Iterator[str]:
    """Yield the name of a flag that takes one value, for each time that the command's own parser sees it used."""
    context = command.context_class(command, parent, resilient_parsing=True, **command.context_settings)
    _, rest, used = command.make_parser(context).parse_args(list(arguments))
    yield from (each.opts[0] for each in used if isinstance(each, TyperOption) and not (each.is_flag or each.multiple))
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        yield from _one_value_flags(command.commands[rest[0]], rest[1:], context)


def invoke(arguments: list[str], supervisor: Supervisor) -> int:
    """Run the command that the arguments name, and return its exit code. Bad arguments raise UsageError."""
    if not arguments:
        raise UsageError("give a command: 'qualify --help' lists them, and 'qualify handoff --rehearse' needs no key")
    if arguments[0] == "help":
        arguments = [*arguments[1:], "--help"]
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
