"""A gateway that lasts as long as a test session, in a thread of its own."""

import asyncio
import os
import signal
import threading
from concurrent.futures import Future

from qualify.evidence import events as ev
from qualify.jobs.meter import PLAN
from qualify.process import describe_exit, environment
from qualify.report.model import Report
from qualify.run.children import COMMAND, gateway_variables
from qualify.run.conduct import conduct
from qualify.run.control import Control
from qualify.run.lifecycle import Job, Run
from qualify.run.options import Options, resolve


class Session:
    def __init__(self, options: Options) -> None:
        self._setup = resolve(options)
        self._started: Future[dict[str, str]] = Future()
        self._finished: Future[int] = Future()
        self._control = Control()
        self._report: Future[Report] = Future()

    def start(self) -> dict[str, str]:
        """Returns the environment in which every client chains through this gateway."""
        threading.Thread(target=self._run, daemon=True).start()
        return environment(self._setup.secrets, self._setup.key_env, self._started.result())

    def finish(self, exit_code: int | None = None) -> Report:
        """Without an exit code, the session was interrupted."""
        if not self._finished.done():
            if exit_code is None:
                self._control.interrupt(signal.SIGINT)
            self._finished.set_result(exit_code or 0)
        return self._report.result()

    def _run(self) -> None:
        job = Job(name="pytest", subject="pytest", plan=PLAN, work=self._work, graded_on_content=False)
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
        run.journal.append(
            ev.ChildExited(name=COMMAND, code=code, ended_by_run=bool(run.stopping), error=describe_exit(code))
        )
