"""Words that the formats of a report share."""

from collections.abc import Iterator

from qualify.base.text import dollars
from qualify.report.model import AgentSpending, Report
from qualify.report.parts import TextTable

REHEARSAL_SCOPE = "This was a rehearsal with a scripted model: it says nothing about any real one."
REPLAY_SCOPE = "This was a replay of recorded replies: it says nothing about any model today."

LADDER = {
    "requested": "Was a model requested?",
    "completed": "Did a call complete?",
    "worked": "Did a resident work on this request?",
    "exchanged": "Did residents exchange information?",
}


def yes_no(value: bool | None) -> str:
    """Put one step of the ladder into words."""
    if value is None:
        return "not shown by this kind of run"
    return "yes" if value else "no"


TOKEN_COLUMNS = ("calls", "tokens in", "tokens out", "committed")


def token_cells(calls: int, input_tokens: int, output_tokens: int, committed_usd: float) -> list[str]:
    """Return one row's cells under TOKEN_COLUMNS."""
    return [f"{calls:,}", f"{input_tokens:,}", f"{output_tokens:,}", dollars(committed_usd)]


def spending_tables(report: Report, most: int) -> Iterator[TextTable]:
    """Yield where the money went: by model and by agent, where that says something, and as the report's parts add."""
    if len(report.models) > 1:
        rows = [
            [row.model, row.provider, *token_cells(row.calls, row.input_tokens, row.output_tokens, row.committed_usd)]
            for row in report.models
        ]
        yield TextTable.of(("model", "provider", *TOKEN_COLUMNS), rows, most)
    agents = report.agents or []
    if len(agents) > 1 or any(agent.tools or not agent.inferred for agent in agents):
        if len(agents) > most:
            agents = sorted(agents, key=lambda agent: -agent.committed_usd)
        yield TextTable.of(
            ("agent", "calls", "committed", "models", "tools asked for"), list(map(_agent_row, agents)), most
        )
    for part in report.parts:
        yield from part.spending_tables(report, most)


def _agent_row(agent: AgentSpending) -> list[str]:
    name = f"{agent.name} (inferred)" if agent.inferred else agent.name
    return [name, f"{agent.calls:,}", dollars(agent.committed_usd), ", ".join(agent.models), ", ".join(agent.tools)]


def score_line(report: Report) -> str:
    """Return the sentence that says what the report's score means, or nothing if no part has one."""
    return next(filter(None, (part.score_line(report) for part in report.parts)), "")


def aligned(listed: TextTable) -> Iterator[str]:
    """Yield a table's lines for a terminal, with its columns lined up."""
    rows = [listed.head, *listed.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    if listed.left_out:
        yield f"and {listed.left_out:,} more, in report.json"
