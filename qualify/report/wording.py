"""Words that the formats of a report share."""

from collections.abc import Iterator

from qualify.base.text import count, dollars
from qualify.report.model import Trials

REHEARSAL_SCOPE = "This was a rehearsal with a scripted model: it says nothing about any real one."

LADDER = {
    "requested": "Was a model requested?",
    "completed": "Did a call complete?",
    "worked": "Did a resident work on this request?",
    "exchanged": "Did residents exchange information?",
}


def yes_no(value: bool | None) -> str:
    return "not shown by this kind of run" if value is None else "yes" if value else "no"


def trial_lines(trials: Trials) -> Iterator[str]:
    yield f"{trials.ok} ok, {trials.fail} fail, {trials.unknown} unknown of {trials.planned}"
    bounds = f"between {trials.lower_bound:.4f} and {trials.upper_bound:.4f} (each exact, one-sided, 95%)"
    yield f"pass rate {trials.pass_rate:.4f}, {bounds}"
    yield ", ".join(f"pass^{k} {chance:.3f}" for k, chance in trials.pass_k.items())
    if (time := trials.latency_s) and (cost := trials.cost_usd):
        yield f"latency: median {time.p50:.2f} s, p90 {time.p90:.2f} s, p99 {time.p99:.2f} s"
        yield f"cost: median {dollars(cost.p50)}, p90 {dollars(cost.p90)}, p99 {dollars(cost.p99)}"
    if trials.failed_calls:
        yield f"{count(trials.failed_calls, 'attempt')} did not complete"
