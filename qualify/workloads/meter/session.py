"""A gateway that lasts as long as a test session, in a thread of its own."""

import asyncio
import os
import signal
import threading
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from qualify.base.clock import random_hex
from qualify.base.process import describe_exit, environment
from qualify.base.text import count
from qualify.checks import Record, ids_of
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.evidence.events.run import TARGET
from qualify.report.model import Report
from qualify.run.children import gateway_variables
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve
from qualify.run.supervisor import TAPES_VARIABLE, Supervisor
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.tapes.folder import joint_terms
from qualify.tapes.options import TapeOptions
from qualify.tapes.recording import check_writable, will_be_scripted
from qualify.tapes.replaying import mask_for, replay_options, replay_setup
from qualify.targets.checks import COMMAND_CHECKS
from qualify.workloads.meter.events import RehearsedApart, TestsRan
from qualify.workloads.meter.rubric import SessionRubric
from qualify.workloads.meter.session_tapes import PerTestTapes, read_tapes, write_tapes

_PLAYED_OUT = {"setup": "passed", "call": "passed", "teardown": "passed"}  # An interrupted test reports fewer.


def _unlocked_setup(options: Options) -> Setup:
    """Return a setup that is locked to no model.

    Tests may name any model that has a price, as a scenario may when it runs alone.
    """
    return resolve(options).unlocked()


class Session:
    """The run behind a pytest session. pytest starts it, tells it of each test, and finishes it."""

    def __init__(self, options: Options, tape_options: TapeOptions) -> None:
        self._tape_options = tape_options
        self._mask = mask_for(tape_options)
        self._tapes = read_tapes(Path(tape_options.replay)) if tape_options.replay else {}
        if self._tapes:
            terms = joint_terms(tape.terms for tape in self._tapes.values())
            goes_live = tape_options.live_after_drift
            options = replay_options(options, terms, goes_live=goes_live)
            self._setup = replay_setup(_unlocked_setup(options), None, goes_live=goes_live)
        else:
            self._setup = replace(_unlocked_setup(options), is_taped=bool(tape_options.record))
        if tape_options.record:
            is_scripted = will_be_scripted(self._setup, self._tapes.values())
            # The made-up name checks the folder itself.
            for path in (Path(tape_options.record, "a.tape"), *sorted(Path(tape_options.record).glob("*.tape"))):
                check_writable(path, is_scripted=is_scripted)
        self.news: list[str] = []  # For the user, at the end.
        self.calls_apart = 0  # Made in rehearsals that tests ran by themselves.
        self._outcomes: dict[str, dict[str, str]] = defaultdict(dict)  # The last of each test's phases.
        self._failed: set[str] = set()  # Also if only a subtest did, or a first try.
        self._started: Future[dict[str, str]] = Future()
        self._finished: Future[int] = Future()
        self._supervisor = Supervisor(warn=self.news.append)
        self._report: Future[Report] = Future()
        self._spans: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)

    def start(self) -> dict[str, str]:
        """Start the gateway, and return the environment in which every client chains through it."""
        threading.Thread(target=self._run, daemon=True).start()
        return environment(self._setup.secrets, self._setup.hidden_variables, self._started.result())

    def note_test(
        self, worker: str, test: str, start_unix: float, end_unix: float, *, phase: str, outcome: str
    ) -> None:
        """Note how one phase of a test went. Each phase widens the test's span of time."""
        self._outcomes[test][phase] = outcome
        if outcome not in ("passed", "skipped"):
            self._failed.add(test)
        first_start_unix, _ = self._spans[worker].get(test, (start_unix, end_unix))
        self._spans[worker][test] = (first_start_unix, end_unix)

    def finish(self, exit_code: int | None = None) -> Report:
        """End the run if it is still going, and return its report. No exit code means that it was interrupted."""
        if not self._finished.done():
            if exit_code is None:
                self._supervisor.interrupt(signal.SIGINT)
            self._finished.set_result(exit_code or 0)
        return self._report.result()

    def _run(self) -> None:
        """Execute the run, in its own thread. An error is raised in whichever of `start` and `finish` waits for it."""
        tape_checks = [the_requests_were_the_recorded_ones] if self._tapes else []
        job = Job(
            rubric=SessionRubric(),
            subject="pytest",
            check_ids=ids_of(*tape_checks, *COMMAND_CHECKS, *STATIC),
            work=self._work,
            afterwards=self._keep_tapes,
        )
        try:
            self._report.set_result(asyncio.run(execute_run(self._setup, job, self._supervisor)))
            if not self._started.done():
                raise RuntimeError(self._report.result().cause)
        except Exception as error:
            awaited = self._report if self._started.done() else self._started
            awaited.set_exception(error)

    def _keep_tapes(self, report: Report, record: Record, supervisor: Supervisor) -> None:
        if folder := self._tape_options.record:
            passed = {test for test, outcomes in self._outcomes.items() if outcomes == _PLAYED_OUT} - self._failed
            written = count(write_tapes(Path(folder), record, passed), "tape")
            supervisor.warn(f"{written} written in {folder}. They hold prompts and replies in full.")

    async def _work(self, run: Run) -> None:
        """Hand the gateway's variables to `start`, wait for the tests to finish, and record when each ran."""
        variables = await gateway_variables(run, "pytest")
        if self._tapes:
            secret = random_hex(run.chance, 16)
            per_test_tapes = PerTestTapes(
                run, self._tapes, self._mask, secret, goes_live=self._tape_options.live_after_drift
            )
            run.gateway.call_path.tape = per_test_tapes.answer
            variables[TAPES_VARIABLE] = f"{await run.serve(per_test_tapes)}/{secret}"
        self._started.set_result(variables)
        run.journal.append(ev.ChildStarted(name=TARGET, pid=os.getpid()))
        code = await asyncio.shield(asyncio.wrap_future(self._finished))
        zero = run.started.started_at
        for worker, tests in self._spans.items():
            spans = [(start - zero, end - zero, test) for test, (start, end) in tests.items()]
            run.journal.append(TestsRan(worker=worker, spans=spans))
        if self.calls_apart:
            run.journal.append(RehearsedApart(calls=self.calls_apart))
        run.journal.append(
            ev.ChildExited(name=TARGET, code=code, ended_by_run=bool(run.stopping), error=describe_exit(code))
        )
