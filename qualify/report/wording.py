"""Words that the formats of a report share."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qualify.base.text import count, dollars
from qualify.report.model import ModelSpending, Report, TestSpending, Trials
from qualify.sweep.grid import grid_of

REHEARSAL_SCOPE = "This was a rehearsal with a scripted model: it says nothing about any real one."
REPLAY_SCOPE = "This was a replay of recorded replies: it says nothing about any model today."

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


class TextTable(NamedTuple):
    """A small table, which each format draws in its own way."""

    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0


def spending_tables(report: Report, most: int) -> Iterator[TextTable]:
    """Where the money went, by each thing that there is more than one of."""
    tokens = ("calls", "tokens in", "tokens out", "committed")

    def amounts(row: ModelSpending | TestSpending) -> list[str]:
        return [*(f"{n:,}" for n in (row.calls, row.input_tokens, row.output_tokens)), dollars(row.committed_usd)]

    def listed(head: Sequence[str], rows: list[list[str]]) -> TextTable:
        return TextTable(head, rows[:most], max(0, len(rows) - most))

    if len(report.models) > 1:
        rows = [[row.model, row.provider, *amounts(row)] for row in report.models]
        yield listed(("model", "provider", *tokens), rows)
    if report.agents and (len(report.agents) > 1 or report.agents[0].tools or not report.agents[0].inferred):
        agents = report.agents if len(report.agents) <= most else sorted(report.agents, key=lambda a: -a.committed_usd)
        rows = [
            [
                agent.name + " (inferred)" * agent.inferred,
                f"{agent.calls:,}",
                dollars(agent.committed_usd),
                ", ".join(agent.models),
                ", ".join(agent.tools),
            ]
            for agent in agents
        ]
        yield listed(("agent", "calls", "committed", "models", "tools asked for"), rows)
    if tests := sorted(report.tests or [], key=lambda test: -test.committed_usd):
        rows = [[test.name, *amounts(test), ", ".join(row.model for row in test.models)] for test in tests]
        yield listed(("test", *tokens, "models"), rows)


def rule_tables(report: Report, most: int) -> Iterator[TextTable]:
    """Facts against places, with the longer list going down; a sweep's grid; each rule's rate in a campaign."""
    if report.facts and report.places:
        came = {(f.fact, f.to): f"{'FORBIDDEN, ' * f.forbidden}from {f.from_}" for f in report.flows or []}
        grid = [["place", *report.facts]]
        grid += [[place, *(came.get((fact, place), "-") for fact in report.facts)] for place in report.places]
        if len(report.facts) > max(4, len(report.places)):
            grid = [list(column) for column in zip(*grid, strict=True)]
            grid[0][0] = "fact"
        yield TextTable(grid[0], grid[1 : most + 1], max(0, len(grid) - 1 - most))
    if faults := grid_of(report):
        cells = [
            [call, *(row[kind].outcome if kind in row else "-" for kind in faults.kinds)]
            for call, row in faults.rows.items()
        ]
        yield TextTable(["call", *faults.kinds], cells[:most], max(0, len(cells) - most))
    if rates := report.trials.rules if report.trials else None:
        rows = [
            [
                rate.id,
                f"{rate.pass_rate:.3f}",
                f"{int(rate.lower_bound * 1000) / 1000:.3f}",
                *map(str, (rate.ok, rate.fail, rate.unknown)),
                rate.title,
            ]
            for rate in rates
        ]
        yield TextTable(
            ("rule", "pass rate", "at least", "ok", "fail", "unknown", ""), rows[:most], max(0, len(rows) - most)
        )


def aligned(listed: TextTable) -> Iterator[str]:
    """For a terminal."""
    rows = [listed.head, *listed.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if listed.left_out:
        yield f"and {listed.left_out:,} more, in report.json"


def diff_lines(report: Report) -> list[str]:
    """For a terminal alone."""
    if not (report.divergence and report.diff):
        return []
    title = f"Call {report.divergence.call}, as recorded (-) and now (+):"
    return [title, *(f"  {line}" for line in report.diff.split("\n")), ""]
