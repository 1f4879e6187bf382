"""A gateway that lasts as long as a test session, in a thread of its own."""

import asyncio
import threading
from concurrent.futures import Future

from qualify.jobs.meter import PLAN
from qualify.process import environment
from qualify.report.model import Report
from qualify.run.children import gateway_variables
from qualify.run.conduct import conduct
from qualify.run.lifecycle import Job, Run
from qualify.run.options import Options, resolve


class Session:
    def __init__(self, options: Options) -> None:
        self._setup = resolve(options)
        self._started: Future[dict[str, str]] = Future()
        self._finished: Future[None] = Future()
        self._report: Future[Report] = Future()

    def start(self) -> dict[str, str]:
        """Returns the environment in which every client chains through this gateway."""
        threading.Thread(target=self._run, daemon=True).start()
        return environment(self._setup.secrets, self._setup.key_env, self._started.result())

    def finish(self) -> Report:
        if not self._finished.done():
            self._finished.set_result(None)
        return self._report.result()

    def _run(self) -> None:
        job = Job(name="pytest", subject="pytest", plan=PLAN[1:], work=self._work, graded_on_content=False)
        try:
            self._report.set_result(asyncio.run(conduct(self._setup, job)))
            if not self._started.done():
                raise RuntimeError(self._report.result().cause)
        except Exception as error:
            (self._report if self._started.done() else self._started).set_exception(error)

    async def _work(self, run: Run) -> None:
        self._started.set_result(await gateway_variables(run, "pytest"))
        await asyncio.shield(asyncio.wrap_future(self._finished))
