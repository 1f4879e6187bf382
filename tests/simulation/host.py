"""The machine that qualify finds itself on."""

import asyncio
import gc
import itertools
import os
import tempfile
import warnings
from contextlib import ExitStack, chdir, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import anyio
import httpx
import openai

from qualify.base.clock import Clock
from qualify.base.output import Output
from qualify.gateway.prices import find_listing
from qualify.report.page import to_html
from qualify.report.render import markdown_parts, to_junit
from qualify.run.log import Log
from qualify.run.machine import Machine
from qualify.run.network import DirectNetwork
from qualify.run.reports import reopen
from qualify.workloads.handoff.job import load_handoff_world
from qualify.workloads.scenario.files import read_template
from tests.simulation import disk, programs, story_crew
from tests.simulation.client import Process
from tests.simulation.network import Loopback
from tests.simulation.provider import BASE_URLS, KEYS, Provider
from tests.simulation.stories import Tapes
from tests.support.clock import EPOCH

HOME = Path("home")
ELSEWHERE = HOME / "elsewhere"  # The disks of a cluster's workers.
_REQUEST = httpx.Request("POST", "http://gateway.invalid")


class Host:
    """For one sitting."""

    current = None

    def __init__(self, case, books, fleet):
        Host.current, self.case, self.books, self.fleet = self, case, books, fleet
        self.names = (f"{len(books.sittings)}-{number}" for number in itertools.count())  # For temporary files.
        loop, sitting, self._loopback = asyncio.get_running_loop(), len(books.sittings), Loopback()
        self._chance = case.chance(f"programs {sitting}")
        self.provider = Provider(case, books, case.chance(f"provider {sitting}"))
        epoch = EPOCH + (case.story.later_s * (sitting - 1) if isinstance(case.story, Tapes) else 0)
        self.machine = Machine(
            Clock(loop.time, lambda: epoch + loop.time()),
            case.chance(f"qualify {sitting}"),
            network=DirectNetwork,
            listen=self._loopback.listen,
            child=self._start,
            watcher=lambda *_, **__: SimpleNamespace(take=self._fingerprint, stale_builds=list),
        )

    def _fingerprint(self, timeout_s=0):
        return {"the program": str(sum(sitting.struck == "rebuild" for sitting in self.books.sittings))}

    def _start(self, argv, env, *, stdout, stderr, stdin, cwd):
        given = stdin.read().decode() if stdin else ""
        process = Process(
            self.case, self.books, self._chance, self._loopback.post, argv, env, given, self.machine.clock.unix
        )
        return _Child(process, stdout)


class _Child:
    pid = 1

    def __init__(self, process, stdout):
        self.code, self.exited, self._process, self._stdout = None, anyio.Event(), process, stdout
        self._task = asyncio.create_task(self._live())

    async def _live(self):
        try:
            self.code = await (story_crew if self._process.case.story else programs).main(self._process)
        finally:
            self.exited.set()

    async def end(self):
        if self._task.cancel():
            await asyncio.wait([self._task])
            self.code = -15
        else:
            self._task.result()
        if isinstance(self._stdout, Output):
            data = self._process.printed.encode()
            self._stdout.drain(filter(None, [data[:15], data[15:]]))  # Through the middle of the key.
        return []


class _Sdk:
    """What built-in residents use of the `openai` package, and the HTTP client under it."""

    def __init__(self, mounts):
        self._mounts = mounts

    async def aclose(self):
        pass

    async def post(self, url, *, content, cast_to, options):
        (network,) = self._mounts.values()
        try:
            status, headers, body = await network.post(url, options["headers"], content)
        except httpx.ReadError:
            raise openai.APIConnectionError(request=_REQUEST) from None
        response = httpx.Response(status, headers=headers, content=body, request=_REQUEST)
        if status == 402:
            Host.current.books.note_refusal(body)
        if status >= 300:
            raise openai.APIStatusError("refused", response=response, body=None)
        return response


async def _fleet(workers):
    return Host.current.fleet


def _if_thorough(real, otherwise=""):
    return lambda *arguments: real(*arguments) if Host.current.case.is_thorough else otherwise


@contextmanager
def simulated():
    """Until it ends, this process is the simulation's: its environment, its folder, its disk and its HTTP clients."""
    stand_ins = {
        "qualify.upstreams.http.http_client": lambda url: Host.current.provider,
        "qualify.run.network.http_client": _Sdk,
        "qualify.world.residents.model._sdk_client": lambda http: http,
        "qualify.campaign.placing._local": _fleet,
        "tempfile._get_candidate_names": lambda: Host.current.names,
        "tempfile.tempdir": str(ELSEWHERE),
        # The rest only saves time.
        "qualify.run.reports.to_html": _if_thorough(to_html),
        "qualify.report.render.markdown_parts": _if_thorough(markdown_parts),
        "qualify.report.render.to_junit": _if_thorough(to_junit),
        "qualify.campaign.planning.reopen": _if_thorough(reopen),
        "qualify.run.log.Log.event": _if_thorough(Log.event),
        "qualify.gateway.routes.find_listing": lru_cache(64)(find_listing),
        "qualify.workloads.handoff.planning.load_handoff_world": cache(load_handoff_world),
        "qualify.workloads.scenario.job.read_template": cache(read_template),
    }
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory(dir=in_memory))))
        stack.enter_context(patch.dict(os.environ, KEYS | BASE_URLS | {"PATH": "/bin"}, clear=True))
        stack.enter_context(disk.mounted())
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(name, stand_in))
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # Its process was killed first.
        gc.disable()  # It runs between seeds.
        stack.callback(gc.enable)
        stack.callback(gc.collect)
        yield
