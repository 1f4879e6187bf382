"""Measure report and export on runs of 100,000 events: python benchmarks/long_run.py [RUN ...]

Without a RUN it records two, which takes minutes. A RUN's report files are written again.
"""

import asyncio
import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

from qualify.run.execution import execute_run
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.handoff.rubric import HandoffRubric
from qualify.workloads.hosted.hosting import HostedWorld

EVENTS = 100_000
EVENTS_PER_REQUEST = 16
CALLER = """
import asyncio, os, sys, httpx
async def ask(http, numbers):
    for number in numbers:
        question = {"model": "gpt-6-luna", "messages": [{"role": "user", "content": f"What is {number} squared?"}]}
        (await http.post("chat/completions", json=question)).raise_for_status()
async def main(numbers):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    async with httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=60) as http:
        await asyncio.gather(*(ask(http, numbers) for _ in range(4)))
asyncio.run(main(iter(range(int(sys.argv[1])))))
"""


def record_world(directory: Path, events: int) -> None:
    """A real rehearsal, in which one world is asked for the token again and again."""
    spec = load_handoff_world("handoff")

    async def work(run: Run) -> None:
        hosted = HostedWorld(run, spec)
        await hosted.open()
        await hosted.start_residents()
        for _ in range(events // EVENTS_PER_REQUEST // 5):
            await asyncio.gather(*(hosted.ask(spec.request) for _ in range(5)))

    options = Options(rehearse=True, price="0,0", max_attempts=None, deadline=None, directory=directory)
    job = Job(
        rubric=HandoffRubric(), subject="long", check_ids=handoff_job(spec).check_ids, work=work, in_history=False
    )
    asyncio.run(execute_run(resolve(options), job))


def record_meter(directory: Path, events: int) -> None:
    """A rehearsed command, whose every two events are a call."""
    limits = ["--price", "0.001,0.001", "--max-attempts", events, "--deadline", 3600]
    measure(
        [
            *QUALIFY,
            "meter",
            "--rehearse",
            *limits,
            "--directory",
            directory,
            "--",
            sys.executable,
            "-c",
            CALLER,
            events // 2,
        ]
    )


def read(run: Path, out: Path) -> None:
    def row(name: str, *arguments: object) -> None:
        print(f"{run.name:14} {name:22} {measure([*QUALIFY, *arguments], exits=(0, 1))}", flush=True)

    (run / "report.json").unlink()
    row("report, writing files", "report", run)
    row("report --timeline", "report", run, "--timeline")
    row("report --json", "report", run, "--json")
    for name in ("jsonl", "otlp", "parquet"):
        row(f"export {name}", "export", run, "--out", out, "--format", name)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = [Path(name).resolve() for name in sys.argv[1:]]
        if not runs:
            runs = [Path(folder, "world"), Path(folder, "meter")]
            record_world(runs[0], EVENTS)
            record_meter(runs[1], EVENTS)
        for run in runs:
            read(run, Path(folder, "out"))


if __name__ == "__main__":
    main()
