"""Bringing results into the ledger, and recovering their attribution from a source that has it."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qualify.base import jsonio
from qualify.base.config import UNAMBIGUOUS, decoded, read_bytes
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json, as_text
from qualify.evidence import events as ev
from qualify.ledger.benchmarks import BenchmarkRun, BenchmarkTables, ItemRow, open_benchmark_tables, read_source
from qualify.ledger.work import VerifiedWork
from qualify.workloads.benchmark.harness import read_results, stated_name
from qualify.workloads.hosted.attribution import Attribution
from qualify.workloads.hosted.rubric import load_world_record


class SourceRun(NamedTuple):
    """A run in another ledger, from which evidence may be copied."""

    path: Path
    run: BenchmarkRun
    items: dict[str, tuple[ItemRow, VerifiedWork | None]]


def open_source(path: Path, run_id: str) -> SourceRun:
    return SourceRun(path, *read_source(path, run_id))


def import_results(
    ledger: Path,
    path: Path,
    *,
    target_kind: str,
    target: str,
    name: str | None = None,
    replicate_group: str | None = None,
    source: SourceRun | None = None,
    dry_run: bool = False,
) -> Json:
    """Add a harness's results to the ledger, with any evidence that `source` has for them.

    It is one transaction, so a conflict or a kill leaves the ledger as it was.
    """
    not_unicode = f"{path} is not UTF-8 or UTF-16: save it as UTF-8"
    document = _parse_json(decoded(read_bytes(path), UNAMBIGUOUS, not_unicode), str(path))
    run, items = read_results(
        document,
        name=name or stated_name(document) or path.stem,
        target_kind=target_kind,
        target=_parse_json(target, "--target"),
        replicate_group=replicate_group,
        origin="import",
        mode="unknown",
    )
    del document
    with open_benchmark_tables(ledger, write=not dry_run) as tables:
        is_new = not tables.runs("run_id", run.run_id)
        rows: Sequence[tuple[ItemRow, VerifiedWork | None]]
        rows = [(item, None) for item in items] if is_new else list(tables.items(run.run_id))
        found = _recoverable(run, rows, source) if source else []
        if not dry_run:
            tables.add_run(run, items)
        return {**_add_recovered(tables, run, rows, found, source, dry_run), "new": is_new}


def attach(ledger: Path, run_id: str, source: SourceRun, *, dry_run: bool = False) -> Json:
    """Copy a source's evidence to a run that is in the ledger already."""
    with open_benchmark_tables(ledger, write=not dry_run) as tables:
        run = tables.run(run_id)
        rows = list(tables.items(run_id))
        return {**_add_recovered(tables, run, rows, _recoverable(run, rows, source), source, dry_run), "new": False}


def _parse_json(text: str, what: str) -> Any:
    try:
        return jsonio.loads(text)
    except ValueError as error:
        raise UsageError(f"{what} is not JSON: {error}") from None


def _recoverable(
    run: BenchmarkRun, rows: Sequence[tuple[ItemRow, VerifiedWork | None]], source: SourceRun
) -> list[tuple[ItemRow, VerifiedWork]]:
    """Return the evidence that the source has and these rows lack.

    Evidence belongs to one exact run. A near match is another run, so any difference aborts everything.
    """

    def conflict(what: str) -> UsageError:
        return UsageError(f"the source is not the same run: {what}; nothing was changed")

    if source.run.benchmark != run.benchmark:
        raise conflict(f"its benchmark is {source.run.benchmark!r}, not {run.benchmark!r}")
    if len(source.items) != len(rows):
        raise conflict(f"it has {len(source.items)} items, not {len(rows)}")
    found = []
    for item, known in rows:
        if item.item_id not in source.items:
            raise conflict(f"it has no item {item.item_id!r}")
        theirs, work = source.items[item.item_id]
        for field in ("outcome", "score", "trace_id"):
            if getattr(item, field) != getattr(theirs, field):
                raise conflict(f"item {item.item_id!r} has another {field.replace('_', ' ')}")
        if work and known and work != known:
            raise conflict(f"item {item.item_id!r} already has other evidence")
        if work and not known:
            found.append((item, work))
    return found


def _add_recovered(
    tables: BenchmarkTables,
    run: BenchmarkRun,
    rows: Sequence[tuple[ItemRow, VerifiedWork | None]],
    found: list[tuple[ItemRow, VerifiedWork]],
    source: SourceRun | None,
    dry_run: bool,
) -> Json:
    """Store the evidence that was found, unless this is a dry run, and return the counts to show."""
    if source and not dry_run:
        tables.add_evidence(run.run_id, found, {"ledger": str(source.path.resolve()), "run_id": source.run.run_id})
    missing = sum(work is None for _, work in rows) - len(found)
    counts = {"items": len(rows), "attached": len(found), "without_evidence": missing}
    return {"run_id": run.run_id, "benchmark": run.benchmark, **counts, "dry_run": dry_run}


def file_results(ledger: Path, directory: Path, document: Json) -> str:
    """File the results that a caller posted to a served world, and return their run's id.

    Participants come from the world's own events, and the caller's claims count for nothing.
    """
    record = load_world_record(directory)
    name = as_text(document.get("benchmark")) or stated_name(document)
    if not name:
        raise UsageError("name the benchmark, in 'benchmark' or 'config.name'")
    run, items = read_results(
        document,
        name=name,
        target_kind="world",
        target={"world": record.start.subject},
        replicate_group=as_text(document.get("replicate_group")) or None,
        origin="filed",
        mode=record.start.mode,
    )
    attribution = Attribution(record)
    uses = Counter(item.trace_id for item in items)

    def verified(item: ItemRow, tables: BenchmarkTables) -> VerifiedWork | None:
        """Return who worked on an item, if its trace proves that.

        One real request can't vouch for many items, and one that got no answer can't vouch for a right answer.
        """
        if (
            not item.trace_id
            or uses[item.trace_id] > 1
            or tables.items_traced(item.trace_id) - {(run.benchmark, item.item_id)}
        ):
            return None
        opened = record.first(ev.RequestOpened, trace_id=item.trace_id)
        unanswered = opened and not record.first(ev.RequestAnswered, request=opened.request)
        return None if unanswered and item.outcome == "correct" else attribution.of(item.trace_id)

    with open_benchmark_tables(ledger, write=True) as tables:
        found = [(item, work) for item in items if (work := verified(item, tables))]
        if tables.add_run(run, items):
            tables.add_evidence(run.run_id, found, {"evidence_of": record.start.run_id, "digest": record.digest})
    return run.run_id
