"""A tape for each test of a session, all in one folder."""

from collections.abc import Collection, Set
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from qualify.base.errors import UsageError
from qualify.checks import Record
from qualify.checks.blame import cut_short
from qualify.evidence import events as ev
from qualify.gateway.call_path import Answerer, Exchange
from qualify.run.lifecycle import Run
from qualify.tapes.checks import describe_drift
from qualify.tapes.events import Drifted
from qualify.tapes.folder import tape_name
from qualify.tapes.player import IndexedTape, TapePlayer
from qualify.tapes.recording import lost_to_an_outage, tape_of, write_tape
from qualify.tapes.replaying import drift_events, finish_replay, player_for, record_tape_loaded, uuids_written_in
from qualify.tapes.tape import Tape, read_tape
from qualify.tapes.volatile import VolatileMask
from qualify.workloads.meter.by_test import attempts_by_test
from qualify.workloads.meter.events import TestsRan


def read_tapes(folder: Path) -> dict[str, Tape]:
    """Read every tape in a folder, by file name. Raises UsageError if there is none."""
    if not (tapes := {path.name: read_tape(path) for path in sorted(folder.glob("*.tape"))}):
        raise UsageError(f"there is no tape in {folder}: record some with --qualify-record")
    return tapes


def write_tapes(folder: Path, record: Record, passed: Collection[str]) -> int:
    """Write the tests' tapes, and return how many were written.

    A test that met a refusal writes none. Only a test that passed, and met no outage, replaces a tape that it has.
    """
    if cut_short(record):
        return 0
    spans = {test: (start, end) for ran in record.all(TestsRan) for start, end, test in ran.spans}
    made = attempts_by_test(record)
    written = 0
    for test, (start, end) in spans.items():
        path = folder / tape_name(test)
        attempts = made.get(test, [])
        is_due = (test in passed and not lost_to_an_outage(attempts)) if path.exists() else bool(attempts)
        if is_due and not any(start <= each.t <= end for each in record.all(ev.CallRefused)):
            write_tape(path, tape_of(record, (record.transcript.call(each.admitted) for each in attempts)))
            written += 1
    return written


class PerTestTapes:
    """Plays the tape of the test that each worker is running. Workers say which that is through this app."""

    def __init__(self, run: Run, tapes: dict[str, Tape], mask: VolatileMask, secret: str, *, goes_live: bool) -> None:
        self._run = run
        self._tapes = tapes
        self._mask = mask
        self._secret = secret  # The app's only path.
        self._goes_live = goes_live
        self._blank = next(iter(tapes.values())).model_copy(update={"calls": []})
        self._players: dict[str, TapePlayer] = {}
        self._unanswerable_before: dict[str, int] = {}  # The gateway's count when each worker's test began.

    def answer(self, asked: Exchange, live: Answerer) -> Answerer:
        """Answer a call from the tape of its worker's test. Outside any test, the tape is a blank one."""
        player = self._players.get(asked.label or "") or self._player(self._blank)
        return player(asked, live)

    def _player(self, tape: Tape, fixed_uuids: Set[str] = frozenset()) -> TapePlayer:
        return player_for(self._run, IndexedTape(tape, self._mask, fixed_uuids), goes_live=self._goes_live)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope["path"] == f"/{self._secret}"
        found = self._on_news(**await Request(scope, receive).json()) if is_ours else []
        failures = [] if self._goes_live else [f"{describe_drift(drift)}\n{drift.diff}" for drift in found[:1]]
        await JSONResponse(failures, 200 if is_ours else 404)(scope, receive, send)

    def _on_news(self, worker: str, test: str, file: str, news: str) -> list[Drifted]:
        """Start, check or finish a test's replay, as the news from its worker calls for. Returns its drift."""
        if news == "begins":
            tape = self._tapes.get(tape_name(test), self._blank)
            self._players[worker] = self._player(tape, uuids_written_in([Path(file)] if tape.calls else []))
            self._unanswerable_before[worker] = self._run.gateway.free_calls.unanswerable
            return []
        if news == "was called":
            return drift_events(self._players[worker], test, is_over=False)
        player = self._players.pop(worker)
        if not player.unmatched and (news == "was skipped" or not player.indexed.tape.calls):
            return []
        record_tape_loaded(self._run, player, tape_name(test))
        return finish_replay(self._run, player, test, unanswerable_before=self._unanswerable_before[worker])
