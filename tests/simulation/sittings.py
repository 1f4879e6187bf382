"""Playing one case: qualify's process lives, meets its mishap, and is resumed if it ran a campaign."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.campaign.options import CampaignOptions
from qualify.faults.options import SweepOptions
from qualify.inspection.stored import regrade
from qualify.launch import launch
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.run.supervisor import Supervisor
from qualify.tapes.options import TapeOptions
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.meter.job import plan_meter
from qualify.workloads.scenario.job import plan_scenario
from tests.simulation.books import LINE, TRIAL, Books, Deeds, Sitting
from tests.simulation.disk import Disk, burying, kill
from tests.simulation.fleet import Fleet
from tests.simulation.host import ELSEWHERE, HOME, Host
from tests.simulation.loop import NODE, Loop, Node
from tests.simulation.oracle import Seen
from tests.simulation.provider import KEYS, MODELS
from tests.simulation.stories import Sweep

_BETWEEN_SITTINGS_S = 60
_RUN = HOME / "run"
_COMMAND = ["/bin/sh", "agents", KEYS["OPENAI_API_KEY"]]  # It must exist, and is never run.
_PLANS = {
    "handoff": partial(plan_handoff, what=Handoff()),
    "crew": partial(plan_handoff, what=Handoff(command=_COMMAND)),
    "meter": partial(plan_meter, command=_COMMAND),
    "scenario": partial(plan_scenario, path=Path(__file__).with_name("scenario.toml")),
}


def play(case):
    """After each sitting, yields the books and what a user can see."""
    shutil.rmtree(HOME, ignore_errors=True)
    (ELSEWHERE if case.is_remote else HOME).mkdir(parents=True)
    books, synced_bytes = Books(), {}
    for mishap in case.sittings:
        report = _Life(case, books, mishap, synced_bytes).live()
        directory = _directory(case, len(books.sittings) - 1)
        reports = [report.model_dump()] if report else []
        if not report or case.is_thorough or books.sittings[-1].lost_writes:
            with suppress(UsageError):  # There is no run there.
                reports.append(Node(Disk(synced_bytes=synced_bytes)).context().run(regrade, directory).model_dump())
        files = {
            os.path.join(folder, name): Path(folder, name).read_bytes()
            for folder, _, names in os.walk(HOME)
            for name in names
        }
        stored = files.get(f"{directory}/report.json")
        yield books, Seen(reports, stored and json.loads(stored), files)


def _directory(case, sitting):
    """A campaign is resumed in its own directory. A recording and a lone replay each get a new one."""
    return HOME / f"run-{sitting}" if case.step(sitting) in ("record", "record_other", "replay") else _RUN


def _options(case, sitting=0):
    price = case.price and ",".join(str(rate / 1000) for rate in case.price)
    return Options(
        directory=_directory(case, sitting),
        ledger=HOME / "ledger.db",
        api=case.api,
        model=MODELS[case.api],
        price=price,
        model_price=[f"{model}={price}" for model in dict.fromkeys(MODELS.values()) if price],
        model_alias=[f"{MODELS['azure']}={MODELS['azure']}"],
        budget_usd=case.budget_nanousd / 1e9,
        max_attempts=case.max_attempts,
        deadline=case.deadline_s,
        max_output_tokens=case.cap,
    )


def _request(case, plan, sitting):
    """What the user asks for in that sitting."""
    request, step = RunRequest(plan, _options(case, sitting)), case.step(sitting)
    placing = {"concurrency": case.concurrency, "workers": case.workers or None, "resume": sitting > 0}
    if case.is_campaign:
        campaign = CampaignOptions(trials=len(case.conducts), min_pass_rate=case.min_pass_rate, **placing)
        return replace(request, campaign=campaign)
    if not case.story:
        return request
    if step == "sweep":
        sweep = SweepOptions(sweep=True, kinds=case.story.kinds)
        return replace(request, campaign=CampaignOptions(**placing), sweep=sweep)
    tape = HOME / ("other.tape" if step.endswith("other") else "crew.tape")
    if step.startswith("record"):
        return replace(request, tapes=TapeOptions(record=tape))
    trials = CampaignOptions(trials=2, concurrency=1, resume=step.startswith("resume"))
    return replace(request, tapes=TapeOptions(replay=tape), campaign=CampaignOptions() if step == "replay" else trials)


class _Life:
    """One sitting: of the campaign's own process, and of its workers."""

    def __init__(self, case, books, mishap, synced_bytes):
        self._case, self._books, self._mishap = case, books, mishap
        self._sitting = Sitting(began_s=books.sittings[-1].ended_s + _BETWEEN_SITTINGS_S if books.sittings else 0.0)
        books.sittings.append(self._sitting)
        self._loop = Loop(case.chance(f"disk {len(books.sittings)}"), self._sitting.began_s)
        self._supervisor, self._node = Supervisor(show_output=False), Node(Disk(mishap, self._strike, synced_bytes))
        self._fleet = Fleet(case, books, self._node)
        self._over = self._loop.create_future()

    def live(self):
        """Returns the report, unless it was killed or would not run."""
        try:
            report = self._loop.run_until_complete(self._watch())
            self._loop.check()
            return report
        finally:
            with burying([self._node, *self._fleet.nodes], HOME):
                self._loop.close()
            if self._sitting.struck == "power_cut":
                self._node.disk.lose_power()

    async def _watch(self):
        mishap, sitting = self._mishap, self._sitting
        if mishap and mishap.at_s is not None:
            self._loop.call_later(mishap.at_s, self._strike)
        main = self._node.start(self._main())
        await asyncio.wait([main, self._over], return_when=asyncio.FIRST_COMPLETED)
        self._over.cancel()
        sitting.ended_s, sitting.lost_writes = self._loop.time(), self._node.disk.lost_writes
        await self._fleet.wind_down(_BETWEEN_SITTINGS_S)
        return None if self._node.is_dead else main.result()

    async def _main(self):
        case = self._case
        plan = partial(self._plan, Host(case, self._books, self._fleet))
        try:
            return await launch(_request(case, plan, len(self._books.sittings) - 1), self._supervisor)
        except UsageError as error:
            self._sitting.refusal = str(error)

    def _plan(self, host, options):
        setup, job = _PLANS[self._case.workload](options)
        work, again = partial(self._work, job.work), partial(self._plan, host)
        job = replace(job, work=work, replan=again, in_history=self._case.is_thorough)
        return replace(setup, machine=host.machine), job

    async def _work(self, work, run):
        books, story = self._books, self._case.story
        number = int(run.directory.path.name) if self._case.is_campaign else 1
        is_leaky = isinstance(story, Sweep) and story.leaks_in == len(books.deeds)
        conduct = "passes_card" if is_leaky else self._case.conducts[number - 1]
        TRIAL.set(len(books.deeds))
        deeds = Deeds(number, len(books.sittings) - 1, conduct, LINE.get())
        books.deeds.append(deeds)

        def note_the_end(event):
            if event.kind == "sealed":
                deeds.sealed_at_s = self._loop.time()

        run.journal.listeners.append(note_the_end)
        try:
            await work(run)
        finally:
            if not NODE.get().is_dead:
                deeds.lasted_s = run.elapsed_s()

    def _strike(self):
        kind, sitting = self._mishap.kind, self._sitting
        if self._over.done():
            return
        sitting.struck, sitting.struck_at_s = kind, self._loop.time()
        if kind == "signal":
            number = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)[self._case.seed % 3]
            self._node.context().run(self._supervisor.interrupt, number)  # The write may have been a worker's.
        elif kind in ("kill", "power_cut"):
            kill(self._node)
            self._fleet.hang_up()
            self._over.set_result(None)
