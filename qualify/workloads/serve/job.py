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
from qualify.base.web import json_response, listen, read_json
from qualify.checks import plan_of
from qualify.evidence import events as ev
from qualify.ledger.store import ledger_path
from qualify.report.model import Report
from qualify.run.conduct import conduct
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.supervisor import Supervisor
from qualify.traces.liveness import describe, parse_question
from qualify.traces.liveness.runs import Tracker, survey_run
from qualify.workloads.benchmark.importing import file_results
from qualify.workloads.benchmark.results import result
from qualify.workloads.serve.rubric import SERVE_CHECKS, ServeRubric
from qualify.workloads.stage.staging import Stage, resolve_for_world, world_files
from qualify.world.spec import OPERATOR, PROBE, World, find_world, load_world

KEY_VARIABLES = {PROBE: "QUALIFY_CLIENT_KEY", OPERATOR: "QUALIFY_OPERATOR_KEY"}
SHORTEST_KEY = 16
TRACKED_S = 3600  # A longer window is answered from the disk.


async def run_serve(
    options: Options,
    world: str | Path,
    supervisor: Supervisor | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    agents: Sequence[str] = (),
) -> Report:
    spec = load_world(find_world(world))
    setup = resolve_for_world(options, spec, agents)
    keys = _keys(setup.machine.chance)
    setup = replace(setup, secrets=(*setup.secrets, *keys.values()))  # So that no resident is given them.
    try:
        listener = listen(host, port)
    except (OSError, OverflowError) as error:
        raise UsageError(f"can't listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
    job = Job(
        rubric=ServeRubric(),
        subject=spec.name,
        plan=[*plan_of(*SERVE_CHECKS), *spec.assertion_checks],
        work=partial(_serve, spec=spec, keys=keys, listener=listener),
        graded_on_content=bool(spec.assertion),
        inputs=world_files(spec),
    )
    with closing(listener):
        return await conduct(setup, job, supervisor)


def _keys(chance: Random) -> dict[str, str]:
    keys = {
        role: os.environ.get(variable, "").strip() or f"qw-{random_hex(chance, 24)}"
        for role, variable in KEY_VARIABLES.items()
    }
    if len(set(keys.values())) < len(keys) or any(len(key) < SHORTEST_KEY for key in keys.values()):
        raise UsageError(
            f"{' and '.join(KEY_VARIABLES.values())} must differ, and have {SHORTEST_KEY} characters or more"
        )
    return keys


async def _serve(run: Run, spec: World, keys: dict[str, str], listener: socket.socket) -> None:
    tracker = Tracker(keep_s=TRACKED_S)
    tracker.feed(run.started)
    run.journal.listeners.append(tracker.feed)
    stage, stopped = Stage(run, spec), anyio.Event()
    stage.host.names_by_key |= {key: role for role, key in keys.items()}
    stage.server.on_poll = partial(_note_presence, run, {})

    async def liveness(actor: str, request: Request) -> Response:
        asked = request.query_params
        try:
            question = parse_question(asked.get("at"), asked.get("window", "15m"), asked.get("stall_after", "2m"))
        except UsageError as error:
            raise HttpError(400, "bad_question", str(error)) from None
        if "at" in asked or question.window_s > TRACKED_S:
            run.journal.flush()
            survey = await anyio.to_thread.run_sync(survey_run, run.directory.path, question)
        else:
            question = question._replace(at=run.started.started_at + run.elapsed_s())  # On the events' own clock.
            survey = tracker.survey(question, is_going=True)
        return json_response(describe(survey, question, asked.getlist("expect")))

    async def benchmark(actor: str, request: Request) -> Response:
        document, ledger = await read_json(request), ledger_path(run.setup.options.ledger)
        run.journal.flush()
        try:
            run_id = await anyio.to_thread.run_sync(file_results, ledger, run.directory.path, document)
            return json_response(await anyio.to_thread.run_sync(result, ledger, run_id))
        except UsageError as error:
            raise HttpError(400, "not_filed", str(error)) from None

    async def stop(actor: str, request: Request) -> Response:
        stopped.set()
        return json_response({"ok": True})

    handlers = {"GET /v1/liveness": liveness, "POST /v1/benchmarks/runs": benchmark, "POST /v1/stop": stop}
    stage.server.routes |= {route: ((OPERATOR,), handler) for route, handler in handlers.items()}
    await stage.open(listener)
    run.step("starting residents")
    await stage.start_residents()
    path = run.directory.private("serve.json")
    write_json(path, {"url": f"{stage.url}/v1", "client_key": keys[PROBE], "operator_key": keys[OPERATOR]})
    run.step(f"serving at {stage.url}/v1, keys in {path}")
    await stopped.wait()


def _note_presence(run: Run, noted_at: dict[str, float], name: str) -> None:
    """Asking for a turn is a resident's only sign of life while it has no work."""
    if run.elapsed_s() - noted_at.get(name, -60) > 5:
        noted_at[name] = run.elapsed_s()
        run.journal.append(ev.ResidentSeen(name=name))
