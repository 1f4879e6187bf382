"""Giving any job a tape to record or to replay."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.text import count
from qualify.checks import Record, Rubric
from qualify.checks.tapes import the_requests_were_the_recorded_ones
from qualify.evidence import FILE_NAME
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.run.conduct import Plan
from qualify.run.injecting import injecting
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.opening import open_run
from qualify.run.options import Options, Taping, only
from qualify.run.recording import check_writable, lost_to_an_outage, tape_of, why_cut_short, write_tape
from qualify.run.setup import Setup
from qualify.run.supervisor import Supervisor
from qualify.transcript.roles import role_of
from qualify.upstreams.recorded.deck import Deck, Indexed
from qualify.upstreams.recorded.drift import drifts
from qualify.upstreams.recorded.tape import Tape, TapeTerms, read_tape
from qualify.upstreams.recorded.volatile import Mask, uuids_in

_LONGEST_SOURCE_BYTES = 2**20


def check_taping(taping: Taping) -> Mask:
    if taping.live_after_drift and not taping.replay:
        raise UsageError("--live-after-drift goes with --replay")
    return Mask(taping.ignore)


def load_tape(path: Path, rubrics: Mapping[str, Rubric]) -> Tape:
    """A run's directory serves as one."""
    if not path.is_dir() and path.name != FILE_NAME:
        return read_tape(path)
    run = open_run(path, rubrics, include_content=True)
    if run.damage:
        raise UsageError(f"{path} can't be replayed, since its evidence is damaged: {run.damage}")
    if not run.attempts:
        inside = f": name one of its runs, such as {path / 'trials/00001'}" if run.first(ev.CampaignPlanned) else ""
        raise UsageError(f"{path} has no model call to replay{inside}")
    return tape_of(run)


def with_tape(
    plan: Plan, taping: Taping, faults: dict[int, str], rubrics: Mapping[str, Rubric], options: Options
) -> tuple[Setup, Job]:
    check_taping(taping)
    tape = None if taping.replay is None else load_tape(Path(taping.replay), rubrics)
    return _with_loaded_tape(plan, only(Taping, taping), faults, tape, options)


def _with_loaded_tape(
    plan: Plan, taping: Taping, faults: dict[int, str], tape: Tape | None, options: Options
) -> tuple[Setup, Job]:
    mask, goes_live, indexed = check_taping(taping), taping.live_after_drift, None
    if tape is None:
        setup, job = plan(options)
    else:
        setup, job = plan(replay_options(options, tape.terms, goes_live=goes_live))
        setup = replay_setup(setup, tape, goes_live=goes_live)
        indexed = Indexed(tape, mask, uuids_written_in(job.inputs.values()))
    if faults:
        job = injecting(job, faults, mask, indexed, goes_live=goes_live)
    elif indexed:
        job = playing(job, indexed, str(taping.replay), goes_live=goes_live)
    if taping.record is not None:
        check_writable(path := Path(taping.record), is_scripted=will_be_scripted(setup, [tape] if tape else []))
        if any(os.path.realpath(path) == os.path.realpath(each) for each in job.inputs.values()):
            raise UsageError(f"--record {path} would overwrite a file of the run's own")
        setup, job = replace(setup, is_taped=True), replace(job, afterwards=partial(_keep, path))
    return setup, replace(job, again=partial(_with_loaded_tape, job.again or plan, taping, faults, tape))


def will_be_scripted(setup: Setup, replayed: Iterable[Tape]) -> bool:
    """Whether a tape of this run would hold replies of the scripted model."""
    return setup.rehearsal or any(tape.rehearsed for tape in replayed)


def uuids_written_in(files: Iterable[Path]) -> set[str]:
    """The UUIDs in a crew's scripts and its scenario file. A long file is a program, such as Python itself."""
    found: set[str] = set()
    for file in files:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LONGEST_SOURCE_BYTES:
                found |= uuids_in(file.read_text(errors="replace"))
    return found


def replay_options(options: Options, terms: TapeTerms, *, goes_live: bool) -> Options:
    """Flags outrank the tape. Where money can be spent, a tape says nothing that bears on it."""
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
    """The tape is all the lock that a strict replay needs, and another model is drift."""
    setup = setup if goes_live else replace(setup.unlocked(), rehearsal=False)
    setup = replace(setup, replay="live after drift" if goes_live else "strict", is_taped=True, tape=tape)
    return setup.played_by(setup.player) if goes_live and setup.options.rehearse else setup


def deck_for(run: Run, indexed: Indexed, *, goes_live: bool) -> Deck:
    """A playing of the tape, on the run's own clock."""
    return Deck(indexed, run.setup.route.extra_body, goes_live=goes_live, clock=run.clock, began=run.started.started_at)


def playing(job: Job, indexed: Indexed, source: str, *, goes_live: bool) -> Job:
    async def work(run: Run) -> None:
        deck = deck_for(run, indexed, goes_live=goes_live)
        load(run, deck, source)
        run.gateway.interceptors.append(deck)
        run.journal.listeners.append(partial(_note_a_recorded_fault, run, indexed.tape))

        async def close() -> list[str]:
            if deck in run.gateway.interceptors:
                run.gateway.interceptors.remove(deck)
                eject(run, deck)
            return []

        run.closers.append(close)
        await job.work(run)

    return replace(job, plan=[the_requests_were_the_recorded_ones.id, *job.plan], work=work)


def _note_a_recorded_fault(run: Run, tape: Tape, event: ev.Event) -> None:
    """It is no more the upstream's now than it was then."""
    if isinstance(event, ev.CallAdmitted) and event.taped and (kind := tape.calls[event.taped - 1].fault):
        run.journal.append(ev.FaultInjected(fault=kind, call=event.call, aimed_at=event.taped))


def load(run: Run, deck: Deck, source: str) -> None:
    tape = deck.indexed.tape
    run.journal.append(
        ev.TapeLoaded(source=source, calls=len(tape.calls), rehearsed=tape.rehearsed, goes_live=deck.goes_live)
    )


def drift_events(deck: Deck, test: str | None = None, *, is_over: bool = True) -> list[ev.Drifted]:
    return [
        ev.Drifted(
            how=drift.kind,
            call=drift.call,
            agent=drift.agent or role_of(drift.prompt).name or "an unknown agent",
            field=drift.field,
            test=test,
            diff=drift.diff,
        )
        for drift in drifts(deck, is_over=is_over)
    ]


def eject(run: Run, deck: Deck, test: str | None = None, *, unanswerable_before: int = 0) -> list[ev.Drifted]:
    """Record how the playing ended.

    A crew that was refused a call which no tape can hold, such as a moderation, is not to blame for the calls that it
    then left out. Its tape counts as not played to its end. `unanswerable_before` leaves out earlier playings' calls.
    """
    if deck.unplayed and not deck.unmatched and run.gateway.free_calls.unanswerable > unanswerable_before:
        return []
    found = [run.journal.append(event) for event in drift_events(deck, test)]
    run.journal.append(ev.DifferencesForgiven(counts=deck.forgiven))
    run.journal.append(ev.TapePlayed(unmatched=len(deck.unmatched), unplayed=len(deck.unplayed)))
    return found


def _keep(path: Path, report: Report, run: Record, supervisor: Supervisor) -> None:
    """Raises UsageError if the tape is due and can't be written."""
    is_sound = report.verdict != "unknown" and all(
        check.verdict == "ok"
        for check in report.checks
        if check.id in ("command.succeeded", "calls.completed", "replay.matched")
    )
    why_not = why_cut_short(run) or "the run made no call" * (not run.attempts)
    lost = lost_to_an_outage(run.attempts)
    if not why_not and (lost or not is_sound) and path.exists() and path.stat().st_size:
        flaw = f"the upstream failed call {lost.admitted.call}" if lost else "the run did not play out"
        why_not = f"{flaw}, and a tape is there already (--replay {report.directory} replays this run)"
    if why_not:
        supervisor.warn(f"{path} was not written: {why_not}")
        return
    write_tape(path, tape_of(run))
    supervisor.warn(f"{path} has {count(len(run.attempts), 'call')}. It holds prompts and replies in full.")
