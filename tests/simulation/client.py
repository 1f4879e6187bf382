"""A user's program as the gateway meets it: an environment, a client that retries, and an output."""

import asyncio
import json

from tests.simulation.books import ARRIVALS
from tests.simulation.provider import KEYS, MODELS
from tests.simulation.wires import APIS, Ask, heard


class GaveUp(Exception):
    pass


class Process:
    def __init__(self, case, books, chance, post, argv, env, stdin, unix):
        self.case, self.books, self.deeds, self.chance = case, books, books.current, chance
        self.argv, self.env, self.stdin, self.printed = argv, env, stdin, ""
        self._post, self._loop, self.unix = post, asyncio.get_running_loop(), unix
        chance = case.chance("client") if case.story else chance  # A story has one program, with one client.
        self._tries, self._timeout_s = chance.choice([1, 3, 3]), chance.choice([None, 30])
        self._cap, self._stream = chance.choice([None, None, 63, 8000]), chance.random() < 0.5
        self._look_at(f"{argv} {env}", "a child's arguments or environment")

    def _look_at(self, text, where):
        self.books.exposures += [f"{name} was in {where}" for name, key in KEYS.items() if key in text]

    def print(self, line):
        self.printed += f"{line}\n"

    async def work(self, seconds=None):
        """Time that is the program's own."""
        began = self._loop.time()
        try:
            await asyncio.sleep(seconds or self.chance.uniform(0, 0.03))
        finally:
            self.deeds.own_time_s += self._loop.time() - began

    async def _try(self, *post):
        ARRIVALS.set(arrivals := [])
        try:
            return await self._post(*post)
        except asyncio.CancelledError:
            self.deeds.was_kept_waiting |= not arrivals
            raise

    async def report(self, **fields):
        """Post to QUALIFY_TOOLS_URL, and return the answer."""
        headers = {"authorization": f"Bearer {self.env['QUALIFY_TOOLS_KEY']}"}
        try:
            status, _, data = await self._post(self.env["QUALIFY_TOOLS_URL"], headers, json.dumps(fields).encode())
        except ConnectionError:
            raise GaveUp from None
        if status != 200:
            raise GaveUp
        return json.loads(data)

    async def refund(self, call, **more):
        """Run the tool that a model asked for, and return its result."""
        answer = await self.report(start="refund_order", arguments=call.arguments | more)
        if "raises" in answer:
            raise GaveUp
        self.deeds.refunds += 1
        result = f"Refund made. {answer.get('adds', '')}".strip()
        await self.report(end=answer["run"], result=result)
        return result

    async def ask(self, system, user, tools=(), results=(), *, api=None, key=None, model=None, **fields):
        name = api or self.case.api
        api = APIS[name]
        ask = Ask(model or MODELS[name], system, user, tools, tuple(results), self._cap, self._stream)
        url, headers = self.env[api.url_variable] + api.path(ask), api.headers(key or self.env[api.key_variable])
        body = json.dumps(api.request(ask) | fields).encode()
        for attempt in range(1, self._tries + 1):
            try:
                async with asyncio.timeout(self._timeout_s):
                    status, received, data = await self._try(url, headers, body)
            except (TimeoutError, ConnectionError):
                status, received, data = 599, {}, b""
            self._look_at(f"{received} {data}", "a reply to a child")
            if status == 402:
                self.books.note_refusal(data)
            if said := status == 200 and heard(api, data, streamed=ask.stream):
                if said.ending == "stop":
                    return said
                if said.ending == "cut" and (ask.cap or self.case.cap + 1) <= self.case.cap:
                    self.deeds.did("set too low a cap", deserves=None)
                    break
            wait_s = float(received.get("retry-after", 0.5 * attempt))
            is_final = 300 <= status < 429 or received.get("x-should-retry") == "false" or wait_s > 60
            if is_final or attempt == self._tries:
                break
            await asyncio.sleep(wait_s)
        raise GaveUp
