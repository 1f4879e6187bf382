"""A row for every run, and what each check said in it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.ledger.store import transaction
from qualify.report.model import Report

_SCHEMA = (
    """CREATE TABLE runs (run_id TEXT PRIMARY KEY, started_at REAL NOT NULL, series TEXT NOT NULL,
       finished INTEGER NOT NULL, row TEXT NOT NULL)""",
    "CREATE INDEX runs_by_series ON runs (series, started_at)",
    "CREATE INDEX runs_by_time ON runs (started_at)",
)


@dataclass(frozen=True, kw_only=True)
class HistoryRow:
    """What the ledger keeps of one run, or of one imported JUnit file."""

    run_id: str
    started_at: float
    job: str
    subject: str
    mode: str
    verdict: str
    cause: str
    checks: dict[str, str]  # Each check's verdict, by its id.
    project: str = ""
    directory: str = ""
    finished: bool = True
    provoked: bool = False
    exit_code: int | None = None
    committed_usd: float = 0
    attempts: int = 0
    contaminated: list[str] = field(default_factory=list)
    stale_builds: list[str] = field(default_factory=list)
    conditions: Json = field(default_factory=dict)  # What could differ from the attempt before.
    settings: dict[str, str] | None = None  # A digest of each flag. Imported and older rows have none.

    @property
    def series(self) -> str:
        """The key that is shared by runs which are attempts at the same thing."""
        return json.dumps([self.project, self.job, self.subject, self.provoked])


def row_of(report: Report, record: Evidence) -> HistoryRow:
    """Build a run's row from its report and its evidence."""
    start = record.start
    limits = {"budget": start.limit_nanousd, "attempt cap": start.max_attempts, "deadline": start.deadline_s}
    checks: dict[str, str] = {check.id: check.verdict for check in report.checks if check.seen is None}
    checks.update(each for part in report.parts for each in part.history_checks(report))
    return HistoryRow(
        run_id=report.run_id,
        started_at=start.started_at,
        job=report.job,
        subject=report.subject,
        mode=report.mode,
        verdict=report.verdict,
        cause=report.cause,
        checks=checks,
        project=start.project,
        directory=str(Path(report.directory).absolute()),
        finished=record.sealed,
        provoked=start.provoked,
        exit_code=report.exit_code,
        committed_usd=report.budget.committed_usd,
        attempts=report.budget.attempts,
        contaminated=report.contaminated,
        stale_builds=report.stale_builds,
        settings=planned.campaign_settings if (planned := record.first(ev.CampaignPlanned)) else start.settings,
        conditions={
            "mode": report.mode,
            **{name.replace("_", " "): report.route[name] for name in ("model", "base_url", "api")},
            **limits,
            **{name: value.partition("@")[0] for name, value in start.fingerprint.items()},
        },
    )


def add_rows(path: Path, rows: Iterable[HistoryRow], *, timeout_s: float = 30, only_if_begun: bool = False) -> int:
    """Write rows, and return how many were added or updated.

    A run's row is written when it starts, so that a kill leaves one. Once finished, a row never changes. With
    `only_if_begun`, no new row is added.
    """
    update = "UPDATE runs SET finished = :finished, row = :row WHERE run_id = :run_id AND NOT finished"
    insert = """INSERT INTO runs VALUES (:run_id, :started_at, :series, :finished, :row)
                ON CONFLICT (run_id) DO UPDATE SET finished = :finished, row = :row WHERE NOT finished"""
    values = [{**vars(row), "series": row.series, "row": json.dumps(asdict(row))} for row in rows]
    with transaction(path, _SCHEMA, write=True, timeout_s=timeout_s) as db:
        return db.executemany(update if only_if_begun else insert, values).rowcount


def has_run(path: Path, run_id: str) -> bool:
    """Return whether the ledger has a row for this run."""
    with transaction(path, _SCHEMA, write=False, timeout_s=2) as db:
        return db.execute("SELECT 1 FROM runs WHERE run_id = ?", (run_id,)).fetchone() is not None


def directory_of(path: Path, run_id: str) -> Path | None:
    """Return where a run was stored, or None if the ledger has no row for it."""
    with transaction(path, _SCHEMA, write=False) as db:
        found = db.execute("SELECT row FROM runs WHERE run_id = ?", (run_id,)).fetchone()
        return Path(_parse_row(found[0]).directory) if found else None


def rows_since(path: Path, since: float) -> list[tuple[HistoryRow, HistoryRow | None]]:
    """Return the rows since a time, oldest first, each with the attempt before it, which may be older."""
    query = """SELECT row, (SELECT row FROM runs AS b WHERE b.series = a.series AND b.started_at < a.started_at
                            ORDER BY b.started_at DESC LIMIT 1)
               FROM runs AS a WHERE started_at >= ? ORDER BY started_at"""
    with transaction(path, _SCHEMA, write=False) as db:
        return [
            (_parse_row(row), _parse_row(before) if before else None) for row, before in db.execute(query, (since,))
        ]


def _parse_row(text: str) -> HistoryRow:
    """Read a stored row, without any fields that a later release added."""
    return HistoryRow(
        **{name: value for name, value in json.loads(text).items() if name in HistoryRow.__dataclass_fields__}
    )
