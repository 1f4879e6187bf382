"""Running seeds, and counting what they reached."""

import gc
import hashlib
import multiprocessing
import os
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

from tests.simulation.cases import draw
from tests.simulation.host import simulated
from tests.simulation.oracle import Oracle
from tests.simulation.sittings import play
from tests.simulation.stories import Sweep, Tapes
from tests.simulation.story_oracle import SweepOracle, TapeOracle

_BATCH = 250


class Result(NamedTuple):
    seed: int
    broken: list[str]  # The promises that did not hold.
    reached: set[tuple[str, str]]  # Each a group and a name.
    trace: str  # A digest of all that happened.


def run_seed(seed):
    result = run_case(draw(seed))
    gc.collect(0 if seed % 500 else 2)
    return result


def run_case(case, tell=None):
    """Within `simulated`. `tell` is given the books and what can be seen, after each sitting."""
    broken, reached, trace = [], set(), hashlib.sha256()
    oracle = {Sweep: SweepOracle, Tapes: TapeOracle}.get(type(case.story), Oracle)(case)
    try:
        for books, seen in play(case):
            broken += oracle.judge(books, seen)
            reached.update(_reached(case, books, seen))
            told = [(report["cause"], report["budget"]) for report in seen.reports]
            trace.update(repr([books, told]).replace(os.getcwd(), "").encode())
            if tell:
                tell(books, seen)
    except Exception:
        broken.append(f"exception: {traceback.format_exc()}")
    return Result(case.seed, list(dict.fromkeys(broken)), reached, trace.hexdigest()[:16])


def _reached(case, books, seen):
    sitting = books.sittings[-1]
    yield "workloads", case.workload
    if isinstance(case.story, Sweep):
        yield "sweeps", "resumed" if len(books.sittings) > 1 else "begun"
        yield from (("sweeps", fault["outcome"]) for report in seen.reports for fault in report["faults"] or [])
    elif case.story:
        yield "tapes", case.step(len(books.sittings) - 1)
    if case.is_campaign:
        yield "campaigns", "on a cluster" if case.is_remote else "in processes" if case.workers else "in one process"
    yield from (("workers' troubles", kind) for worker in books.workers for kind in worker.troubles)
    yield from (("wires", request.api) for request in books.requests)
    yield from ((f"{case.workload} conducts", deeds.conduct) for deeds in books.deeds)
    yield from (("provider faults", request.fault) for request in books.requests if request.fault)
    yield from (("limits met", limit) for deeds in books.deeds for limit, _ in deeds.limits_met if limit != "other")
    yield from (("limits met", "deadline") for deeds in books.deeds if deeds.lasted_s >= case.deadline_s)
    if sitting.struck:
        yield "mishaps", sitting.struck + " in a resume" * (len(books.sittings) > 1)
    for report in seen.reports[:1]:
        yield "exit codes", str(report["exit_code"])
        yield from (("calls", call["outcome"]) for call in report["calls"])
        yield from (("failed checks", each["id"]) for each in report["checks"] if each["verdict"] == "fail")


def run_seeds(seeds, jobs=1):
    """Yields the results in order."""
    if jobs == 1:
        with simulated():
            yield from map(run_seed, seeds)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), initializer=gc.freeze)
    size = min(_BATCH, -(-len(seeds) // jobs))
    try:
        for results in pool.map(_batch, (seeds[start : start + size] for start in range(0, len(seeds), size))):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)


def _batch(seeds):
    return list(run_seeds(seeds))


def coverage(reached: Counter):
    """Lines that say how many seeds reached each thing."""
    for group in sorted({group for group, _ in reached}):
        yield f"{group}: " + ", ".join(f"{name} {n:,}" for (each, name), n in sorted(reached.items()) if each == group)
