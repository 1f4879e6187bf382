"""The command tree."""

from typing import Annotated

import typer
from typer.exceptions import TyperException

from qualify.cli import audit, benchmarking, export, operating, reading, release, testing
from qualify.errors import UsageError
from qualify.run.control import Control
from qualify.version import __version__

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})

for command in (
    testing.handoff,
    testing.meter,
    testing.parity,
    testing.worlds,
    release.gate,
    release.provoke,
    audit.audit,
    operating.serve,
    operating.liveness,
    reading.report,
    reading.replay,
    export.export,
):
    app.command()(command)
app.add_typer(benchmarking.benchmark, name="benchmark")
app.add_typer(release.history, name="history")


def _version(asked: bool) -> None:
    if asked:
        print(f"qualify {__version__}")
        raise typer.Exit


@app.callback()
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
        with (command := typer.main.get_command(app)).make_context("qualify", arguments, obj=control) as context:
            return int(command.invoke(context))
    except typer.Exit as done:
        return done.exit_code
    except TyperException as error:  # The library would exit with 2, which here means "unknown".
        raise UsageError(f"{error.format_message().rstrip('.')} (see --help)") from None
