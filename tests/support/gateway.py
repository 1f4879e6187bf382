"""A real run whose work is a test's own client code."""

import asyncio
from dataclasses import dataclass

import httpx2
import openai

from qualify.evidence import events as ev
from qualify.jobs.meter import PLAN
from qualify.run.children import gateway_variables
from qualify.run.conduct import conduct
from qualify.run.lifecycle import Job, Run
from qualify.run.options import Options, resolve
from qualify.wire import APIS
from tests.support.running import evidence

MODEL = "gpt-6-luna"


def question(api="chat", stream=False, **fields):
    body = APIS[api].request(MODEL, "", [{"role": "user", "content": "Hello?"}], [])
    return body | ({"stream": True} if stream else {}) | fields


@dataclass
class Client:
    run: Run
    http: httpx2.AsyncClient
    sdk: openai.AsyncOpenAI

    async def post(self, api="chat", stream=False, **fields):
        return await self.http.post(APIS[api].path, json=question(api, stream, **fields))


def through_gateway(server, scene, **options):
    """Returns the report, and what `scene(client)` returned."""
    results = []

    async def work(run):
        variables = await gateway_variables(run, "command")
        url, key = variables["OPENAI_BASE_URL"], variables["OPENAI_API_KEY"]
        http = httpx2.AsyncClient(base_url=url, headers={"authorization": f"Bearer {key}"}, timeout=60, verify=False)
        async with http:
            sdk = openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=http)
            results.append(await scene(Client(run, http, sdk)))

    route = {"rehearse": True} if server is None else {"base_url": server.url}
    job = Job(name="meter", subject="test", plan=PLAN[1:], work=work)
    report = asyncio.run(conduct(resolve(Options(**{"price": "1,1"} | route | options)), job))
    assert not (crash := evidence(report).first(ev.Crashed)), crash.traceback
    return report, next(iter(results), None)
