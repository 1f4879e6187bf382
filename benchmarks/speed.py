"""Time qualify beside its peers and the bare openai SDK, against one instant upstream: python benchmarks/speed.py"""

import argparse
import json
import os
import platform
import secrets
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from measuring import QUALIFY, Measure, measure
from peers import Peer, litellm_proxy

HERE = Path(__file__).resolve().parent
MODEL = "gpt-6-luna"  # qualify's default.
CALLS_PER_HANDOFF = 3
LATENCY_ROUNDS = 220
PEERS = {"inspect": "inspect-ai", "litellm": "litellm"}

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


def _against(name: str, timed: dict[str, Measure], other: str, limit: float) -> Row:
    ours = timed["qualify"]
    if not (theirs := timed.get(other)):
        return Row(name, f"qualify {shown(ours)}", f"at most {limit} times {other}")
    return at_most(name, f"qualify {shown(ours)}; {other} {shown(theirs)}", ours.seconds / theirs.seconds, limit, other)


def _against_inspect(name: str, timed: dict[str, Measure], least: float) -> Row:
    target = f"at least {least} times as fast as Inspect"
    if not (theirs := timed.get("inspect")):
        return Row(name, "", target)
    ratio = theirs.seconds / timed["qualify"].seconds
    return Row(
        name,
        f"qualify {shown(timed['qualify'])}; Inspect {shown(theirs)}",
        target,
        f"{ratio:.2f} times",
        ratio >= least,
    )


class Bench:
    def __init__(self, url: str, repeats: int, peers: dict[str, Peer]) -> None:
        self.url, self.repeats, self.peers = url, repeats, peers

    def one(self) -> Iterator[Row]:
        name, timed = "one handoff", self._side_by_side(1, "floor")
        yield _against(name, timed, "floor", 1.3)
        yield Row(
            name, shown(timed["qualify"]), "under 100 MiB", f"{timed['qualify'].mib:.0f}", timed["qualify"].mib < 100
        )

    def two_hundred(self) -> Iterator[Row]:
        yield _against("200 handoffs", self._side_by_side(200, "floor"), "floor", 1.8)

    def thousand(self) -> Iterator[Row]:
        yield _against_inspect("1,000 handoffs", self._side_by_side(1000, "inspect"), 5.5)

    def ten_thousand(self) -> Iterator[Row]:
        """Once each: memory does not vary as time does."""
        few, many = self._qualify(1000), self._qualify(10_000)
        measured = f"10,000: {shown(many)}; 1,000: {shown(few)}"
        yield at_most("10,000 handoffs", measured, many.mib / few.mib, 1.2, "the memory of 1,000")

    def help(self) -> Iterator[Row]:
        name, commands = "`qualify --help`", [[*QUALIFY, "--help"], [sys.executable, "-c", "import openai"]]
        ours, sdk = map(medians, self._interleave(name, [partial(measure, command) for command in commands]))
        measured, ratio = f"{ours.seconds:.3f} s; `import openai` {sdk.seconds:.3f} s", ours.seconds / sdk.seconds
        yield Row(name, measured, "at most a third of `import openai`", f"{ratio:.2f} times", ratio <= 1 / 3)

    def gateway(self) -> Iterator[Row]:
        key = f"sk-{secrets.token_hex(32)}"
        with ExitStack() as stack:
            out, routes = Path(stack.enter_context(tempfile.TemporaryDirectory()), "medians"), [f"direct={self.url}"]
            routes.append(f"relay={stack.enter_context(serving('bare_relay.py', self.url))}")
            if peer := self.peers.get("litellm"):
                routes.append(f"LiteLLM={stack.enter_context(litellm_proxy(peer, self.url, MODEL, key))}")
            limits = ["--max-attempts", 2 * LATENCY_ROUNDS, "--deadline", 600]
            # With -E it has no observer, which would refuse its direct calls.
            client = [sys.executable, "-E", HERE / "latency_client.py", out, MODEL, LATENCY_ROUNDS, key, *routes]
            meter = [*QUALIFY, "meter", "--base-url", self.url, *limits, "--", *client]
            self._counted(meter, 2 * LATENCY_ROUNDS * (1 + len(routes)))
            ms = {key: 1000 * seconds for key, seconds in json.loads(out.read_text()).items()}
        for kind in ("call", "first byte"):
            name, direct = f"added to a {kind}", ms[f"direct {kind}"]
            ours = ms[f"qualify {kind}"] - direct
            relay = ms[f"relay {kind}"] - direct
            measured = f"direct {direct:.1f} ms; qualify adds {ours:.1f}; a bare relay {relay:.1f}"
            if peer:
                measured += f"; LiteLLM {ms[f'LiteLLM {kind}'] - direct:.1f}"
            yield at_most(name, measured, ours / relay, 1.7, "the bare relay")

    def _side_by_side(self, handoffs: int, *others: str) -> dict[str, Measure]:
        contestants = {"qualify": self._qualify}
        if "floor" in others:
            contestants["floor"] = partial(self._script, sys.executable, "floor.py")
        if "inspect" in others and (peer := self.peers.get("inspect")):
            contestants["inspect"] = partial(self._script, peer.program("python"), "inspect_handoff.py")
        for contestant in contestants.values():  # A warm-up, which compiles what each imports.
            contestant(min(handoffs, 50))
        rounds = self._interleave(f"{handoffs} handoffs", [partial(each, handoffs) for each in contestants.values()])
        return dict(zip(contestants, map(medians, rounds), strict=True))

    def _interleave(self, name: str, contestants: Sequence[Callable[[], T]]) -> list[list[T]]:
        """Contestants take turns, so that a slow spell on the machine falls on all."""
        rounds = []
        for number in range(1, self.repeats + 1):
            print(f"{name}: round {number} of {self.repeats}", file=sys.stderr)
            rounds.append([contestant() for contestant in contestants])
        return [list(runs) for runs in zip(*rounds, strict=True)]

    def _qualify(self, handoffs: int) -> Measure:
        trials = ["--trials", handoffs, "--budget-usd", 5] if handoffs > 1 else []
        return self._counted([*QUALIFY, "handoff", "--base-url", self.url, *trials], handoffs * CALLS_PER_HANDOFF)

    def _script(self, python: str, script: str, handoffs: int) -> Measure:
        return self._counted([python, HERE / script, self.url, MODEL, handoffs], handoffs * CALLS_PER_HANDOFF)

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
    "1000": Bench.thousand,
    "10000": Bench.ten_thousand,
    "help": Bench.help,
    "gateway": Bench.gateway,
}


@contextmanager
def serving(script: str, *arguments: str) -> Iterator[str]:
    with subprocess.Popen([sys.executable, HERE / script, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().strip() or sys.exit(f"{script} did not start")
        finally:
            server.terminate()


def forget_settings() -> None:
    """No contestant gets the caller's key, proxy, ledger or hooks, and each may cache its bytecode."""
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "QUALIFY_", "INSPECT_", "OTEL_", "LITELLM_", "PYTHONPATH")
        ) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=ROWS, help="the rows to measure (default: all)")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="timed runs after the warm-up (default: 5)")
    for name, package in PEERS.items():
        parser.add_argument(f"--{name}", type=Path, metavar="VENV", help=f"a virtual environment with {package}")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")
    peers = {name: Peer(venv, package) for name, package in PEERS.items() if (venv := getattr(args, name))}

    forget_settings()
    versions = "".join(f"; {peer}" for peer in peers.values())
    with serving("instant_upstream.py") as url:
        bench = Bench(url, args.repeats, peers)
        print("| | measured | target | result | |", "|---|---|---|---|---|", sep="\n")
        for name in args.only or ROWS:
            print(*ROWS[name](bench), sep="\n", flush=True)
    print(
        f"\nMedians of {args.repeats} after a warm-up. {platform.system()} {platform.machine()},",
        f"{os.cpu_count()} cores, Python {platform.python_version()}, openai {version('openai')}{versions}.",
    )


if __name__ == "__main__":
    main()
