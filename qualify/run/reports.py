"""Grading a run's directory, and the report files in it."""

import json
from contextlib import suppress
from itertools import islice
from pathlib import Path

from qualify.errors import UsageError
from qualify.evidence import Evidence, Reader
from qualify.evidence.events import NestedRunEnded, RunStopping
from qualify.ledger.history import record, row_of
from qualify.ledger.store import ledger_path
from qualify.report import render
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.report.page import to_html
from qualify.run.control import Control
from qualify.run.directory import is_being_written, write_private


def publish(directory: Path, control: Control, stopping: RunStopping | None) -> tuple[Report, Evidence]:
    """Grade a run that has just ended, from the disk, exactly as `qualify report` will."""
    run = _load(directory, include_content=False)
    report = graded(run, directory, run.start.include_content)
    if stopping and stopping.reason == "disk":
        control.warn(f"the evidence could not be written ({stopping.detail}), so no further call was sent")
    _write(report, run, directory, control)
    return report, run


def regrade(path: Path) -> Report:
    return reopen(path)[0]


def reopen(
    path: Path, control: Control | None = None, *, include_content: bool = False, ledger: Path | None = None
) -> tuple[Report, Evidence]:
    """Grade a run again. The files are written if the run left none, or to add the content to them."""
    run = _load(path, include_content)
    directory = path if path.is_dir() else path.parent
    control = control or Control()
    for nested in run.all(NestedRunEnded):
        if _digest(directory / nested.name) != nested.digest:
            run = Evidence(run.events, digest=run.digest, damage=f"that of {nested.name}/ was altered or removed")
    if _sealed_digest(directory) not in (None, run.digest):
        control.warn(f"the report files in {directory} were made from other evidence than is there now")
        run = Evidence(run.events, digest=run.digest, damage=run.damage or "it was altered after it was sealed")
        return build_report(run, include_content=include_content), run
    report = graded(run, directory, include_content or run.start.include_content)
    if (include_content or not (directory / "report.json").exists()) and not is_being_written(directory):
        _write(report, run, directory, control)
        with suppress(UsageError):  # A killed run's row knows only that it began.
            if ledger_path(ledger).exists():
                record(ledger_path(ledger), [row_of(report, run)], timeout_s=2, only_if_begun=True)
    return report, run


def _digest(directory: Path) -> str | None:
    try:
        run = Evidence.load(directory, content=False)
    except UsageError:
        return None
    return None if run.damage else run.digest


def _sealed_digest(directory: Path) -> str | None:
    """A second witness to the digest, which a chain that was computed anew would not match."""
    try:
        evidence = json.loads((directory / "report.json").read_bytes())["evidence"]
        return str(evidence["digest"]) if evidence["sealed"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _load(path: Path, include_content: bool) -> Evidence:
    start = Evidence(islice(Reader(path), 1)).start
    return Evidence.load(path, content=include_content or start.include_content or start.graded_on_content)


def graded(run: Evidence, directory: Path, include_content: bool = False) -> Report:
    return build_report(run, include_content=include_content).model_copy(update={"directory": str(directory)})


def _write(report: Report, run: Evidence, directory: Path, control: Control) -> None:
    try:
        write_private(directory / "report.md", render.to_markdown(report))
        write_private(directory / "report.html", to_html(report, run))
        write_private(directory / "junit.xml", render.to_junit(report))
        write_private(directory / "report.json", report.to_json())  # Last: where it is, the others are too.
    except OSError as error:
        control.warn(f"can't write the report files in {directory}: {error.strerror}")
