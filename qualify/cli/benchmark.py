"""`qualify benchmark`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qualify.base.errors import UsageError
from qualify.base.text import count, dollars
from qualify.cli.flags import (
    AgentFlag,
    ConcurrencyFlag,
    JsonFlag,
    LedgerFlag,
    WorldFlag,
    chosen_ledger,
    drive,
    run_flags,
)
from qualify.cli.show import say, say_json, show_report, table
from qualify.run.options import Options

benchmark = typer.Typer(help="Score a target, and keep who really did the work.", rich_markup_mode=None)

NameFlag = Annotated[str | None, typer.Option("--benchmark", metavar="NAME", help="Default: from the file.")]
GroupFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: one group for the same items on the same target.")
]


@benchmark.command()
@run_flags()
def run(
    context: typer.Context,
    options: Options,
    items: Annotated[
        str, typer.Argument(metavar="ITEMS", help="JSONL or CSV with id, question, expected; or: starter.")
    ],
    world: WorldFlag = None,
    formation: Annotated[str | None, typer.Option(metavar="vote:N|review", help="A fixed protocol of calls.")] = None,
    agent: AgentFlag = None,
    name: NameFlag = None,
    replicate_group: GroupFlag = None,
    concurrency: ConcurrencyFlag = 4,
    as_json: JsonFlag = False,
) -> int:
    """Ask the items of a world's residents, a formation, or else the bare model."""
    from qualify.ledger.store import ledger_path
    from qualify.workloads.benchmark import results
    from qualify.workloads.benchmark.running import Benchmark, run_benchmark

    what = Benchmark(items, name, world, formation, agent or (), replicate_group, concurrency)
    report = drive(context, lambda supervisor: run_benchmark(options, what, supervisor))
    summary = results.result(ledger_path(options.ledger), report.run_id)
    if as_json:
        say_json(summary | report.model_dump())
        return report.exit_code
    _show_result(summary)
    say()
    return show_report(report, as_json)


@benchmark.command()
def result(
    context: typer.Context,
    run_id: Annotated[str, typer.Argument(metavar="ID")],
    items: Annotated[bool, typer.Option("--items", help="List every item too.")] = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show one run's outcomes, and how well each item's workers are known."""
    from qualify.workloads.benchmark import results

    summary = results.result(chosen_ledger(context, ledger), run_id, with_items=items)
    if as_json:
        say_json(summary)
        return 0
    table(
        (item["item_id"], item["outcome"], item["attribution"], _workers(item))
        for item in summary.get("item_results", [])
    )
    _show_result(summary)
    return 0


def _workers(item: dict[str, Any]) -> str:
    residents = item["evidence"]["residents"] if item["evidence"] else []
    return ", ".join(resident["name"] + " (shared turn)" * resident["shared"] for resident in residents)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.items()) or "none verified"


def _show_result(summary: dict[str, Any]) -> None:
    table(
        [
            (
                "run",
                f"{summary['run_id']} of {summary['benchmark']}, {summary['mode']}, group {summary['replicate_group']}",
            ),
            ("valid", "yes" if summary["valid"] else f"no: {summary['invalid_reason']}"),
            ("outcomes", _listed(summary["outcomes"])),
            ("attribution", _listed(summary["attribution"])),
            ("items by resident", _listed(summary["residents"]) + f"; {summary['shared_items']} in shared turns"),
            ("items by model", _listed(summary["models"])),
            ("executed by", _execution(summary)),
            ("cost", "not known" if summary["cost_usd"] is None else dollars(summary["cost_usd"])),
        ]
    )


def _execution(summary: dict[str, Any]) -> str:
    linked = f"{summary['attribution']['trace_linked']} of {count(summary['items'], 'item')}"
    details = {"formation": f"calls by step: {_listed(summary['steps'])}", "residents": linked}.get(
        summary["execution"]
    )
    return str(summary["execution"]).replace("_", " ") + (f" ({details})" if details else "")


@benchmark.command()
def participants(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="BENCHMARK")],
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show how residents and models are associated with outcomes, from verified evidence only."""
    from qualify.workloads.benchmark import results

    found = results.participants(chosen_ledger(context, ledger), name)
    if as_json:
        say_json(found)
        return 0
    rows = [
        (
            *(row[key] for key in ("kind", "name", "mode")),
            f"{row['correct']} of {row['items']}",
            "-" if row["accuracy_without"] is None else f"{row['accuracy_without']:.0%} of {row['items_without']}",
            row["shared_items"],
        )
        for row in found["participants"]
    ]
    table(
        [("kind", "name", "mode", "correct with it", "without it", "shared"), *rows]
        if rows
        else [("No one is verified.",)]
    )
    say(f"\n{found['note']} Left out: {count(found['invalid_runs_left_out'], 'invalid run')}.")
    return 0


@benchmark.command()
def submissions(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[BENCHMARK]")] = None,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show how each run was really executed."""
    from qualify.workloads.benchmark import results

    runs = results.submissions(chosen_ledger(context, ledger), name)
    if as_json:
        say_json({"submissions": runs})
        return 0
    rows = (
        (
            *(run[key] for key in ("run_id", "benchmark", "mode", "replicate_group", "target_kind")),
            f"{run['outcomes']['correct']} of {run['items']}" + ("" if run["valid"] else ", invalid"),
            _execution(run),
        )
        for run in runs
    )
    table([("run", "benchmark", "mode", "group", "labelled", "correct", "executed by"), *rows])
    return 0


@benchmark.command("import")
def import_(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A harness's JSON.")] = None,
    target_kind: Annotated[str | None, typer.Option(metavar="KIND", help="Such as world, model or formation.")] = None,
    target: Annotated[str | None, typer.Option(metavar="JSON", help="A label for what was tested.")] = None,
    name: NameFlag = None,
    replicate_group: GroupFlag = None,
    attach_to: Annotated[str | None, typer.Option(metavar="RUN", help="Recover this run's attribution.")] = None,
    source_db: Annotated[Path | None, typer.Option(metavar="DB", help="A ledger that you trust.")] = None,
    source_run: Annotated[str | None, typer.Option(metavar="ID", help="The same run, in that ledger.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, and change nothing.")] = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Bring in another harness's results, or attach evidence to a run that is here."""
    from qualify.workloads.benchmark import importing

    path = chosen_ledger(context, ledger)
    if (source_db is None) != (source_run is None):
        raise UsageError("--source-db and --source-run go together")
    source = importing.open_source(source_db, source_run) if source_db and source_run else None
    if attach_to and source and not file:
        done = importing.attach(path, attach_to, source, dry_run=dry_run)
    elif file and target_kind and target and not attach_to:
        done = importing.import_results(
            path,
            file,
            target_kind=target_kind,
            target=target,
            name=name,
            replicate_group=replicate_group,
            source=source,
            dry_run=dry_run,
        )
    else:
        raise UsageError("give FILE with --target-kind and --target, or --attach-to with --source-db and --source-run")
    if as_json:
        say_json(done)
        return 0
    items = f"{count(done['items'], 'item')} {'imported' if done['new'] else 'already here'}"
    evidence = f"evidence attached to {done['attached']}, missing for {done['without_evidence']}"
    table([[f"{'Dry run, nothing changed. ' * dry_run}{done['run_id']}: {items}; {evidence}."]])
    return 0
