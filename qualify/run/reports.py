"""Grading a run's directory, and the report files in it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from qualify.base.errors import EXIT_CODES, UsageError
from qualify.base.files import write_private
from qualify.checks import Record, Rubric
from qualify.evidence.events.run import RunStopping
from qualify.ledger.history import add_rows, has_run, row_of
from qualify.ledger.store import ledger_path
from qualify.report import render
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.report.page import to_html
from qualify.run.directory import is_being_written
from qualify.run.opening import load_record
from qualify.run.supervisor import Supervisor


@runtime_checkable
class FilesResults(Protocol):
    """The rubric of a run that has results for the ledger, beside its row. Filing them again changes nothing."""

    def file_results(self, ledger: Path, report: Report, record: Record) -> None: ...


def grade_and_write_reports(
    directory: Path, rubric: Rubric, supervisor: Supervisor, stopping: RunStopping | None
) -> tuple[Report, Record]:
    """Grade a run that has just ended, from the disk, exactly as `qualify report` will."""
    record = load_record(directory, {each.name: each for each in (rubric, *rubric.inner)}, just_ended=True)
    report = build_report(record, include_content=record.start.include_content, directory=directory)
    if stopping and stopping.reason == "disk":
        supervisor.warn(f"the evidence could not be written ({stopping.detail}), so no further call was sent")
    if problem := _write_files(report, record, directory, supervisor):
        # Whatever reads those files, such as a CI job, would otherwise find a green run with nothing to show.
        report = unknown_if_passed(report, problem, "Make room, then run: qualify report DIR")
    return report, record


def unknown_if_passed(report: Report, problem: str, next_step: str) -> Report:
    """Turn a pass into `unknown`, for a run that could not write something that it was asked to leave behind."""
    lost = {"verdict": "unknown", "exit_code": EXIT_CODES["unknown"], "cause": f"it passed, but {problem}"}
    return report.model_copy(update=lost | {"next_step": next_step}) if report.ok else report


def reopen(
    path: Path,
    rubrics: Mapping[str, Rubric],
    supervisor: Supervisor | None = None,
    *,
    include_content: bool = False,
    ledger: Path | None = None,
    write: bool = True,
) -> tuple[Report, Record]:
    """Grade a run again. With `write`, finish what a killed run left undone, and add any content to the files."""
    record = load_record(path, rubrics, include_content)
    directory = path if path.is_dir() else path.parent
    supervisor = supervisor or Supervisor()
    if record.damage and (directory / "report.json").exists():  # Those files may be the only true record left.
        supervisor.warn(f"the report files in {directory} were made from other evidence than is there now")
        return build_report(record, include_content=include_content), record
    report = build_report(record, include_content=include_content or record.start.include_content, directory=directory)
    if not write or is_being_written(directory):
        return report, record
    is_unreported = not (directory / "report.json").exists()
    if isinstance(record.rubric, FilesResults):
        try:
            # A finished run from elsewhere is not this ledger's to keep.
            if is_unreported or not record.sealed or has_run(ledger_path(ledger), report.run_id):
                record.rubric.file_results(ledger_path(ledger), report, record)
        except UsageError as error:
            supervisor.warn(f"this run's results were not filed: {error}")
    if include_content or is_unreported:
        _write_files(report, record, directory, supervisor)
        with suppress(UsageError):  # A killed run's row knows only that it began.
            if ledger_path(ledger).exists():
                add_rows(ledger_path(ledger), [row_of(report, record)], timeout_s=2, only_if_begun=True)
    return report, record


def _write_files(report: Report, record: Record, directory: Path, supervisor: Supervisor) -> str:
    """Write the four report files, and any private ones. Return what went wrong, or nothing."""
    try:
        for name, text in (file for part in report.parts for file in part.private_files(report, record)):
            (directory / "private").mkdir(mode=0o700, exist_ok=True)
            write_private(directory / "private" / name, text)
        write_private(directory / "report.md", render.markdown_parts(report))
        write_private(directory / "report.html", to_html(report, record))
        write_private(directory / "junit.xml", render.to_junit(report))
        write_private(directory / "report.json", report.json_parts())  # Last: where it is, the others are too.
    except OSError as error:
        supervisor.warn(f"can't write the report files in {directory}: {error.strerror}")
        return f"its report files could not be written ({error.strerror})"
    return ""
