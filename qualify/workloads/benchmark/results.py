"""What the ledger can say about benchmark runs. Only verified evidence names anyone."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, timestamp
from qualify.evidence import FILE_NAME, Reader
from qualify.evidence import events as ev
from qualify.ledger.benchmarks import BenchmarkRun, BenchmarkTables, ItemRow, open_benchmark_tables
from qualify.ledger.history import directory_of
from qualify.ledger.work import VerifiedWork
from qualify.workloads.benchmark.events import ItemEnded

CLASSES = ("trace_linked", "window_only", "unverified", "unknown")
NOT_CAUSAL = (
    "This is association, not causal credit: a participant may be given the easier or the harder items, "
    "or add nothing to those that it touched."
)


def attribution_class(item: ItemRow, work: VerifiedWork | None) -> str:
    """Return which of `CLASSES` says how well it is known who worked on an item."""
    if work and work.link != "none":
        return work.link
    return "unverified" if item.claimed != "[]" else "unknown"


def _verified_participants(work: VerifiedWork | None) -> Iterator[tuple[str, str, bool]]:
    """Yield each resident and each model of an item once: its kind, its name, and whether it was in a shared turn."""
    if work and work.link != "window_only":
        yield from (("resident", resident.name, resident.shared) for resident in work.residents)
        everyone = [*work.residents, *work.steps]
        for model in sorted({model for each in everyone for model in each.models}):
            yield "model", model, any(each.shared for each in everyone if model in each.models)


def summarise(tables: BenchmarkTables, run: BenchmarkRun) -> Json:
    """Return a run's score, cost and attribution, as `benchmark result --json` shows them."""
    outcomes, classes, steps = Counter[str](), Counter[str](), Counter[str]()
    named: dict[str, Counter[str]] = {"resident": Counter(), "model": Counter()}
    shared = no_calls = cost_nanousd = with_evidence = 0
    rehearsal = run.mode == "rehearsal"
    for item, work in tables.items(run.run_id):
        outcomes[item.outcome] += 1
        classes[attribution_class(item, work)] += 1
        for kind, name, _ in _verified_participants(work):
            named[kind][name] += 1
        if work:
            steps.update({step.name: step.calls for step in work.steps})
            with_evidence += 1
            shared += any(resident.shared for resident in work.residents)
            no_calls += work.attempts == 0 and work.link != "window_only"
            cost_nanousd += work.cost_nanousd
            rehearsal |= work.rehearsal
    total = outcomes.total()
    # Neither a roster nor a zero cost is proof. No calls is shown only by evidence for every item.
    if steps.total():
        execution = "formation"
    elif no_calls == total:
        execution = "no_calls"
    else:
        execution = "residents" if classes["trace_linked"] else "unknown"
    mode = "live" if with_evidence else run.mode
    return asdict(run) | {
        "created_at": timestamp(run.created_at),
        "mode": "rehearsal" if rehearsal else mode,
        "target": json.loads(run.target),
        **tables.grading(run)._asdict(),
        "valid": run.invalid_reason is None,
        "cost_usd": cost_nanousd / 1e9 if run.cost_usd is None and with_evidence == total else run.cost_usd,
        "items": total,
        "outcomes": {name: outcomes[name] for name in ("correct", "wrong", "unknown")},
        "accuracy": None if outcomes["unknown"] else outcomes["correct"] / total,
        "attribution": {name: classes[name] for name in CLASSES},
        "residents": dict(named["resident"]),
        "models": dict(named["model"]),
        "shared_items": shared,
        "execution": execution,
        "steps": dict(steps),
    }


def grading_mismatch(a: Json, b: Json) -> str | None:
    """Return why two summarised runs were not graded alike, or None.

    How another harness graded is not known, so that is no mismatch.
    """
    if a["grader"] and b["grader"] and a["grader"] != b["grader"]:
        return f"have different graders, --grade {a['grader']} and --grade {b['grader']}"
    for old, new in ((a, b), (b, a)):
        had_the_first_grader = old["grader"] and old["regraded"] is None
        if had_the_first_grader and new["regraded"]:
            return (
                f"have different graders: {old['run_id']} is from an earlier release, which would grade "
                f"{count(new['regraded'], 'item')} of {new['run_id']} otherwise; run it again, and name runs by id"
            )
    return None


def answers_of(ledger: Path, run_id: str) -> dict[str, Json]:
    """Return a run's answers by item. The ledger holds no content, so they come from the run's own evidence."""
    with open_benchmark_tables(ledger) as tables:
        if tables.run(run_id).origin != "run":
            raise UsageError(f"{run_id} came from another harness, and only hashes of its answers were kept")
    directory = directory_of(ledger, run_id)
    if directory is None or not (directory / FILE_NAME).is_file():
        raise UsageError(f"the answers are only in the run's directory, and {directory or 'that'} is gone")
    reader = Reader(directory, content=True)
    events = [event for event in reader if isinstance(event, ev.RunStarted | ItemEnded)]
    if reader.damage or not any(isinstance(event, ev.RunStarted) and event.run_id == run_id for event in events):
        raise UsageError(f"{directory} no longer holds the evidence of {run_id} as it was written")
    return {
        ended.item: {"answer": ended.answer, "read_as": ended.read_as, "accepted": ended.accepted}
        for ended in events
        if isinstance(ended, ItemEnded) and ended.correct is not None
    }


def result(ledger: Path, run_id: str, *, with_items: bool = False, with_answers: bool = False) -> Json:
    """Return one run's summary, and if asked, each item's outcome and answer."""
    given = answers_of(ledger, run_id) if with_answers else {}
    unanswered = dict.fromkeys(("answer", "read_as", "accepted")) if with_answers else {}
    with open_benchmark_tables(ledger) as tables:
        summary = summarise(tables, tables.run(run_id)) | {"provenance": tables.provenance(run_id)}
        if with_items:
            summary["item_results"] = [
                item._asdict()
                | {"claimed": json.loads(item.claimed), "attribution": attribution_class(item, work)}
                | {"evidence": work and asdict(work)}
                | given.get(item.item_id, unanswered)
                for item, work in tables.items(run_id)
            ]
        return summary


def _runs_of(tables: BenchmarkTables, benchmark: str) -> list[BenchmarkRun]:
    """Return the runs of a benchmark, which may be named by its file. Refuses a name that the ledger lacks."""
    runs = tables.runs("benchmark", benchmark) or tables.runs("benchmark", Path(benchmark).stem)
    if not runs:
        known = ", ".join(sorted({run.benchmark for run in tables.runs()})) or "none"
        raise UsageError(f"the ledger has no benchmark {benchmark!r}; it has: {known}")
    return runs


def submissions(ledger: Path, benchmark: str | None = None) -> list[Json]:
    """Summarise every run of one benchmark, or of all."""
    with open_benchmark_tables(ledger) as tables:
        return [summarise(tables, run) for run in (_runs_of(tables, benchmark) if benchmark else tables.runs())]


def participants(ledger: Path, benchmark: str) -> Json:
    """Return each resident's and model's accuracy on the items that it worked on, and on the rest.

    Each mode and each grader is counted apart, and invalid runs not at all.
    """
    tallies: dict[tuple[str, str, str, str], Counter[str]] = defaultdict(Counter)
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with open_benchmark_tables(ledger) as tables:
        runs = _runs_of(tables, benchmark)
        for run in (run for run in runs if run.invalid_reason is None):
            grader = tables.grading(run).grader or ""
            for item, work in tables.items(run.run_id):
                if work and (verified := list(_verified_participants(work))):
                    mode = "rehearsal" if work.rehearsal else "live"
                    correct = int(item.outcome == "correct")
                    totals[mode, grader].update(items=1, correct=correct)
                    for kind, name, shared in verified:
                        tallies[mode, grader, kind, name].update(items=1, correct=correct, shared=int(shared))
    rows = []
    for (mode, grader, kind, name), own in sorted(tallies.items()):
        rest = totals[mode, grader] - own
        rows.append(
            {
                "name": name,
                "kind": kind,
                "mode": mode,
                "items": own["items"],
                "correct": own["correct"],
                "shared_items": own["shared"],
                "accuracy": own["correct"] / own["items"],
                "items_without": rest["items"],
                "accuracy_without": rest["correct"] / rest["items"] if rest["items"] else None,
                "grader": grader or None,
            }
        )
    invalid = sum(run.invalid_reason is not None for run in runs)
    return {"benchmark": runs[0].benchmark, "participants": rows, "invalid_runs_left_out": invalid, "note": NOT_CAUSAL}
