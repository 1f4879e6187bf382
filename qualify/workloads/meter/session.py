"""A gateway that lasts as long as a test session, in a thread of its own."""

import asyncio
import os
import signal
import threading
from collections import defaultdict
from concurrent.futures import Future

from qualify.base.process import describe_exit, environment
from qualify.checks import plan_of
from qualify.evidence import events as ev
from qualify.evidence.events.run import COMMAND
from qualify.report.model import Report
from qualify.run.children import gateway_variables
from qualify.run.conduct import conduct
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve_for_command
from qualify.run.supervisor import Supervisor
from qualify.wire import WIRES
from qualify.workloads.meter.rubric import SessionRubric


class Session:
    def __init__(self, options: Options) -> None:
        self._setup = resolve_for_command(options)
        self._started: Future[dict[str, str]] = Future()
        self._finished: Future[int] = Future()
        self._control = Supervisor()
        self._report: Future[Report] = Future()
        self._spans: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)

    def start(self) -> dict[str, str]:
        """Returns the environment in which every client chains through this gateway."""
        threading.Thread(target=self._run, daemon=True).start()
        return environment(self._setup.secrets, self._setup.hidden_variables, self._started.result())

    def note_test(self, worker: str, test: str, start_unix: float, end_unix: float) -> None:
        """Each phase of a test widens its span."""
        self._spans[worker][test] = (self._spans[worker].get(test, (start_unix,))[0], end_unix)

    def finish(self, exit_code: int | None = None) -> Report:
        """Without an exit code, the session was interrupted."""
        if not self._finished.done():
            if exit_code is None:
                self._control.interrupt(signal.SIGINT)
            self._finished.set_result(exit_code or 0)
        return self._report.result()

    def _run(self) -> None:
        job = Job(
            rubric=SessionRubric(),
            subject="pytest",
            plan=plan_of(*SessionRubric.checks),
            work=self._work,
        )
        try:
            self._report.set_result(asyncio.run(conduct(self._setup, job, self._control)))
            if not self._started.done():
                raise RuntimeError(self._report.result().cause)
        except Exception as error:
            (self._report if self._started.done() else self._started).set_exception(error)

    async def _work(self, run: Run) -> None:
        self._started.set_result(await gateway_variables(run, "pytest"))
        run.journal.append(ev.ChildStarted(name=COMMAND, pid=os.getpid()))
        code = await asyncio.shield(asyncio.wrap_future(self._finished))
        zero = run.started.started_at
        for worker, tests in self._spans.items():
            spans = [(start - zero, end - zero, test) for test, (start, end) in tests.items()]
            run.journal.append(ev.TestsRan(worker=worker, spans=spans))
        run.journal.append(
            ev.ChildExited(name=COMMAND, code=code, ended_by_run=bool(run.stopping), error=describe_exit(code))
        )


def label_keys(worker: str) -> None:
    """In a worker's process, so that its calls can be told from those of tests that run beside it."""
    for name in (name for wire in WIRES for name in wire.key_variables if name in os.environ):
        os.environ[name] = f"{os.environ[name].partition('.')[0]}.{worker}"
