"""Time qualify beside Inspect AI and the bare openai SDK, against one instant upstream: python benchmarks/speed.py"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from measuring import QUALIFY, Measure, measure

HERE = Path(__file__).resolve().parent
MODEL = "gpt-6-luna"  # qualify's default.
CALLS_PER_HANDOFF = 3
UNTIMED_CALLS, TIMED_CALLS = 20, 200

_LATENCY_CLIENT = """
import statistics, sys, time, openai
out, model, untimed, timed, *url = sys.argv[1:]
client = openai.OpenAI(base_url=url[0], api_key="unused") if url else openai.OpenAI()
seconds = []
for _ in range(int(untimed) + int(timed)):
    started = time.perf_counter()
    client.chat.completions.create(model=model, messages=[{"role": "user", "content": "What is the token?"}])
    seconds.append(time.perf_counter() - started)
with open(out, "w") as file:
    file.write(str(statistics.median(seconds[int(untimed):])))
"""

T = TypeVar("T")


class Row(NamedTuple):
    """One target. Without a result, it was skipped."""

    name: str
    measured: str
    target: str
    result: str = ""
    met: bool = False

    def __str__(self) -> str:
        verdict = "skipped" if not self.result else "met" if self.met else "missed"
        return f"| {self.name} | {self.measured} | {self.target} | {self.result} | {verdict} |"


def shown(figure: Measure) -> str:
    return f"{figure.seconds:.2f} s, {figure.mib:.0f} MiB"


def medians(runs: Sequence[Measure]) -> Measure:
    return Measure(median(run.seconds for run in runs), median(run.mib for run in runs))


def at_most(name: str, measured: str, ratio: float, limit: float, of: str) -> Row:
    return Row(name, measured, f"at most {limit} times {of}", f"{ratio:.2f} times", ratio <= limit)


class Bench:
    def __init__(self, url: str, repeats: int, inspect_python: str | None) -> None:
        self.url, self.repeats, self.inspect_python = url, repeats, inspect_python

    def one(self) -> Iterator[Row]:
        ours = yield from self._side_by_side("one handoff", 1, floor_limit=1.3, inspect_limit=3.5)
        yield Row("one handoff", f"qualify {shown(ours)}", "under 100 MiB", f"{ours.mib:.0f} MiB", ours.mib < 100)

    def two_hundred(self) -> Iterator[Row]:
        yield from self._side_by_side("200 trials", 200, floor_limit=2.5, inspect_limit=4)

    def two_thousand(self) -> Iterator[Row]:
        name = "2,000 trials"
        few, many = map(medians, self._interleave(name, [partial(self._qualify, 200), partial(self._qualify, 2000)]))
        measured = f"2,000: {shown(many)}; 200: {shown(few)}"
        yield at_most(name, measured, many.seconds / few.seconds, 11, "the time of 200")
        yield at_most(name, measured, many.mib / few.mib, 1.3, "the memory of 200")

    def help(self) -> Iterator[Row]:
        name, commands = "`qualify --help`", [[*QUALIFY, "--help"], [sys.executable, "-c", "import openai"]]
        ours, sdk = map(medians, self._interleave(name, [partial(measure, command) for command in commands]))
        measured, ratio = f"{ours.seconds:.3f} s; `import openai` {sdk.seconds:.3f} s", ours.seconds / sdk.seconds
        yield Row(name, measured, "at most a third of `import openai`", f"{ratio:.2f} times", ratio <= 1 / 3)

    def gateway(self) -> Iterator[Row]:
        name, contestants = "added by the gateway", [partial(self._latency, metered) for metered in (False, True)]
        direct, metered = map(median, self._interleave(name, contestants))
        added = metered - direct
        measured = f"{added * 1000:.2f} ms: {metered * 1000:.2f} ms metered, {direct * 1000:.2f} ms direct"
        yield Row(name, measured, "under 5 times a direct call", f"{added / direct:.2f} times", added < 5 * direct)

    def _side_by_side(
        self, name: str, handoffs: int, *, floor_limit: float, inspect_limit: float
    ) -> Generator[Row, None, Measure]:
        contestants = [partial(self._qualify, handoffs), partial(self._script, sys.executable, "floor.py", handoffs)]
        if self.inspect_python:
            contestants.append(partial(self._script, self.inspect_python, "inspect_handoff.py", handoffs))
        ours, floor, *peer = map(medians, self._interleave(name, contestants))
        measured = f"qualify {shown(ours)}; floor {shown(floor)}"
        yield at_most(name, measured, ours.seconds / floor.seconds, floor_limit, "the floor")
        target = f"at least {inspect_limit} times faster than Inspect"
        if peer:
            ratio = peer[0].seconds / ours.seconds
            yield Row(name, f"Inspect {shown(peer[0])}", target, f"{ratio:.2f} times", ratio >= inspect_limit)
        else:
            yield Row(name, "Inspect is not installed", target)
        return ours

    def _interleave(self, name: str, contestants: Sequence[Callable[[], T]]) -> list[list[T]]:
        """Contestants take turns, so that a slow spell on the machine falls on all. The first round is a warm-up."""
        rounds = []
        for number in range(self.repeats + 1):
            print(f"{name}: {f'round {number} of {self.repeats}' if number else 'warm-up'}", file=sys.stderr)
            rounds.append([contestant() for contestant in contestants])
        return [list(runs) for runs in zip(*rounds[1:], strict=True)]

    def _qualify(self, handoffs: int) -> Measure:
        trials = ["--trials", handoffs, "--budget-usd", 5] if handoffs > 1 else []
        return self._counted([*QUALIFY, "handoff", "--base-url", self.url, *trials], handoffs * CALLS_PER_HANDOFF)

    def _script(self, python: str, script: str, handoffs: int) -> Measure:
        return self._counted([python, HERE / script, self.url, MODEL, handoffs], handoffs * CALLS_PER_HANDOFF)

    def _latency(self, metered: bool) -> float:
        calls = UNTIMED_CALLS + TIMED_CALLS
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "median")
            client = [sys.executable, "-c", _LATENCY_CLIENT, out, MODEL, UNTIMED_CALLS, TIMED_CALLS]
            meter = [*QUALIFY, "meter", "--base-url", self.url, "--max-attempts", calls, "--"]
            self._counted([*meter, *client] if metered else [*client, self.url], calls)
            return float(out.read_text())

    def _counted(self, command: Sequence[object], calls: int) -> Measure:
        before = self._served()
        figure = measure(command)
        if (made := self._served() - before) != calls:
            sys.exit(f"{command} made {made} calls, not {calls}")
        return figure

    def _served(self) -> int:
        with urllib.request.urlopen(f"{self.url}/calls", timeout=10) as response:
            return int(json.load(response)["calls"])


ROWS = {
    "one": Bench.one,
    "200": Bench.two_hundred,
    "2000": Bench.two_thousand,
    "help": Bench.help,
    "gateway": Bench.gateway,
}


@contextmanager
def instant_upstream() -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / "instant_upstream.py"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip() or sys.exit("the upstream did not start")
        finally:
            server.terminate()


def inspect_versions(python: str) -> str | None:
    program = "from importlib.metadata import version as v; print(v('inspect-ai'), 'with openai', v('openai'))"
    return subprocess.run([python, "-c", program], capture_output=True, text=True).stdout.strip() or None


def forget_settings() -> None:
    """No contestant gets the caller's key, proxy, ledger or hooks, and each may cache its bytecode."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "QUALIFY_", "INSPECT_", "OTEL_")) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=ROWS, help="the rows to measure (default: all)")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="timed runs after the warm-up (default: 5)")
    parser.add_argument("--inspect-python", default=sys.executable, metavar="PATH", help="a Python with inspect-ai")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not (found := shutil.which(args.inspect_python)):
        parser.error(f"--inspect-python: {args.inspect_python} is not a program")
    python = os.path.abspath(found)  # Not resolved: following the link would leave its virtual environment.

    forget_settings()
    inspect = inspect_versions(python)
    if not inspect:
        print(f"Skipping Inspect: {python} has no inspect-ai. See benchmarks/requirements.txt.", file=sys.stderr)
    with instant_upstream() as url:
        bench = Bench(url, args.repeats, python if inspect else None)
        rows = [row for name, rows_of in ROWS.items() if name in (args.only or ROWS) for row in rows_of(bench)]

    print("| | measured | target | result | |", "|---|---|---|---|---|", *rows, sep="\n")
    print(
        f"\nMedians of {args.repeats} after a warm-up. {platform.system()} {platform.machine()},",
        f"{os.cpu_count()} cores, Python {platform.python_version()}, openai {version('openai')}"
        + (f"; Inspect AI {inspect}." if inspect else "."),
    )


if __name__ == "__main__":
    main()
