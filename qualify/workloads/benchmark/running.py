"""Asking a target a benchmark's questions, under the budget."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio

from qualify.base import jsonio
from qualify.base.clock import random_hex
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.checks import ids_of
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.ledger.benchmarks import open_benchmark_tables
from qualify.ledger.store import ledger_path
from qualify.report.model import Report
from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve
from qualify.run.supervisor import Supervisor
from qualify.wire import CLIENTS, Reply
from qualify.workloads.benchmark.columns import Layout
from qualify.workloads.benchmark.coverage import check_coverage
from qualify.workloads.benchmark.events import BenchmarkPlanned, ItemEnded, ScoreRequired
from qualify.workloads.benchmark.filing import file_run
from qualify.workloads.benchmark.first_grader import first_grader_accepts
from qualify.workloads.benchmark.formations import Formation, parse_formation
from qualify.workloads.benchmark.grading import grade, grader_for, is_near_miss
from qualify.workloads.benchmark.hashes import answer_hash
from qualify.workloads.benchmark.items import Item, find_items, read_items
from qualify.workloads.benchmark.rubric import (
    BenchmarkRubric,
    every_item_was_graded,
    the_score_is_high_enough,
    unjudged_score,
)
from qualify.workloads.hosted.hosting import HostedWorld, built_in_model, resolve_for_world, world_files
from qualify.workloads.hosted.rubric import load_world_record
from qualify.world.residents.driver import CallError, CallsModel
from qualify.world.spec import World, find_world, load_world

INSTRUCTIONS = "Reply with only the answer, and no other words."

Ask = Callable[[str], Awaitable[tuple[str, list[Reply]]]]  # A question's trace id, and the replies that count.
AddGrade = Callable[[ItemEnded, Item, list[Reply]], ItemEnded]  # Fills in the event from the replies.


@dataclass(frozen=True)
class Benchmark:
    """What the user asked to have benchmarked: the items, the target and the grading."""

    items: str | Path
    name: str | None = None
    world: str | Path | None = None
    formation: str | None = None
    agents: Sequence[str] = ()
    replicate_group: str | None = None
    concurrency: int = 4
    grader: str = "exact"
    layout: Layout = field(default_factory=Layout)
    min_score: float | None = None  # The least share of the items that must be correct.


async def run_benchmark(options: Options, benchmark: Benchmark, supervisor: Supervisor | None = None) -> Report:
    """Run a benchmark, and file its outcomes in the ledger."""
    supervisor = supervisor or Supervisor()
    ledger = ledger_path(options.ledger)
    setup, job, planned = plan_benchmark(options, benchmark, supervisor.warn)
    with open_benchmark_tables(ledger, write=True):  # Results go nowhere else, so find out before any money is spent.
        pass
    report = await execute_run(setup, job, supervisor)
    record = load_world_record(Path(report.directory))
    file_run(ledger, report, record, planned)
    if caveat := unjudged_score(record):
        supervisor.outcome["caveat"] = caveat  # A gate that this is a step of repeats it.
    return report


def plan_benchmark(
    options: Options, benchmark: Benchmark, warn: Callable[[str], None] = lambda _: None
) -> tuple[Setup, Job, BenchmarkPlanned]:
    """Read the items and check the flags. Return the setup, the job, and the event that describes the run."""
    path = find_items(benchmark.items)
    items = read_items(path, benchmark.layout, warn)
    graders = {item.id: grader_for(benchmark.grader, item) for item in items}
    if (benchmark.world and benchmark.formation) or (benchmark.agents and not benchmark.world):
        raise UsageError("give --world (with any --agent), --formation, or neither for the bare model")
    if benchmark.concurrency < 1:
        raise UsageError(f"--concurrency must be 1 or more; got {benchmark.concurrency}")
    if benchmark.min_score is not None and not 0 <= benchmark.min_score <= 1:
        raise UsageError(f"--min-score is a share from 0 to 1, such as 0.8 for 80%; got {benchmark.min_score:g}")
    spec = load_world(find_world(benchmark.world)) if benchmark.world else None
    formation = parse_formation(benchmark.formation)
    setup = resolve_for_world(options, spec, benchmark.agents) if spec else resolve(options, needs_home=True)
    check_coverage(setup, items, spec or formation.calls, benchmark.concurrency, warn)
    target_kind, target = _describe_target(setup, spec, benchmark.formation)
    planned = BenchmarkPlanned(
        benchmark=benchmark.name or path.stem,
        target_kind=target_kind,
        target=target,
        replicate_group=benchmark.replicate_group,
        items={item.id: item.content_hash for item in items},
        grader=benchmark.grader,
    )

    near_misses: list[str] = []

    def graded(ended: ItemEnded, item: Item, replies: list[Reply]) -> ItemEnded:
        answers = [reply.final for reply in replies]
        answer, read_as, correct = grade(graders[item.id], answers)
        if benchmark.grader == "exact" and not correct and is_near_miss(item, answers):
            near_misses.append(item.id)
        regraded = correct != first_grader_accepts(item.expected, [reply.text for reply in replies])
        ended = replace(ended, correct=correct, answer_hash=answer_hash(answer), regraded=regraded)
        return replace(ended, answer=answer, read_as=read_as, accepted=list(item.accepted))

    async def work(run: Run) -> None:
        run.journal.append(planned)
        run.journal.append(ScoreRequired(min_score=benchmark.min_score))
        ask = await (_start_asking_residents(run, spec) if spec else _start_asking_the_model(run, formation))
        await _ask_all(run, ask, items, benchmark.concurrency, graded)
        if near_misses:
            warn(f"{count(len(near_misses), 'wrong item')} had the right answer in other words: see --grade")

    score_checks = [] if benchmark.min_score is None else [the_score_is_high_enough]
    job = Job(
        rubric=BenchmarkRubric(),
        subject=f"{planned.benchmark} on {spec.name if spec else benchmark.formation or 'the bare model'}",
        check_ids=[*ids_of(every_item_was_graded, *score_checks, *STATIC), *(spec.assertion_checks if spec else [])],
        work=work,
        graded_on_content=bool(spec and spec.assertion),
        inputs={f"item file {path.name}": path, **(world_files(spec) if spec else {})},
    )
    return setup, job, planned


def _describe_target(setup: Setup, spec: World | None, formation: str | None) -> tuple[str, Json]:
    """Return the target's kind, and the label by which the ledger tells it from others."""
    if spec:
        models = {name: setup.route_of(name).model for name in spec.residents}
        return "world", {"world": spec.name, "digest": jsonio.digest(spec.model_dump())[:12], "roster": models}
    if formation:
        return "formation", {"model": setup.route.model, "formation": formation}
    return "model", {"model": setup.route.model}


async def _ask_all(run: Run, ask: Ask, items: list[Item], concurrency: int, graded: AddGrade) -> None:
    """Ask the items, several at a time, until all are asked or the run meets a limit."""
    waiting = iter(enumerate(items, 1))
    refusals: list[ev.CallRefused] = []

    def note_refusal(event: ev.Event) -> None:
        if isinstance(event, ev.CallRefused) and event.by_limit:
            refusals.append(event)

    run.journal.listeners.append(note_refusal)

    async def work() -> None:
        for number, item in waiting:
            if run.stopping or refusals or run.services.budget_queue.halted:
                return
            run.step(f"asking {len(items)} items", done=number - 1, total=len(items))
            trace_id, replies = await ask(item.question)
            ended = ItemEnded(item=item.id, trace_id=trace_id)
            run.journal.append(graded(ended, item, replies) if replies else ended)

    async with anyio.create_task_group() as workers:
        for _ in range(min(concurrency, len(items))):
            workers.start_soon(work)


async def _start_asking_residents(run: Run, spec: World) -> Ask:
    """Start a world, and return the function that asks it a question."""
    hosted = HostedWorld(run, spec)
    await hosted.open()
    run.step("starting residents")
    await hosted.start_residents()

    async def ask(question: str) -> tuple[str, list[Reply]]:
        answer = await hosted.ask(question)
        return answer.trace_id, [Reply(text=answer.text)] if answer.status == 200 else []

    return ask


async def _start_asking_the_model(run: Run, formation: Formation) -> Ask:
    """Start the gateway, and return the function that asks the model a question in this formation."""
    route = run.setup.route
    client = CLIENTS[route.api]
    models: dict[str, CallsModel] = {}  # By step, since each step calls with a key of its own.
    await run.gateway_origin(in_process=True)  # Before several items ask for it at once.
    run.gateway.turn_of = lambda caller, claimed: claimed  # Only this code has the keys.

    async def ask(question: str) -> tuple[str, list[Reply]]:
        trace_id = random_hex(run.chance, 16)

        async def complete(step: str, prompt: str) -> Reply:
            if step not in models:
                models[step] = await built_in_model(run, step)
            body = client.request(route.model, INSTRUCTIONS, [client.user_message(prompt)], [], {})
            reply = await models[step](body, trace_id)
            if reply.cut_off:  # The cap is qualify's, so half an answer says nothing about the model.
                raise CallError("the reply was cut off at the output cap", retryable=False)
            return reply

        try:
            return trace_id, await formation.ask(complete, question)
        except CallError:
            return trace_id, []

    return ask
