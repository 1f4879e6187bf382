"""What it costs to observe a crew's tools: python benchmarks/tools.py [PYTHON]

PYTHON is one that has LangChain, whose start is then measured too.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

STARTS = 15
# Each start is timed with the observer and without it, in turns, from inside one run.
TIMER = """
import os, statistics, subprocess, sys, time
alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
times = {"alone": [], "observed": []}
for _ in range(int(sys.argv[2])):
    for kind, variables in (("alone", alone), ("observed", os.environ)):
        began = time.perf_counter()
        subprocess.run([sys.argv[1], "start.py"], env=variables, check=True)
        times[kind].append(time.perf_counter() - began)
print(*map(statistics.median, times.values()), file=open("seconds", "w"))
"""
TOOL = "def refund(order, amount):\n    return {'receipt': order, 'amount': amount}\n"
RUNS = """
import sys, time
with open("seconds", "w") as file:
    for number in range(int(sys.argv[1])):
        began = time.perf_counter()
        refund(f"A-{number}", number)
        print(time.perf_counter() - began, file=file)
"""


def rehearse(folder: Path, run: str) -> tuple[list[float], float]:
    """Run a command as a scenario's crew. Return the seconds that it wrote down, and qualify's peak memory."""
    (folder / "s.toml").write_text(f"run = '{run}'\n[[rule]]\ntool = 'refund'\nmin_times = 1")
    command = [*QUALIFY, "scenario", folder / "s.toml", "--rehearse", "--deadline", 3600]
    peak = measure(command, exits=(2,)).mib  # It calls no model, so it is unknown.
    return list(map(float, (folder / "seconds").read_text().split())), peak


def main() -> None:
    crews = {"no import": (sys.executable, ""), "openai": (sys.executable, "import openai")}
    if sys.argv[1:]:
        crews["LangChain"] = (sys.argv[1], "import langchain.agents, langchain_openai")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "timer.py").write_text(TIMER)
        for name, (python, imports) in crews.items():
            (folder / "start.py").write_text(f"{imports}\n{TOOL}")
            (alone, observed), _ = rehearse(folder, f"{sys.executable} -S timer.py {python} {STARTS}")
            added = f"{(observed - alone) * 1000:.0f} ms ({observed / alone - 1:.1%})"
            print(f"start, {name}: {alone * 1000:.0f} ms alone; observing adds {added}", flush=True)
        (folder / "runs.py").write_text(TOOL + RUNS)
        for runs in (1000, 10_000):
            seconds, peak = rehearse(folder, f"{sys.executable} runs.py {runs}")
            print(f"{runs:,} runs: {statistics.median(seconds) * 1000:.2f} ms each; qualify peaks at {peak:.0f} MiB")


if __name__ == "__main__":
    main()
