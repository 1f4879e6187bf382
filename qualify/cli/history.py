"""`qualify history`."""

from pathlib import Path
from typing import Annotated

import typer

from qualify.base.text import count
from qualify.cli.flags import JsonFlag, LedgerFlag, interruptible
from qualify.cli.show import say, say_json, table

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
    from qualify.inspection import history as job
    from qualify.ledger.store import ledger_path

    if context.invoked_subcommand:
        return 0
    interruptible(context)
    if never_red:
        checks = job.tally(ledger_path(ledger), days)
        green = job.never_red(checks)
        if as_json:
            say_json({"days": days, "never_red": green, "checks": checks})
            return 0
        columns = ("id", "runs", "ok", "unknown", "contaminated_reds", "source")
        table([columns, *([check[name] for name in columns] for check in green)] if green else [])
        reds = ", ".join(f"{sum(check[name] for check in checks)} {name.removesuffix('_reds')}" for name in job.REDS)
        say(f"{len(green)} of {count(len(checks), 'check')} never went red in {days:g} days. Reds: {reds}.")
        return 0
    runs = job.list_runs(ledger_path(ledger), days)
    if as_json:
        say_json({"days": days, "runs": runs})
        return 0
    for run in runs:
        mode = "provoked" if run["provoked"] else run["mode"]
        verdict = "CONTAMINATED" if run["exit_code"] == 3 else run["verdict"]
        table([(run["started_at"], verdict, mode, f"{run['job']} {run['subject']}", run["run_id"])])
        notes = [run["cause"]] * (run["verdict"] != "ok") + [f"stale build: {text}" for text in run["stale_builds"]]
        if run["changed"] is not None:
            notes.append(f"changed since the attempt before: {', '.join(run['changed']) or 'nothing'}")
        table(([note] for note in notes), indent="    ")
    say(f"{count(len(runs), 'run')} in {days:g} days.")
    return 0


@history.command("import")
def import_history(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="PATH...", help="JUnit files, or folders of them.")],
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Add past JUnit results from your own CI, for --never-red."""
    from qualify.inspection.history import import_junit
    from qualify.ledger.store import ledger_path

    interruptible(context)
    result = import_junit(ledger_path(ledger or (context.parent.params["ledger"] if context.parent else None)), files)
    if as_json:
        say_json(result)
    else:
        table([f"Skipped: {why}"] for why in result["skipped"])
        say(f"Imported {count(result['imported'], 'file')}; {result['already_there']} already there.")
    return 0
