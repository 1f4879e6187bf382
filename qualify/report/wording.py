"""What a passing run of each kind shows, and what it does not."""

from collections.abc import Iterator
from typing import NamedTuple

from qualify.report.model import Trials
from qualify.text import count, dollars

REHEARSAL_SCOPE = "This was a rehearsal with a scripted model: it says nothing about any real one."

LADDER = {
    "requested": "Was a model requested?",
    "completed": "Did a call complete?",
    "worked": "Did a resident work on this request?",
    "exchanged": "Did residents exchange information?",
}


class Wording(NamedTuple):
    success: str
    scope: str


_BY_JOB = {
    "handoff": Wording(
        "the token passed from holder's model to seeker by private message, within every limit",
        "This covers one handoff in a disposable world. It does not show that collaboration helps, "
        "nor that a deployed world is alive.",
    ),
    "crew": Wording(
        "the token came out of holder's model and reached the answer",
        "This covers the crew's model calls and its last line of output. It does not show the crew's own messages, "
        "turns or receipts, spend that went around the gateway, or that collaboration helps.",
    ),
    "negative-control": Wording(
        "with the holder cut off, seeker was served and did not produce the token",
        "This shows only that the token had no other way in this one run.",
    ),
    "pytest": Wording(
        "the tests passed and completed a model call, within every limit",
        "This covers the calls that went through the session's gateway. Spend that went around it is unknown.",
    ),
    "gate": Wording(
        "every step that ran passed", "This covers the gate file's steps. One that did not run shows nothing."
    ),
    "provoke": Wording(
        "every check that was provoked went red",
        "This shows that each check can go red under one condition, not that it catches every fault.",
    ),
    "serve": Wording(
        "every resident lived and every request was answered, within every limit",
        "This covers the world's limits and its shutdown, not whether its answers were right.",
    ),
    "benchmark": Wording(
        "every item was asked and graded, within every limit",
        "The verdict says that the score can be trusted, not that it is good. One run is one replication.",
    ),
    "trials": Wording(
        "enough trials passed",
        "This covers one kind of handoff on one route, at one time. It does not show that collaboration helps, "
        "nor that a deployed world is alive.",
    ),
    "meter": Wording(
        "the command succeeded and completed a model call, within every limit",
        "This covers the calls that went through the gateway. Spend that went around it is unknown.",
    ),
    "parity": Wording(
        "the suite gave the same results through the gateway as without it",
        "This shows that the two arms agree, not that the suite passed. The raw arm's spend is not in the budget.",
    ),
}


def wording(job: str) -> Wording:
    return _BY_JOB.get(job, Wording("every planned check passed", "This covers only what the evidence holds."))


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
