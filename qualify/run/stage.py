"""A world with its residents, set up inside a run."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from starlette.types import ASGIApp

from qualify import jsonio
from qualify.gateway.server import Caller
from qualify.jsonio import Json, as_list, as_object, as_text
from qualify.residents import mind
from qualify.residents.driver import live
from qualify.residents.model import Model
from qualify.run.lifecycle import Run
from qualify.wire import APIS
from qualify.world import rules
from qualify.world.host import Host
from qualify.world.server import WorldServer
from qualify.world.spec import OBSERVER, PROBE, World
from qualify.world.state import Setting


@dataclass(frozen=True)
class Parts:
    """The pieces that a stage is put together from."""

    step: rules.Rules = field(default=rules.step)
    think: mind.Think = field(default=mind.think)
    server: Callable[[Host], ASGIApp] = WorldServer


class Answer(NamedTuple):
    status: int
    text: str
    trace_id: str


class Stage:
    def __init__(self, run: Run, spec: World, parts: Parts | None = None) -> None:
        self.run, self.spec, self._parts = run, spec, parts or Parts()
        setting = Setting(spec, run.run_id, seed=secrets.token_hex(16), token=secrets.token_hex(12))
        self.host = Host(setting, run.journal, self._parts.step)
        self.keys = {name: self.host.issue_key(name) for name in (PROBE, OBSERVER, *spec.residents)}
        self.url = ""
        run.gateway.turn_of = self.host.turn_of
        run.drainables.append(self.host)

    async def open(self) -> None:
        self.url = await self.run.serve(self._parts.server(self.host))

    async def start_residents(self) -> bool:
        """Returns when all have joined, or one has exited first."""
        gateway_url = await self.run.gateway_url()
        for name in self.spec.residents:
            self._start_built_in(name, gateway_url, self.run.gateway.issue_key(Caller(name, self.run.setup.route)))
        await self.host.until(lambda: self.host.state.exited or len(self.host.state.joined) == len(self.spec.residents))
        return not self.host.state.exited

    def _start_built_in(self, name: str, gateway_url: str, key: str) -> None:
        route = self.run.setup.route
        model = Model(self.run.services.http, gateway_url, key, APIS[route.api], self.run.time_left_s)
        sampling = self.spec.sampling.model_dump(exclude_none=True)
        born = partial(mind.Mind, api=route.api, model=route.model, sampling=sampling)
        self.run.spawn(partial(live, partial(self.post, name), model, born, self._parts.think))

    async def _send(self, actor: str, path: str, body: Json) -> tuple[int, Json, str]:
        headers = {"authorization": f"Bearer {self.keys[actor]}", "content-type": "application/json"}
        response = await self.run.services.http.post(self.url + path, content=jsonio.dumps(body), headers=headers)
        return (
            response.status_code,
            jsonio.load_object(response.content or b"{}"),
            response.headers.get("x-request-id", ""),
        )

    async def post(self, actor: str, path: str, body: Json) -> tuple[int, Json]:
        return (await self._send(actor, path, body))[:2]

    async def ask(self, question: str, model: str = "") -> Answer:
        """Through the Model API, as any client would."""
        request = {"model": model or self.spec.name, "messages": [{"role": "user", "content": question}]}
        status, body, trace_id = await self._send(PROBE, "/v1/chat/completions", request)
        choice = as_object(next(iter(as_list(body.get("choices"))), None))
        return Answer(status, as_text(as_object(choice.get("message")).get("content")), trace_id)
