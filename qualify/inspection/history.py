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
from qualify.ledger.history import HistoryRow
from qualify.report.build import build_report
from qualify.run.settings import differences

# A red is a check's failure. These kinds show that the check is able to fail.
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
_SECONDS_A_DAY = 86400
_FROM_JUNIT: dict[str, Verdict] = {"passed": "ok", "failed": "fail", "error": "unknown", "skipped": "unknown"}


def _recent_rows(ledger: Path, days: float) -> list[tuple[HistoryRow, HistoryRow | None]]:
    if not 0 < days < math.inf:
        raise UsageError(f"--days must be a number above zero; got {days}")
    return [
        (_recovered(row), before) for row, before in history.rows_since(ledger, time.time() - days * _SECONDS_A_DAY)
    ]


def _recovered(row: HistoryRow) -> HistoryRow:
    """Complete a killed run's row from its evidence. The row knows only that it began, and not what failed."""
    with suppress(UsageError):
        if not row.finished and (record := open_stored(Path(row.directory))).start.run_id == row.run_id:
            return history.row_of(build_report(record, directory=row.directory), record)
    return row


def list_runs(ledger: Path, days: float) -> list[Json]:
    """List the runs of the last days, each with what changed since the attempt before it."""
    return [
        {name: value for name, value in asdict(row).items() if name not in ("conditions", "settings")}
        | {"started_at": timestamp(row.started_at), "changed": list(_changes(before, row)) if before else None}
        for row, before in _recent_rows(ledger, days)
    ]


def _changes(before: HistoryRow, after: HistoryRow) -> Iterator[str]:
    """Name each condition and flag that differs between two attempts, with both values where they are readable."""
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
    """Count each check's verdicts over the last days, with the kinds of red apart."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row, _ in _recent_rows(ledger, days):
        for check_id, verdict in row.checks.items():
            column = _kind_of_red(row) if verdict == "fail" else verdict
            counts[check_id, _source_of(check_id, row)][column] += 1
    return [
        {"id": check_id, "source": source, "runs": seen.total(), **{name: seen[name] for name in COUNTS}}
        for (check_id, source), seen in sorted(counts.items())
    ]


def _source_of(check_id: str, row: HistoryRow) -> str:
    """Return where a check was defined. A built-in one has no source, since it is the same wherever it ran."""
    if row.job == "junit":
        return "junit"
    return str(Path(row.project, row.subject)) if check_id.startswith(("step.", "assert.", "case.")) else ""


def _kind_of_red(row: HistoryRow) -> str:
    if row.contaminated:
        return "contaminated_reds"  # The system moved, so the check was not shown to be able to fail.
    if row.provoked:
        return "provoked_reds"
    return "rehearsal_reds" if row.mode in ("rehearsal", "replay") else "real_reds"


def never_red(checks: list[Json]) -> list[Json]:
    """Return those of the tallied checks that were never shown to be able to fail."""
    return [check for check in checks if not any(check[name] for name in REDS)]


def import_junit(ledger: Path, paths: Sequence[Path]) -> Json:
    """Add JUnit files to the history, all or none. A file is known by its bytes, so a repeat adds nothing."""
    rows = [_junit_row(path) for path in paths if not path.is_dir()]
    skipped = []
    for file in (file for path in paths if path.is_dir() for file in sorted(path.rglob("*.xml"))):
        try:
            rows.append(_junit_row(file))
        except UsageError as error:  # Build folders hold other XML too.
            skipped.append(str(error))
    if not rows:
        raise UsageError("there is no JUnit file to import")
    added = history.add_rows(ledger, rows)
    return {"imported": added, "already_there": len(rows) - added, "skipped": skipped}


def _junit_row(path: Path) -> HistoryRow:
    results = read_junit(path)
    started_at = path.stat().st_mtime
    with suppress(ValueError, OverflowError):
        stamp = datetime.fromisoformat(results.timestamp or "")
        started_at = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
    outcomes = Counter(case.outcome for case in results.cases)
    stated = results.properties  # qualify's own files say whether they are a rehearsal, or contaminated.
    return HistoryRow(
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
