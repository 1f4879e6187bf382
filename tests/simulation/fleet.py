"""A campaign's workers, as a `Pool`: processes that share its disk, or a cluster's at the end of a bad line."""

import asyncio
import itertools
import pickle
from collections import defaultdict
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from contextvars import Context
from dataclasses import replace

from qualify.campaign.workers.task import work
from tests.simulation.books import LINE, Line, Worker
from tests.simulation.cases import AT_A_RENEWAL, AT_A_TASK, AT_A_WRITE, BAD_NEWS, BRIEF_S, Mishap
from tests.simulation.disk import Disk, kill
from tests.simulation.loop import Node

_PATIENCE_S = 15  # Of a cluster's worker, for an answer.
_ONLY_DELAYS = ("freezes", "late_renewal", "late_answer")
_COST_NOTHING = ("runs_twice", "starts_late", "joins_late")


class Fleet:
    expected, task = {}, staticmethod(work)

    def __init__(self, case, books, campaign):
        self.case, self.books, self.campaign, self.is_remote = case, books, campaign, case.is_remote
        self.chance, self.lines = case.chance(f"fleet {len(books.sittings)}"), itertools.count()
        self.nodes, self.tasks, self.present, self.answer = [], [], {}, None
        self.results, self._answering = [], []

    def listen(self, answer):
        self.answer = answer
        for number in range(self.case.workers):
            _Worker(self, number)

    def workers(self):
        return dict(self.present)

    async def dismiss(self, name):
        """The campaign then reads what a worker on its own machine has left."""
        if not self.is_remote and name in self.present:
            kill((worker := self.present.pop(name)).node)
            for request in self.books.requests:
                if request.noticed_at_s is not None and request.line and request.line.worker is worker.truth:
                    request.told_at_s = request.told_at_s or asyncio.get_running_loop().time()

    async def aclose(self):
        self.hang_up()
        for result in self.results:
            result.cancel()
        await asyncio.gather(*self._answering, asyncio.sleep(0.001))

    def hang_up(self):
        """The campaign has gone, and its own machine's workers go with it."""
        self.answer = None
        for node in [] if self.is_remote else self.nodes:
            kill(node)

    async def wind_down(self, within_s):
        """A cluster's workers go on, and may spend, until they find that nobody answers."""
        while left := [task for task in self.tasks if not (task.done() or task.node.is_dead)]:
            assert within_s > 0, "a worker goes on long after its campaign has ended"
            await asyncio.wait(left, timeout=5)
            within_s -= 5
        for node in self.nodes:
            kill(node)

    def later(self, seconds, action, *arguments):
        """On the way between two processes, so whatever becomes of the sender."""
        delay_s = seconds + self.chance.uniform(0, 0.03 if self.is_remote else 0.001)
        asyncio.get_running_loop().call_later(delay_s, action, *arguments, context=Context())

    def deliver(self, hear):
        if self.answer:
            self._answering.append(self.campaign.start(hear(self.answer)))


class _Worker:
    """It is its own `Executor`."""

    def __init__(self, fleet, number):
        self._fleet, self._loop, sitting = fleet, asyncio.get_running_loop(), len(fleet.books.sittings) - 1
        self._troubles = [each for each in fleet.case.troubles if (each.sitting, each.worker) == (sitting, number)]
        self.truth, self._counts = Worker(f"w{number}", sitting), defaultdict(itertools.count)
        self._task = None  # The last that it was given, with the future of its result.
        fleet.books.workers.append(self.truth)
        self._boot()
        if late := next((each for each in self._troubles if each.kind == "joins_late" and number), None):
            fleet.later(self._suffer(late).lasts_s, self._join)
        else:
            self._join()

    def _boot(self):
        self.node = Node(Disk() if self._fleet.is_remote else self._fleet.campaign.disk, self._before_write)
        self._fleet.nodes.append(self.node)

    def _join(self):
        self._fleet.present[self.truth.name] = self

    def _due(self, kinds, is_bad_news=False):
        """The troubles, of these kinds, that are due at this step."""
        steps = next(self._counts[kinds]), BAD_NEWS if is_bad_news else None
        return {each.kind: self._suffer(each) for each in self._troubles if each.at in steps and each.kind in kinds}

    def _suffer(self, trouble):
        is_brief = trouble.kind in _ONLY_DELAYS and trouble.lasts_s <= BRIEF_S
        self.truth.troubles.append(trouble.kind + " briefly" * is_brief)
        self.truth.is_stricken |= not (is_brief or trouble.kind in _COST_NOTHING)
        return trouble

    def _before_write(self):
        due, now_s = self._due(AT_A_WRITE), self._loop.time()
        if "fills_its_disk" in due:
            self.node.disk.mishap, self.truth.lost_writes = Mishap("full_disk", self.node.disk.writes), True
        if "freezes" in due:
            self.node.freeze(due["freezes"].lasts_s)
            self.truth.frozen_s.append((now_s, now_s + due["freezes"].lasts_s))
        if "restarts" in due:
            kill(self.node)
            self._fleet.later(due["restarts"].lasts_s, self._restart)
        elif "dies" in due:
            self._die()

    def _restart(self):
        """Dask gives it the task that it was in the middle of."""
        self._boot()
        self._begin(*self._task)

    def _die(self):
        """Of a machine that vanishes, nobody may get word."""
        kill(self.node)
        if not self._fleet.is_remote:
            self._fleet.later(0, _settle, self._task[-1], BrokenExecutor())
        elif self._fleet.chance.random() < 0.5:
            self._fleet.later(0.5, self._fleet.present.pop, self.truth.name, None)

    def submit(self, function, order):
        if self.node.is_dead and not self._fleet.is_remote:
            raise BrokenExecutor
        due, order = self._due(AT_A_TASK), replace(order, renew_every_s=self._fleet.case.renew_every_s)
        self._task = function, order, Future()
        self._fleet.results.append(self._task[-1])
        self._fleet.later(due["starts_late"].lasts_s if "starts_late" in due else 0, self._begin, *self._task)
        if "runs_twice" in due:
            self._fleet.later(due["runs_twice"].lasts_s * (order.lease % 2), self._begin, *self._task)
        return self._task[-1]

    def _begin(self, function, order, result):
        async def run():
            LINE.set(Line(next(self._fleet.lines), self.truth))
            self._fleet.later(0, _settle, result, await function(order, self._renew))

        if not self.node.is_dead:
            self._fleet.tasks.append(self.node.start(run()))

    async def _renew(self, renewal):
        fleet, loop, line, sent = self._fleet, self._loop, LINE.get(), pickle.dumps(renewal)
        breaches = [each for each in fleet.books.requests if each.line is line and each.noticed_at_s is not None]
        due = self._due(AT_A_RENEWAL, is_bad_news=bool(breaches) and not any(each.told_at_s for each in breaches))
        ended, answered = {outcome.ended.number for outcome, _ in renewal.ended if outcome.ended}, loop.create_future()

        async def hear(answer):
            asked_s, terms = loop.time(), await answer(pickle.loads(sent))
            for request in breaches:
                request.told_at_s = request.told_at_s or loop.time()
            for deeds in fleet.books.deeds if terms else []:
                deeds.is_handed_over |= deeds.line is line and deeds.number in ended
            if "lost_answer" not in due:
                fleet.later(delay_s("late_answer"), _settle, answered, (asked_s, terms))

        def delay_s(kind):
            return due[kind].lasts_s if kind in due else 0

        if "lost_renewal" not in due:
            fleet.later(delay_s("late_renewal"), fleet.deliver, hear)
        if "dies_renewing" in due:
            self._die()
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_S if fleet.is_remote else None):
                asked_s, terms = await answered
            line.answers.append((asked_s, loop.time()))
            return terms
        return None


def _settle(future, result):
    if not future.done():
        future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)
