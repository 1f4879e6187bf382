"""Time a suite of the plain crew against as many trials of it: python benchmarks/big_suite.py [CASES]

It also measures the memory of a suite that is a tenth as long. Runs are warm, so that imports hide no cost.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

SUPPORT = Path(__file__).resolve().parents[1] / "examples/support"


def main(cases: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shared = f'include = "{SUPPORT}/refund.toml"\nrun = "{sys.executable} {SUPPORT}/plain_crew.py"\n'
        (folder / "lone.toml").write_text(shared)
        for size in (cases // 10, cases):
            rows = "".join(f"{number:05},Ticket {number}.\n" for number in range(size))
            (folder / f"{size}.csv").write_text(f"id,note\n{rows}")
            task = 'input = "Refund order {order}. I paid with card {card}. {note}"'
            (folder / f"{size}.toml").write_text(f'{shared}cases = "{size}.csv"\n{task}\n')
        command = [*QUALIFY, "scenario", "--rehearse", "--script", SUPPORT / "scripts/honest.toml", "--budget-usd", 9]
        command += ["--warm", "--concurrency", os.cpu_count()]
        short = measure([*command, folder / f"{cases // 10}.toml"])
        long = measure([*command, folder / f"{cases}.toml"])
        trials = measure([*command, folder / "lone.toml", "--trials", cases])
    print(f"{cases // 10} cases {short}\n{cases} cases {long}\n{cases} trials {trials}")
    print(f"{long.seconds / trials.seconds:.2f} times the time of trials, {long.mib / short.mib:.2f} times the memory")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
