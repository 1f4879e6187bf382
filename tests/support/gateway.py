"""A real run whose work is a test's own client code."""

from dataclasses import dataclass, replace

import httpx
import openai

from qualify.checks import ids_of
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.evidence.aimed_fault import AimedFault
from qualify.faults.injecting import with_faults
from qualify.run.case import Case
from qualify.run.children import gateway_variables
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.tapes.volatile import VolatileMask
from qualify.targets.checks import a_call_completed, no_call_was_refused
from qualify.wire import CLIENTS, DIALECTS
from qualify.workloads.meter.rubric import MeterRubric
from tests.support.clock import WarpLoop, on_loop
from tests.support.running import evidence

MODEL = "gpt-6-luna"


def question(api="chat", stream=False, **fields):
    body = CLIENTS[api].request(MODEL, "", [{"role": "user", "content": "Hello?"}], [], {})
    return body | ({"stream": True} if stream else {}) | fields


@dataclass
class Client:
    run: Run
    http: httpx.AsyncClient
    sdk: openai.AsyncOpenAI
    variables: dict

    async def post(self, api="chat", stream=False, **fields):
        return await self.http.post(DIALECTS[api].path, json=question(api, stream, **fields))


def through_gateway(server, scene, *, graded_on_content=True, loop=None, faults=None, **options):
    """Returns the report, and what `scene(client)` returned."""
    results = []

    async def work(run):
        variables = await gateway_variables(run, "command")
        url, key = variables["OPENAI_BASE_URL"], variables["OPENAI_API_KEY"]
        headers = {"authorization": f"Bearer {key}"}
        http = httpx.AsyncClient(base_url=url, headers=headers, timeout=600, verify=False, trust_env=False)
        async with http:
            sdk = openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0, http_client=http)
            results.append(await scene(Client(run, http, sdk, variables)))

    route = {"rehearse": True} if server is None else {"base_url": server.url}
    job = Job(
        rubric=MeterRubric(),
        subject="test",
        check_ids=ids_of(no_call_was_refused, a_call_completed, *STATIC),
        work=work,
        graded_on_content=graded_on_content,
    )
    if faults:
        aimed = tuple(AimedFault(kind, call) for call, kind in faults.items())
        job = with_faults(replace(job, case=Case(faults=aimed)), VolatileMask())
    setup = resolve(Options(**{"price": "1,1"} | route | options))
    report = on_loop(loop or WarpLoop(), setup, job)
    assert not (crash := evidence(report).first(ev.Crashed)), crash.traceback
    return report, next(iter(results), None)
