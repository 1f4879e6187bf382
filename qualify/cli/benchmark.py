"""The `qualify benchmark` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qualify.base.errors import UsageError
from qualify.base.text import count, dollars, one_line
from qualify.cli.flags import AgentFlag, ConcurrencyFlag, ContentFlag, JsonFlag, LedgerFlag, WorldFlag, run_flags
from qualify.cli.running import chosen_ledger, run_with_progress
from qualify.cli.show import say, say_json, show_report, show_table
from qualify.run.options import Options

benchmark = typer.Typer(help="Score a target, and keep who really did the work.", rich_markup_mode=None)

NameFlag = Annotated[str | None, typer.Option("--benchmark", metavar="NAME", help="Default: from the file.")]
GroupFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="Default: one group for the same items, target and grader.")
]

_MOST_ANSWER_CHARACTERS = 100


def _column_option(what: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {what}. Default: by its name.")


@benchmark.command()
@run_flags()
def run(
    context: typer.Context,
    options: Options,
    items: Annotated[str, typer.Argument(metavar="ITEMS", help="A CSV, JSON, JSONL or Parquet file; or: starter.")],
    grade: Annotated[
        str, typer.Option(metavar="exact|number|choice|contains", help="How a reply is graded.")
    ] = "exact",
    min_score: Annotated[
        float | None, typer.Option(metavar="RATE", help="Fail if a lower share is correct. Default: any score passes.")
    ] = None,
    question: Annotated[str | None, _column_option("the questions")] = None,
    expected: Annotated[str | None, _column_option("the right answers")] = None,
    item_id: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The column of ids; '' numbers the items.")
    ] = None,
    choices: Annotated[str | None, _column_option("the choices; '' for none")] = None,
    passage: Annotated[
        str | None, typer.Option("--context", metavar="COLUMN", help="Text to put before each question; '' for none.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark of the file's answers.")] = None,
    index_from: Annotated[
        int | None, typer.Option(metavar="0|1", help="The number that the file's answers give to the first choice.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="For a file that is not UTF-8 or UTF-16, such as windows-1252.")
    ] = None,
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
    from qualify.workloads.benchmark.columns import Layout
    from qualify.workloads.benchmark.running import Benchmark, run_benchmark

    layout = Layout(question, expected, item_id, choices, passage, decimal, index_from, encoding)
    what = Benchmark(items, name, world, formation, agent or (), replicate_group, concurrency, grade, layout, min_score)
    report = run_with_progress(context, lambda supervisor: run_benchmark(options, what, supervisor))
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
    include_content: ContentFlag = False,
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Show one run's outcomes, and how well each item's workers are known."""
    from qualify.workloads.benchmark import results

    summary = results.result(
        chosen_ledger(context, ledger), run_id, with_items=items or include_content, with_answers=include_content
    )
    if as_json:
        say_json(summary)
        return 0
    listed = summary.get("item_results", [])
    if all(item["item_id"].isdecimal() for item in listed):
        listed.sort(key=lambda item: len(item["item_id"]))  # They come in text order. This puts 10 after 9.
    if include_content:
        show_table([("item", "outcome", "expected", "read as", "answer"), *map(_answer_row, listed)])
    else:
        show_table((item["item_id"], item["outcome"], item["attribution"], _residents_text(item)) for item in listed)
    _show_result(summary)
    return 0


def _answer_row(item: dict[str, Any]) -> tuple[str, ...]:
    """Return an item's row with its answer. A long one shows its end, where the conclusion is; --json has it all."""
    answer = " ".join((item["answer"] or "").split())
    if len(answer) > _MOST_ANSWER_CHARACTERS:
        answer = "…" + answer[-(_MOST_ANSWER_CHARACTERS - 1) :]
    accepted = " | ".join(item["accepted"] or [])
    return item["item_id"], item["outcome"], one_line(accepted or "-", 30), one_line(item["read_as"] or "-", 30), answer


def _residents_text(item: dict[str, Any]) -> str:
    """Return the names of the residents that are known to have worked on an item."""
    residents = item["evidence"]["residents"] if item["evidence"] else []
    return ", ".join(f"{each['name']} (shared turn)" if each["shared"] else each["name"] for each in residents)


def _counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {number}" for name, number in counts.items()) or "none verified"


def _show_result(summary: dict[str, Any]) -> None:
    show_table(
        [
            (
                "run",
                f"{summary['run_id']} of {summary['benchmark']}, {summary['mode']}, group {summary['replicate_group']}",
            ),
            ("valid", "yes" if summary["valid"] else f"no: {summary['invalid_reason']}"),
            ("grader", summary["grader"] or "another harness's"),
            ("outcomes", _counts_text(summary["outcomes"])),
            ("attribution", _counts_text(summary["attribution"])),
            ("items by resident", _counts_text(summary["residents"]) + f"; {summary['shared_items']} in shared turns"),
            ("items by model", _counts_text(summary["models"])),
            ("executed by", _execution_text(summary)),
            ("cost", "not known" if summary["cost_usd"] is None else dollars(summary["cost_usd"])),
        ]
    )


def _execution_text(summary: dict[str, Any]) -> str:
    """Return who really did a run's work, with the counts that show it."""
    kind = summary["execution"]
    if kind == "formation":
        return f"formation (calls by step: {_counts_text(summary['steps'])})"
    if kind == "residents":
        return f"residents ({summary['attribution']['trace_linked']} of {count(summary['items'], 'item')})"
    return str(kind).replace("_", " ")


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
            row["grader"] or "-",
            f"{row['correct']} of {row['items']}",
            "-" if row["accuracy_without"] is None else f"{row['accuracy_without']:.0%} of {row['items_without']}",
            row["shared_items"],
        )
        for row in found["participants"]
    ]
    if rows:
        show_table([("kind", "name", "mode", "grader", "correct with it", "without it", "shared"), *rows])
    else:
        say("No one is verified.")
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
            *(row[key] for key in ("run_id", "benchmark", "mode", "replicate_group", "target_kind")),
            row["grader"] or "-",
            f"{row['outcomes']['correct']} of {row['items']}" + ("" if row["valid"] else ", invalid"),
            _execution_text(row),
        )
        for row in runs
    )
    show_table([("run", "benchmark", "mode", "group", "labelled", "grader", "correct", "executed by"), *rows])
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
    preface = "Dry run, nothing changed. " if dry_run else ""
    show_table([[f"{preface}{done['run_id']}: {items}; {evidence}."]])
    return 0
