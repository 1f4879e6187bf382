"""Time 100 trials of three frameworks' crews, cold and warm: python benchmarks/warm.py PYTHON CREWAI_PYTHON

The arguments are those of frameworks.py. It also compares the memory of 1,000 and 100 warm trials of the plain crew.
"""

import os
import sys
from pathlib import Path

from measuring import QUALIFY, Measure, measure

SUPPORT = Path(__file__).resolve().parents[1] / "examples/support"


def trials(python: str, crew: str, count: int, *flags: str) -> Measure:
    os.environ["CREW"] = f"{os.path.abspath(python)} {crew}"
    rehearsal = ["--rehearse", "--script", SUPPORT / "scripts/honest.toml", "--concurrency", os.cpu_count()]
    return measure([*QUALIFY, "scenario", SUPPORT / "refund.toml", *rehearsal, "--trials", count, *flags])


def main(python: str, crewai_python: str) -> None:
    crews = {"langgraph_crew.py": python, "openai_agents_crew.py": python, "crewai_crew.py": crewai_python}
    for crew, its_python in crews.items():
        trials(its_python, crew, 1)  # This compiles what it imports.
        cold, warm = trials(its_python, crew, 100), trials(its_python, crew, 100, "--warm")
        print(
            f"{crew}: cold {cold.seconds:.1f} s, warm {warm.seconds:.1f} s: {cold.seconds / warm.seconds:.1f} times",
            flush=True,
        )
    few, many = (trials(python, "plain_crew.py", count, "--warm") for count in (100, 1000))
    print(f"100 warm trials {few}\n1,000 warm trials {many}: {many.mib / few.mib:.2f} times the memory")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
