"""How each of a benchmark's checks is made to go red."""

from qualify.workloads.benchmark.rubric import every_item_was_graded, the_score_is_high_enough
from qualify.workloads.benchmark.running import Benchmark, plan_benchmark
from qualify.workloads.provocation import Provocation, rehearsal


def provocations() -> list[Provocation]:
    _, job, _ = plan_benchmark(rehearsal().options, Benchmark("starter"))
    _, demanding, _ = plan_benchmark(rehearsal().options, Benchmark("starter", min_score=1))
    return [
        Provocation("short", "a benchmark runs out of attempts", {every_item_was_graded: "fail"}, job, max_attempts=2),
        Provocation("low-score", "a benchmark scores below its minimum", {the_score_is_high_enough: "fail"}, demanding),
    ]
