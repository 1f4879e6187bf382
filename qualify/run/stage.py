"""A world with its residents, set up inside a run."""

import secrets
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import STDOUT
from typing import NamedTuple

import anyio

from qualify import jsonio
from qualify.errors import UsageError
from qualify.gateway.server import Caller
from qualify.jsonio import Json, as_list, as_object, as_text
from qualify.process import require_program
from qualify.residents import mind
from qualify.residents.driver import live
from qualify.residents.model import Model
from qualify.run.children import RunChild, gateway_variables, kept_output
from qualify.run.fingerprint import command_files
from qualify.run.lifecycle import Run
from qualify.run.options import Options, Setup, resolve, with_agents
from qualify.wire import APIS
from qualify.world import rules
from qualify.world.host import Host
from qualify.world.server import WorldServer
from qualify.world.spec import OBSERVER, PROBE, Resident, World
from qualify.world.state import Setting


@dataclass(frozen=True)
class Parts:
    """The pieces that a stage is put together from."""

    step: rules.Rules = field(default=rules.step)
    think: mind.Think = field(default=mind.think)


class Answer(NamedTuple):
    status: int
    text: str
    trace_id: str


def resolve_for_world(options: Options, spec: World, agents: Sequence[str] = ()) -> Setup:
    for resident in spec.residents.values():
        if resident.command:
            require_program(resident.command, spec.path.parent)
    from_file = [f"{name}={resident.model}" for name, resident in spec.residents.items() if resident.model]
    setup = with_agents(resolve(options, spec.route), [*from_file, *agents])
    if strangers := setup.agents.keys() - spec.residents.keys():
        raise UsageError(f"--agent {min(strangers)}: the world's residents are {', '.join(spec.residents)}")
    return setup


def world_files(spec: World) -> dict[str, Path]:
    files = {f"world file {spec.path.name}": spec.path}
    for name, resident in spec.residents.items():
        files |= command_files(f"{name}'s", resident.command, spec.path.parent) if resident.command else {}
    return files


class Stage:
    def __init__(self, run: Run, spec: World, parts: Parts | None = None) -> None:
        self.run, self.spec, self._parts = run, spec, parts or Parts()
        setting = Setting(spec, run.run_id, seed=secrets.token_hex(16), token=secrets.token_hex(12))
        self.host = Host(setting, run.journal, self._parts.step)
        self.keys = {name: self.host.issue_key(name) for name in (PROBE, OBSERVER, *spec.residents)}
        self.server = WorldServer(self.host)
        self.url = ""
        run.gateway.turn_of = self.host.turn_of
        run.drainables.append(self.host)

    async def open(self, listener: socket.socket | None = None) -> None:
        self.url = await self.run.serve(self.server, listener)

    async def start_residents(self) -> bool:
        """Returns when all have joined, or one has exited first."""
        for name, resident in self.spec.residents.items():
            if resident.command:
                self._start_command(name, resident, await gateway_variables(self.run, name))
            else:
                self._start_built_in(name, await self.run.gateway_url())
        await self.host.until(lambda: self.host.state.exited or len(self.host.state.joined) == len(self.spec.residents))
        return not self.host.state.exited

    def _start_command(self, name: str, resident: Resident, variables: dict[str, str]) -> None:
        assert resident.command
        variables |= {"QUALIFY_WORLD_URL": self.url, "QUALIFY_WORLD_KEY": self.keys[name], "QUALIFY_RESIDENT": name}
        variables["QUALIFY_API"] = self.run.setup.route.api
        output, folder = kept_output(self.run, f"{name}.log"), self.spec.path.parent
        child = RunChild(self.run, name, resident.command, variables, stdout=output, stderr=STDOUT, cwd=folder)

        async def watch() -> None:
            exited = await child.wait()
            if exited.ended_by_run:
                return
            joined = name in self.host.state.joined
            self.host.resident_exited(name, exited.error + ("" if joined else " before it joined"))

        async def expect_join() -> None:
            with anyio.move_on_after(resident.join_timeout) as waiting:
                await self.host.until(lambda: name in self.host.state.joined or name in self.host.state.exited)
            if waiting.cancelled_caught:
                self.host.resident_exited(name, f"never joined within {resident.join_timeout:g} s")
                await child.end()

        self.run.spawn(watch)
        self.run.spawn(expect_join)

    def _start_built_in(self, name: str, gateway_url: str) -> None:
        route = self.run.setup.route_of(name)
        key = self.run.gateway.issue_key(Caller(name, route))
        model = Model(self.run.services.network.http, gateway_url, key, APIS[route.api], self.run.time_left_s)
        sampling = self.spec.sampling.model_dump(exclude_none=True)
        born = partial(mind.Mind, api=route.api, model=route.model, sampling=sampling)
        self.run.spawn(partial(live, partial(self.post, name), model, born, self._parts.think))

    async def _send(self, actor: str, path: str, body: Json) -> tuple[int, Json, str]:
        headers = {"authorization": f"Bearer {self.keys[actor]}", "content-type": "application/json"}
        received = await self.run.services.network.post(self.url + path, headers, jsonio.dumps(body))
        trace_id = dict(received.headers).get(b"x-request-id", b"").decode()
        return received.status, jsonio.load_object(received.body or b"{}"), trace_id

    async def post(self, actor: str, path: str, body: Json) -> tuple[int, Json]:
        return (await self._send(actor, path, body))[:2]

    async def ask(self, question: str, model: str = "") -> Answer:
        """Through the Model API, as any client would."""
        request = {"model": model or self.spec.name, "messages": [{"role": "user", "content": question}]}
        status, body, trace_id = await self._send(PROBE, "/v1/chat/completions", request)
        choice = as_object(next(iter(as_list(body.get("choices"))), None))
        return Answer(status, as_text(as_object(choice.get("message")).get("content")), trace_id)
