"""A world with its residents, set up inside a run."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from subprocess import STDOUT
from typing import TYPE_CHECKING, NamedTuple

import anyio

from qualify.base import jsonio
from qualify.base.clock import random_hex
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.process import require_program
from qualify.gateway.callers import Caller
from qualify.run.children import RunChild, gateway_variables, private_output
from qualify.run.fingerprint import command_files
from qualify.run.lifecycle import Run
from qualify.run.network import WholeResponse
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve, with_agents
from qualify.wire import CLIENTS, HOME_API, HOME_WIRE
from qualify.world import rules
from qualify.world.host import Host
from qualify.world.residents import mind
from qualify.world.residents.driver import CallsModel, run_resident
from qualify.world.server import WorldServer
from qualify.world.spec import OBSERVER, PROBE, Resident, World
from qualify.world.state import Episode

if TYPE_CHECKING:
    from qualify.world.residents.model import ModelClient


@dataclass(frozen=True)
class WorldParts:
    """A world's rules and its built-in residents' mind. A provocation swaps one for a broken one."""

    step: rules.Rules = field(default=rules.step)
    think: mind.Think = field(default=mind.think)


class Answer(NamedTuple):
    """What a world's Model API answered to a question."""

    status: int
    text: str
    trace_id: str


def resolve_for_world(options: Options, spec: World, agents: Sequence[str] = ()) -> Setup:
    """Return a world's setup, with a route for each resident that has a model of its own."""
    for resident in spec.residents.values():
        if resident.command:
            require_program(resident.command, spec.path.parent)
    from_file = [f"{name}={resident.model}" for name, resident in spec.residents.items() if resident.model]
    has_built_in = not all(resident.command for resident in spec.residents.values())
    setup = with_agents(resolve(options, spec.route, needs_home=has_built_in), [*from_file, *agents])
    if strangers := setup.agents.keys() - spec.residents.keys():
        raise UsageError(f"--agent {min(strangers)}: the world's residents are {', '.join(spec.residents)}")
    apis = {route.wire.api_for(route.model, route.base_url) for route in setup.agents.values()}
    others = apis - {setup.route.api, HOME_API}
    if others and options.api is None and spec.route.api is None:  # Residents share one API.
        return resolve_for_world(replace(options, api=min(others)), spec, agents)
    return setup


def world_files(spec: World) -> dict[str, Path]:
    """Return the files that a run of the world depends on: its own, and those in its residents' commands."""
    files = {f"world file {spec.path.name}": spec.path}
    for name, resident in spec.residents.items():
        if resident.command:
            files |= command_files(f"{name}'s", resident.command, spec.path.parent)
    return files


def load_sdk() -> "type[ModelClient]":
    """Import the built-in residents' client, and with it `openai`.

    That takes a second, which is best spent before a run's clock starts.
    """
    from qualify.world.residents.model import ModelClient

    return ModelClient


async def built_in_model(run: Run, name: str, setup: Setup | None = None) -> CallsModel:
    """Return a function that calls the model through the gateway, with a key of that name's own."""
    setup = setup or run.setup
    route = setup.route_of(name)
    client = CLIENTS[route.api]
    key = run.gateway.issue_key(Caller(name, replace(route, built_in=True), setup.routes))
    url = await run.gateway_origin(in_process=True) + route.wire.prefix + client.path(route.model)
    return load_sdk()(run.services.network.http, url, key, client, run.time_left_s, run.clock, run.chance).call


class HostedWorld:
    """A world inside a run: it serves the world, starts its residents, and can ask it questions."""

    def __init__(self, run: Run, spec: World, parts: WorldParts | None = None) -> None:
        self.run = run
        self.spec = spec
        self._parts = parts or WorldParts()
        setting = Episode(spec, run.run_id, seed=random_hex(run.chance, 16), token=random_hex(run.chance, 12))
        self.host = Host(setting, run.journal, self._parts.step)
        self.keys = {name: self.host.issue_key(name, run.chance) for name in (PROBE, OBSERVER, *spec.residents)}
        self.server = WorldServer(self.host, run.clock)
        self.url = ""
        run.gateway.turn_of = self.host.turn_of
        run.drainables.append(self.host)

    async def open(self, listener: socket.socket | None = None) -> None:
        """Start to serve the world. It takes a socket only if another process must reach it."""
        alone = listener is None and not any(resident.command for resident in self.spec.residents.values())
        self.url = await self.run.serve(self.server, listener, in_process=alone)

    async def start_residents(self) -> bool:
        """Start every resident, and wait until all have joined. Return False as soon as one exits."""
        for name, resident in self.spec.residents.items():
            if resident.command:
                self._start_command(name, resident, await gateway_variables(self.run, name))
            else:
                await self._start_built_in(name)
        await self.host.until(lambda: self.host.state.exited or len(self.host.state.joined) == len(self.spec.residents))
        return not self.host.state.exited

    def _start_command(self, name: str, resident: Resident, variables: dict[str, str]) -> None:
        """Start a resident that is a program. Tell the world if it exits, or does not join in time."""
        assert resident.command
        variables |= {"QUALIFY_WORLD_URL": self.url, "QUALIFY_WORLD_KEY": self.keys[name], "QUALIFY_RESIDENT": name}
        variables["QUALIFY_API"] = self.run.setup.route.api
        output = private_output(self.run, f"{name}.log")
        folder = self.spec.path.parent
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

    async def _start_built_in(self, name: str) -> None:
        route = self.run.setup.route_of(name)
        model = await built_in_model(self.run, name)
        sampling = self.spec.sampling.model_dump(exclude_none=True)
        new_mind = partial(mind.Mind, api=route.api, model=route.model, sampling=sampling)
        self.run.spawn(partial(run_resident, partial(self.post, name), model, new_mind, self._parts.think))

    async def _send(self, actor: str, path: str, body: Json) -> WholeResponse:
        headers = HOME_WIRE.authorization(self.keys[actor], {}) | {"content-type": "application/json"}
        return await self.run.services.network.post(self.url + path, headers, jsonio.dumps(body))

    async def post(self, actor: str, path: str, body: Json) -> tuple[int, Json]:
        """Send a request to the world with the actor's key. Return the status and the body."""
        received = await self._send(actor, path, body)
        return received.status, jsonio.load_object(received.body or b"{}")

    async def ask(self, question: str, model: str = "") -> Answer:
        """Ask the world a question through its Model API, as any client would."""
        client = CLIENTS[HOME_API]
        request = client.request(model or self.spec.name, "", [client.user_message(question)], [], {})
        received = await self._send(PROBE, HOME_WIRE.prefix + client.dialect.path, request)
        trace_id = dict(received.headers).get(HOME_WIRE.request_id_header.encode(), b"").decode()
        return Answer(received.status, client.dialect.read(received.body).text, trace_id)
