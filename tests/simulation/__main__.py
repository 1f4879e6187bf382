"""python -m tests.simulation --seeds N --first SEED"""

import argparse
import gc
import sys
import time
from collections import Counter

from tests.simulation import plants
from tests.simulation.cases import draw
from tests.simulation.host import simulated
from tests.simulation.seeds import coverage, run_case, run_seeds

COMMAND = "python -m tests.simulation"


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def main(arguments=None):
    parser = argparse.ArgumentParser(COMMAND, description="Run qualify under seeded bad luck.")
    parser.add_argument("--seeds", type=positive, metavar="N", help="How many. Default: 1,000, or 20,000 for a plant.")
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="The first of them. Default: 0.")
    parser.add_argument("--jobs", type=positive, default=1, metavar="N", help="Processes to spread the seeds over.")
    parser.add_argument("--stop", action="store_true", help="Stop at the first seed that fails.")
    parser.add_argument("--show", type=int, metavar="SEED", help="Tell all that happened in one seed.")
    parser.add_argument("--plants", nargs="*", metavar="NAME", help="Plant each known bug, and see it caught.")
    options = parser.parse_args(arguments)
    if options.show is not None:
        return show(options.show)
    if options.plants is not None:
        return plants.try_each(options.plants, options.first, options.seeds or 20_000, options.jobs)
    return run(range(options.first, options.first + (options.seeds or 1000)), options.jobs, stop=options.stop)


def run(seeds, jobs, *, stop):
    began, reached, ran, failed = time.monotonic(), Counter(), 0, 0
    for result in run_seeds(seeds, jobs):
        ran += 1
        reached.update(result.reached)
        if result.broken:
            failed += 1
            print(f"seed {result.seed}: {result.broken[0]}\n  {COMMAND} --show {result.seed}", flush=True)
            if stop:
                break
        if ran % 2000 == 0:
            print(
                f"{ran:,} of {len(seeds):,} in {time.monotonic() - began:.0f} s, {failed:,} failed",
                file=sys.stderr,
                flush=True,
            )
    print(*coverage(reached), sep="\n")
    print(f"{ran - failed:,} of {ran:,} seeds held, from {seeds[0]}, in {time.monotonic() - began:.0f} s")
    return int(failed > 0)


def show(seed):
    def tell(books, seen):
        number = len(books.sittings) - 1
        print(f"\n{books.sittings[-1]}")
        for entry in (*books.workers, *books.deeds, *books.requests):
            if entry.sitting == number:
                print(f"  {entry}")
        for report in seen.reports:
            print(f"  {report['verdict']}: {report['cause']}\n    {report['budget']}")
            for cause in report["trials"]["causes"] if report["trials"] else []:
                print(f"    {cause['count']} {cause['verdict']}: {cause['cause']}")
            for call in report["calls"]:
                print(f"    call {call['call']} {call['outcome']}: {call['error'] or call['usage']}")
            for check in report["checks"]:
                if check["verdict"] != "ok":
                    print(f"    {check['id']} {check['verdict']}: {check['reason']}")

    print(draw(seed))
    with simulated():
        broken = run_case(draw(seed), tell).broken
    print("", *broken or ["It held."], sep="\n")
    return int(bool(broken))


if __name__ == "__main__":
    gc.freeze()
    sys.exit(main())
