"""Grading a run's directory, and the report files in it."""

from contextlib import suppress
from pathlib import Path

from qualify.errors import UsageError
from qualify.evidence import Evidence
from qualify.evidence.events import RunStopping
from qualify.ledger.history import record, row_of
from qualify.ledger.store import ledger_path
from qualify.report import render
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.report.page import to_html
from qualify.run.control import Control
from qualify.run.directory import is_being_written, write_private
from qualify.run.opening import open_run


def publish(directory: Path, control: Control, stopping: RunStopping | None) -> tuple[Report, Evidence]:
    """Grade a run that has just ended, from the disk, exactly as `qualify report` will."""
    run = open_run(directory, just_ended=True)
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
    run = open_run(path, include_content)
    directory = path if path.is_dir() else path.parent
    control = control or Control()
    if run.damage and (directory / "report.json").exists():  # Those files may be the only true record left.
        control.warn(f"the report files in {directory} were made from other evidence than is there now")
        return build_report(run, include_content=include_content), run
    report = graded(run, directory, include_content or run.start.include_content)
    if (include_content or not (directory / "report.json").exists()) and not is_being_written(directory):
        _write(report, run, directory, control)
        with suppress(UsageError):  # A killed run's row knows only that it began.
            if ledger_path(ledger).exists():
                record(ledger_path(ledger), [row_of(report, run)], timeout_s=2, only_if_begun=True)
    return report, run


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
