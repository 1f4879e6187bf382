"""A suite's tapes: one for each case, in a folder."""

import pickle
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import digest
from qualify.base.text import count
from qualify.checks import Record
from qualify.evidence import FILE_NAME
from qualify.evidence import events as ev
from qualify.report.build import build_report
from qualify.report.model import Report
from qualify.run.job import Job
from qualify.run.opening import load_record
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.suite.events import SuitePlanned
from qualify.suite.results import runs_by_case
from qualify.tapes.folder import joint_terms, tape_name
from qualify.tapes.recording import check_writable, will_be_scripted, write_if_due
from qualify.tapes.replaying import identity_of, load_tape
from qualify.tapes.tape import Tape, read_tape
from qualify.workloads.catalog import RUBRICS

_MOST_WARNINGS = 10


class SuiteTapes:
    """What --replay names for a suite. Each tape is read before any case runs, and is kept compressed."""

    def __init__(self, source: Path, case_ids: Sequence[str]) -> None:
        """Raises UsageError if there is no tape at all, or one is damaged."""
        self.paths = dict(_paths_in(source, case_ids))
        self._packed: dict[str, bytes] = {}
        identities = []
        heads: dict[str, Tape] = {}  # The tapes without their calls. Most are alike.
        for case_id, path in self.paths.items():
            tape = load_tape(path, RUBRICS)
            self._packed[case_id] = zlib.compress(pickle.dumps(tape))
            identities.append([case_id, digest(identity_of(tape))])
            heads.setdefault(repr((tape.rehearsed, tape.terms)), _without_calls(tape))
        found = list(heads.values()) or [_without_calls(read_tape(path)) for path in islice(source.glob("*.tape"), 1)]
        if not found:
            raise UsageError(f"{source} has no tape for any case: write them with --record FOLDER")
        self.identity = digest(identities)
        self.any_is_scripted = any(tape.rehearsed for tape in found)
        # What a case with no tape plays. It has the terms for all of them.
        self.blank = Tape(rehearsed=False, terms=joint_terms(tape.terms for tape in found), calls=[])

    def of(self, case_id: str) -> Tape | None:
        packed = self._packed.get(case_id)
        return pickle.loads(zlib.decompress(packed)) if packed else None


def _without_calls(tape: Tape) -> Tape:
    return Tape(rehearsed=tape.rehearsed, terms=tape.terms, calls=[])


def _paths_in(source: Path, case_ids: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yield each case's tape or run. The source is a folder of tapes, a suite's run, or the tape of the only case."""
    if not source.exists():
        raise UsageError(f"there is no {source} to replay: write it with --record")
    if source.is_dir() and not (source / FILE_NAME).exists():
        yield from ((each, path) for each in case_ids if (path := source / tape_name(each)).exists())
    elif source.is_dir() and (record := load_record(source, RUBRICS)).first(SuitePlanned):
        if record.all(ev.CampaignPlanned)[0].trials > 1:
            raise UsageError(f"{source} has several runs of each case: give one --case, and name one of its runs")
        runs = runs_by_case(record)
        latest = {each: runs[each][-1] for each in case_ids if runs.get(each)}
        yield from ((each, source / run.folder) for each, run in latest.items() if run.folder and run.attempts)
    elif len(case_ids) == 1:
        yield case_ids[0], source
    else:
        raise UsageError(f"{source} is one recording, and there are {len(case_ids):,} cases: name a folder of tapes")


def recording_cases(setup: Setup, job: Job, folder: Path, case_ids: Sequence[str], replayed: SuiteTapes | None) -> Job:
    """Return a suite's job, made to write each case's tape at its end. Raises UsageError now if one can't go there."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--record takes a folder for a suite, and {folder} is a file")
    is_scripted = will_be_scripted(setup, []) or bool(replayed and replayed.any_is_scripted)
    for case_id in case_ids:
        check_writable(folder / tape_name(case_id), is_scripted=is_scripted)

    def afterwards(report: Report, record: Record, supervisor: Supervisor) -> None:
        runs = [runs[-1] for runs in runs_by_case(record).values() if runs[-1].folder]
        reasons = [(run.case_id, _write_tape(folder, report, run)) for run in runs]
        left_out = [(case_id, why_not) for case_id, why_not in reasons if why_not]
        for case_id, why_not in left_out[:_MOST_WARNINGS]:
            supervisor.warn(f"the tape of {case_id} was not written: {why_not}")
        written = f"{count(len(runs) - len(left_out), 'tape')} written in {folder}"
        supervisor.warn(f"{written}, for {count(len(case_ids), 'case')}. They hold prompts and replies in full.")

    return replace(job, afterwards=afterwards)


def _write_tape(folder: Path, suite: Report, run: ev.TrialEnded) -> str:
    """Write the tape of one case's run, or return why not."""
    directory = Path(suite.directory, run.folder)
    record = load_record(directory, RUBRICS, include_content=True)
    has_a_verdict = (run.verdict != "unknown" or run.is_ok_if_tested) and not suite.contaminated
    report = build_report(record, directory=directory)
    return write_if_due(folder / tape_name(run.case_id), report, record, has_a_verdict=has_a_verdict)
