"""Questions about many runs: what changed between attempts, and which checks have never been seen to fail."""

import hashlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.junit import read_junit
from qualify.base.text import count, timestamp
from qualify.checks import worst
from qualify.evidence.events.core import Verdict
from qualify.inspection.stored import open_stored
from qualify.ledger import history
from qualify.ledger.history import Row
from qualify.report.build import build_report
from qualify.run.settings import differences

REDS = ("real_reds", "provoked_reds", "rehearsal_reds")
COUNTS = ("ok", "unknown", *REDS, "contaminated_reds")

# Flags whose change a row's conditions may already have named.
_AS_CONDITIONS = {
    "--model": "model",
    "--base-url": "base url",
    "--api": "api",
    "--rehearse": "mode",
    "--max-attempts": "attempt cap",
    "--deadline": "deadline",
}
_FROM_JUNIT: dict[str, Verdict] = {"passed": "ok", "failed": "fail", "error": "unknown", "skipped": "unknown"}


def _read(ledger: Path, days: float) -> list[tuple[Row, Row | None]]:
    if not 0 < days < math.inf:
        raise UsageError(f"--days must be a number above zero; got {days}")
    return [(_recovered(row), before) for row, before in history.read(ledger, time.time() - days * 86400)]


def _recovered(row: Row) -> Row:
    """A killed run's row knows only that it began, but its evidence has the failures that it saw."""
    with suppress(UsageError):
        if not row.finished and (run := open_stored(Path(row.directory))).start.run_id == row.run_id:
            return history.row_of(build_report(run, directory=row.directory), run)
    return row


def list_runs(ledger: Path, days: float) -> list[Json]:
    return [
        {name: value for name, value in asdict(row).items() if name not in ("conditions", "settings")}
        | {"started_at": timestamp(row.started_at), "changed": list(_changes(before, row)) if before else None}
        for row, before in _read(ledger, days)
    ]


def _changes(before: Row, after: Row) -> Iterator[str]:
    for name in {**before.conditions, **after.conditions}:
        old, new = before.conditions.get(name), after.conditions.get(name)
        if old != new:
            readable = name in ("mode", "model", "api", "git HEAD")
            width = 7 if name == "git HEAD" else None
            yield f"{name}: {str(old)[:width]} to {str(new)[:width]}" if readable else name
    if before.settings is not None and after.settings is not None:
        for flag in differences(before.settings, after.settings):
            condition = _AS_CONDITIONS.get(flag)
            if condition is None or before.conditions.get(condition) == after.conditions.get(condition):
                yield flag


def tally(ledger: Path, days: float) -> list[Json]:
    """A step belongs to its gate file; a built-in check is the same check wherever it ran."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row, _ in _read(ledger, days):
        for check_id, verdict in row.checks.items():
            source = str(Path(row.project, row.subject)) if check_id.startswith(("step.", "assert.")) else ""
            counts[check_id, "junit" if row.job == "junit" else source][
                _red(row) if verdict == "fail" else verdict
            ] += 1
    return [
        {"id": check_id, "source": source, "runs": seen.total(), **{name: seen[name] for name in COUNTS}}
        for (check_id, source), seen in sorted(counts.items())
    ]


def _red(row: Row) -> str:
    if row.contaminated:
        return "contaminated_reds"  # The system moved, so the check was not shown to be able to fail.
    is_staged = row.mode in ("rehearsal", "replay")
    return "provoked_reds" if row.provoked else "rehearsal_reds" if is_staged else "real_reds"


def never_red(checks: list[Json]) -> list[Json]:
    return [check for check in checks if not any(check[name] for name in REDS)]


def import_junit(ledger: Path, paths: Sequence[Path]) -> Json:
    """All files or none. A file is known by its bytes, so importing it again adds nothing."""
    rows, skipped = [_junit_row(path) for path in paths if not path.is_dir()], []
    for file in (file for path in paths if path.is_dir() for file in sorted(path.rglob("*.xml"))):
        try:
            rows.append(_junit_row(file))
        except UsageError as error:  # Build folders hold other XML too.
            skipped.append(str(error))
    if not rows:
        raise UsageError("there is no JUnit file to import")
    added = history.add_rows(ledger, rows)
    return {"imported": added, "already_there": len(rows) - added, "skipped": skipped}


def _junit_row(path: Path) -> Row:
    results, started_at = read_junit(path), path.stat().st_mtime
    with suppress(ValueError, OverflowError):
        stamp = datetime.fromisoformat(results.timestamp or "")
        started_at = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
    outcomes = Counter(case.outcome for case in results.cases)
    stated = results.properties  # qualify's own files say whether they are a rehearsal, or contaminated.
    return Row(
        run_id=f"junit-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}",
        started_at=started_at,
        job="junit",
        subject=path.name,
        mode="rehearsal" if stated.get("mode") == "rehearsal" else "imported",
        contaminated=[stated["contaminated"]] if stated.get("contaminated") else [],
        verdict=worst(_FROM_JUNIT[outcome] for outcome in outcomes if outcome != "skipped"),
        cause=", ".join([count(len(results.cases), "test"), *(f"{n} {outcome}" for outcome, n in outcomes.items())]),
        checks={case.id: _FROM_JUNIT[case.outcome] for case in results.cases},
    )
