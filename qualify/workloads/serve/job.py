"""A world that keeps running, behind the same gateway, limits and evidence, until it is stopped."""

import os
import socket
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import anyio
from starlette.requests import Request
from starlette.responses import Response

from qualify.base.clock import random_hex
from qualify.base.errors import HttpError, UsageError
from qualify.base.files import write_json
from qualify.base.http import is_loopback_host
from qualify.base.web import json_response, read_json
from qualify.checks import ids_of
from qualify.ledger.store import ledger_path
from qualify.report.model import Report
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.supervisor import Supervisor
from qualify.traces.liveness.monitoring import (
    MONITOR_VARIABLE,
    SHORTEST_KEY,
    given_monitor_key,
    listen_on,
    monitoring_routes,
)
from qualify.workloads.benchmark.importing import file_results
from qualify.workloads.benchmark.results import result
from qualify.workloads.hosted.hosting import resolve_for_world, world_files
from qualify.workloads.serve.monitor import WorldMonitor
from qualify.workloads.serve.rubric import SERVE_CHECKS, ServeRubric
from qualify.world.spec import OPERATOR, PROBE, World, find_world, load_world

KEY_VARIABLES = {PROBE: "QUALIFY_CLIENT_KEY", OPERATOR: "QUALIFY_OPERATOR_KEY"}


async def run_serve(
    options: Options,
    world: str | Path,
    supervisor: Supervisor | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    agents: Sequence[str] = (),
) -> Report:
    """Serve a world until it is stopped, and return the report."""
    spec = load_world(find_world(world))
    setup = resolve_for_world(options, spec, agents)
    keys = _client_and_operator_keys(setup.machine.chance)
    if (monitor_key := given_monitor_key()) in keys.values():
        raise UsageError(f"{MONITOR_VARIABLE} must differ from {' and '.join(KEY_VARIABLES.values())}")
    secrets = (*setup.secrets, *keys.values(), *filter(None, [monitor_key]))
    setup = replace(setup, secrets=secrets)  # So that no resident is given them.
    listener = listen_on(host, port)
    job = Job(
        rubric=ServeRubric(),
        subject=spec.name,
        check_ids=[*ids_of(*SERVE_CHECKS), *spec.assertion_checks],
        work=partial(_serve, spec=spec, keys=keys, monitor_key=monitor_key, listener=listener),
        graded_on_content=bool(spec.assertion),
        inputs=world_files(spec),
    )
    with closing(listener):
        return await execute_run(setup, job, supervisor)


def _client_and_operator_keys(chance: Random) -> dict[str, str]:
    """Return the key of each role: the one in its environment variable, or else a fresh one."""
    keys = {
        role: os.environ.get(variable, "").strip() or f"qw-{random_hex(chance, 24)}"
        for role, variable in KEY_VARIABLES.items()
    }
    if len(set(keys.values())) < len(keys) or any(len(key) < SHORTEST_KEY for key in keys.values()):
        raise UsageError(
            f"{' and '.join(KEY_VARIABLES.values())} must differ, and have {SHORTEST_KEY} characters or more"
        )
    return keys


async def _serve(run: Run, spec: World, keys: dict[str, str], monitor_key: str, listener: socket.socket) -> None:
    """Add the operator's and the monitor's routes, start the residents, publish the keys, and wait for a stop."""
    monitor = WorldMonitor(run, spec)
    stopped = anyio.Event()
    hosted = monitor.hosted
    hosted.host.names_by_key |= {key: role for role, key in keys.items()}
    # The client's and the operator's keys will do too, but neither is needed: they can spend.
    readers = (monitor_key or f"qw-{random_hex(run.chance, 24)}", *keys.values())
    is_open = not monitor_key and is_loopback_host(listener.getsockname()[0])
    hosted.server.public |= monitoring_routes(monitor.now, () if is_open else readers, monitor.gauges)

    async def benchmark(actor: str, request: Request) -> Response:
        document = await read_json(request)
        ledger = ledger_path(run.setup.options.ledger)
        run.journal.flush()
        try:
            run_id = await anyio.to_thread.run_sync(file_results, ledger, run.directory.path, document)
            return json_response(await anyio.to_thread.run_sync(result, ledger, run_id))
        except UsageError as error:
            raise HttpError(400, "not_filed", str(error)) from None

    async def stop(actor: str, request: Request) -> Response:
        stopped.set()
        return json_response({"ok": True})

    handlers = {
        "GET /v1/liveness": monitor.liveness,
        "POST /v1/roll-call": monitor.roll_call,
        "POST /v1/benchmarks/runs": benchmark,
        "POST /v1/stop": stop,
    }
    hosted.server.routes |= {route: ((OPERATOR,), handler) for route, handler in handlers.items()}
    await hosted.open(listener)
    run.step("starting residents")
    await hosted.start_residents()
    run.finishes_on_signal = True
    path = run.directory.private("serve.json")
    address = {"url": f"{hosted.url}/v1", "client_key": keys[PROBE], "operator_key": keys[OPERATOR]}
    if not is_open:
        address["monitor_key"] = readers[0]
    write_json(path, address)
    run.step(f"serving at {hosted.url}/v1, keys in {path}")
    await stopped.wait()
