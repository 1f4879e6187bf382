"""Having a job's calls answered from a tape."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.checks import Rubric
from qualify.evidence import FILE_NAME
from qualify.evidence import events as ev
from qualify.gateway.planting import Plant, planted
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import load_record
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.tapes.drift import drifts
from qualify.tapes.events import DifferencesForgiven, Drifted, TapePlayed
from qualify.tapes.options import TapeOptions
from qualify.tapes.player import IndexedTape, TapePlayer
from qualify.tapes.recording import tape_of
from qualify.tapes.tape import Tape, TapedCall, TapeTerms, read_tape
from qualify.tapes.volatile import VolatileMask, uuids_in
from qualify.transcript.roles import role_of
from qualify.wire import DIALECTS, ApiRequest, Dialect, Reply

_LONGEST_SOURCE_BYTES = 2**20


def mask_for(tape_options: TapeOptions) -> VolatileMask:
    """Return the mask that --ignore asks for. Raises UsageError if the tape's flags don't go together."""
    if tape_options.live_after_drift and not tape_options.replay:
        raise UsageError("--live-after-drift goes with --replay")
    return VolatileMask(tape_options.ignore)


def load_tape(path: Path, rubrics: Mapping[str, Rubric]) -> Tape:
    """Read a tape's file, or make a tape from a run's directory."""
    if not path.is_dir() and path.name != FILE_NAME:
        return read_tape(path)
    record = load_record(path, rubrics, include_content=True)
    if record.damage:
        raise UsageError(f"{path} can't be replayed, since its evidence is damaged: {record.damage}")
    if not record.attempts:
        inside = f": name one of its runs, such as {path / 'trials/00001'}" if record.first(ev.CampaignPlanned) else ""
        raise UsageError(f"{path} has no model call to replay{inside}")
    return tape_of(record)


def uuids_written_in(files: Iterable[Path]) -> set[str]:
    """Return the UUIDs in a crew's scripts and scenario file. A long file, such as Python itself, is skipped."""
    found: set[str] = set()
    for file in files:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LONGEST_SOURCE_BYTES:
                found |= uuids_in(file.read_text(errors="replace"))
    return found


def replay_options(options: Options, terms: TapeTerms, *, goes_live: bool) -> Options:
    """Return the options, with what the user did not give taken from the tape.

    A replay that may go live can spend money, so it takes only the model and the API.
    """
    named = replace(options, model=options.model or terms.model, api=options.api or terms.api)
    if goes_live:
        return named
    is_default = options.max_attempts == Options.max_attempts
    return replace(
        named,
        rehearse=True,  # So that no key is needed, and what is free, such as a count of tokens, is still answered.
        price=options.price or terms.price,
        max_attempts=terms.max_attempts if is_default else options.max_attempts,
        max_output_tokens=options.max_output_tokens or terms.max_output_tokens,
        extra_body=terms.extra_body if options.extra_body is None else options.extra_body,
        allow_field=[*options.allow_field, *terms.allow_field],
        model_alias=[*options.model_alias, *terms.model_alias],
    )


def replay_setup(setup: Setup, tape: Tape | None, *, goes_live: bool) -> Setup:
    """Return the setup, changed for a replay.

    A strict replay is locked to no model: the tape is all the lock that it needs, and another model is drift. If a
    rehearsal answers after drift, its scripted model is told of the recorded calls, which a request may continue.
    """
    if not goes_live:
        setup = replace(setup.unlocked(), rehearsal=False)
    setup = replace(setup, replay="live after drift" if goes_live else "strict", is_taped=True)
    if not (goes_live and setup.options.rehearse):
        return setup
    remembered = list(map(_as_the_provider_saw_it, tape.calls)) if tape else []
    return replace(setup, remembered=remembered).played_by(setup.player)


def _as_the_provider_saw_it(call: TapedCall) -> tuple[Dialect, Json, Reply]:
    """Return a recorded call's dialect, its request with the facts planted, and its reply."""
    dialect = DIALECTS[call.api]
    plants = [Plant(name, value) for name, value in call.planted.items()]
    request, _ = planted(plants, dialect, ApiRequest(call.path, call.request))
    return dialect, request.body, call.read_reply()


def identity_of(tape: Tape) -> object:
    """Return what makes a tape the one that it is, wherever its file is and however it is laid out."""
    return [tape.facts, [jsonio.digest(vars(each)) for each in (*tape.calls, *tape.tools)]]


def player_for(run: Run, indexed: IndexedTape, *, goes_live: bool, repeats: bool = False) -> TapePlayer:
    """Return a player of the tape, on the run's own clock."""
    return TapePlayer(
        indexed,
        run.setup.route.extra_body,
        goes_live=goes_live,
        repeats=repeats,
        clock=run.clock,
        began=run.started.started_at,
    )


def playing(job: Job, indexed: IndexedTape, source: str, *, goes_live: bool) -> Job:
    """Return the job, made to have its calls answered from a tape and checked for drift."""

    async def work(run: Run) -> None:
        player = player_for(run, indexed, goes_live=goes_live)
        record_tape_loaded(run, player, source)
        run.gateway.call_path.tape = player
        run.journal.listeners.append(partial(_note_a_recorded_fault, run, indexed.tape))

        async def close() -> list[str]:
            if run.gateway.call_path.tape is player:
                run.gateway.call_path.tape = None
                finish_replay(run, player)
            return []

        run.closers.append(close)
        await job.work(run)

    return replace(job, check_ids=[the_requests_were_the_recorded_ones.id, *job.check_ids], work=work)


def _note_a_recorded_fault(run: Run, tape: Tape, event: ev.Event) -> None:
    """Record that a replayed reply was an injected fault, so that the upstream is not blamed for it."""
    if isinstance(event, ev.CallAdmitted) and event.taped and (kind := tape.calls[event.taped - 1].fault):
        run.journal.append(ev.FaultInjected(fault=kind, call=event.call, aimed_at=event.taped))


def record_tape_loaded(run: Run, player: TapePlayer, source: str) -> None:
    """Record in the evidence which tape the run plays."""
    tape = player.indexed.tape
    run.journal.append(
        ev.TapeLoaded(source=source, calls=len(tape.calls), rehearsed=tape.rehearsed, goes_live=player.goes_live)
    )


def drift_events(player: TapePlayer, test: str | None = None, *, is_over: bool = True) -> list[Drifted]:
    """Return an event for each drift of a replay so far. `test` is the id of the test whose tape it is."""
    return [
        Drifted(
            how=drift.kind,
            call=drift.call,
            agent=drift.agent or role_of(drift.prompt).name or "an unknown agent",
            field=drift.field,
            test=test,
            diff=drift.diff,
        )
        for drift in drifts(player, is_over=is_over)
    ]


def finish_replay(
    run: Run, player: TapePlayer, test: str | None = None, *, unanswerable_before: int = 0
) -> list[Drifted]:
    """Record how a replay ended, and return its drift.

    A crew that was refused a call which no tape can hold, such as a moderation, is not to blame for the calls that it
    then left out. Its tape counts as not played to its end. `unanswerable_before` leaves out earlier playings' calls.
    """
    if player.unplayed and not player.unmatched and run.gateway.free_calls.unanswerable > unanswerable_before:
        return []
    found = [run.journal.append(event) for event in drift_events(player, test)]
    run.journal.append(DifferencesForgiven(counts=player.forgiven))
    run.journal.append(TapePlayed(unmatched=len(player.unmatched), unplayed=len(player.unplayed)))
    return found
