"""The `qualify history` command."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.base.errors import EXIT_CONTAMINATED
from qualify.base.text import count
from qualify.cli.flags import JsonFlag, LedgerFlag
from qualify.cli.running import chosen_ledger
from qualify.cli.show import say, say_json, show_table

history = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


@history.callback()
def show_history(
    context: typer.Context,
    never_red: Annotated[bool, typer.Option("--never-red", help="List checks with runs but no red.")] = False,
    days: Annotated[float, typer.Option(metavar="N", help="How far back to look.")] = 60,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show every run, and what changed between attempts."""
    if context.invoked_subcommand:
        return 0
    path = chosen_ledger(context, ledger)
    if never_red:
        _show_never_red(path, days, as_json)
    else:
        _show_runs(path, days, as_json)
    return 0


def _show_never_red(ledger: Path, days: float, as_json: bool) -> None:
    """Print the checks that ran in the last `days` and never failed."""
    from qualify.inspection.history import REDS, never_red, tally

    checks = tally(ledger, days)
    green = never_red(checks)
    if as_json:
        say_json({"days": days, "never_red": green, "checks": checks})
        return
    if green:
        columns = ("id", "runs", "ok", "unknown", "contaminated_reds", "source")
        show_table([columns, *([check[name] for name in columns] for check in green)])
    reds = ", ".join(f"{sum(check[name] for check in checks)} {name.removesuffix('_reds')}" for name in REDS)
    say(f"{len(green)} of {count(len(checks), 'check')} never went red in {days:g} days. Reds: {reds}.")


def _show_runs(ledger: Path, days: float, as_json: bool) -> None:
    """Print each run of the last `days`, with why it did not pass and what changed before it."""
    from qualify.inspection.history import list_runs

    runs = list_runs(ledger, days)
    if as_json:
        say_json({"days": days, "runs": runs})
        return
    for row in runs:
        mode = "provoked" if row["provoked"] else row["mode"]
        verdict = "CONTAMINATED" if row["exit_code"] == EXIT_CONTAMINATED else row["verdict"]
        show_table([(row["started_at"], verdict, mode, f"{row['job']} {row['subject']}", row["run_id"])])
        notes = [] if row["verdict"] == "ok" else [row["cause"]]
        notes += [f"stale build: {text}" for text in row["stale_builds"]]
        if row["changed"] is not None:
            notes.append(f"changed since the attempt before: {', '.join(row['changed']) or 'nothing'}")
        show_table(([note] for note in notes), indent="    ")
    say(f"{count(len(runs), 'run')} in {days:g} days.")


@history.command("import")
def import_history(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="PATH...", help="JUnit files, or folders of them.")],
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Add past JUnit results from your own CI, for --never-red."""
    from qualify.inspection.history import import_junit

    if ledger is None and context.parent:
        ledger = context.parent.params["ledger"]  # It was given before the word `import`.
    result = import_junit(chosen_ledger(context, ledger), files)
    if as_json:
        say_json(result)
    else:
        show_table([f"Skipped: {why}"] for why in result["skipped"])
        say(f"Imported {count(result['imported'], 'file')}; {result['already_there']} already there.")
    return 0
