"""Time report, replay and export on runs of 10,000 and 100,000 events: python benchmarks/long_run.py"""

import asyncio
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

from qualify.run.conduct import conduct
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.handoff.rubric import HandoffRubric
from qualify.workloads.stage.staging import Stage

EVENTS_PER_REQUEST = 16


def record(directory: Path, events: int) -> None:
    """A real rehearsal, in which one world is asked for the token again and again."""
    spec = load_handoff_world("handoff")

    async def work(run: Run) -> None:
        stage = Stage(run, spec)
        await stage.open()
        await stage.start_residents()
        for _ in range(events // EVENTS_PER_REQUEST // 5):
            await asyncio.gather(*(stage.ask(spec.request) for _ in range(5)))

    options = Options(rehearse=True, price="0,0", max_attempts=None, deadline=None, directory=directory)
    job = Job(rubric=HandoffRubric(), subject="long", plan=handoff_job(spec).plan, work=work, in_history=False)
    asyncio.run(conduct(resolve(options), job))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for events in (10_000, 100_000):
            run = Path(folder, str(events))
            record(run, events)
            (run / "report.json").unlink()  # So that the report files are written again, too.
            export = ["export", run, "--out", Path(folder, "out"), "--format"]
            commands = {
                "report": ["report", run],
                "report --timeline": ["report", run, "--timeline"],
                "replay": ["replay", run],
                **{f"export {name}": [*export, name] for name in ("jsonl", "otlp", "parquet")},
            }
            for name, arguments in commands.items():
                print(f"{events:>7,} events  {name:18} {measure([*QUALIFY, *arguments], exits=(0, 1))}", flush=True)
            print(f"{events:>7,} events  report.html        {(run / 'report.html').stat().st_size // 1024} KiB")


if __name__ == "__main__":
    main()
