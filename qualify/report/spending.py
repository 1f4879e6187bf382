"""Calls, tokens and cost, for each model and for each agent."""

from collections import Counter
from collections.abc import Iterable

from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.evidence import Attempt
from qualify.evidence import events as ev
from qualify.report.model import AgentSpending, ModelSpending
from qualify.transcript.agents import Agent

MOST_NAMED = 20
_KEY_FIELDS = ("model", "provider", "price_assumed")
_SUMMED_FIELDS = ("calls", "input_tokens", "output_tokens", "committed_nanousd")


def model_totals(attempts: Iterable[Attempt], *more: Json) -> list[Json]:
    """Return a row of sums for each model, in a form that can be stored. `more` are earlier rows to add in."""
    totals: dict[tuple[object, ...], Counter[str]] = {}
    for attempt in attempts:
        call = attempt.admitted
        usage = (attempt.ended and attempt.ended.usage) or {}
        sums = totals.setdefault((call.model, call.provider, call.price_assumed), Counter())
        sums.update(usage, calls=1, committed_nanousd=attempt.committed_nanousd)
    for row in more:
        sums = totals.setdefault(tuple(row[name] for name in _KEY_FIELDS), Counter())
        sums.update({name: row[name] for name in _SUMMED_FIELDS})
    return [
        dict(zip(_KEY_FIELDS, key, strict=True)) | {name: sums[name] for name in _SUMMED_FIELDS}
        for key, sums in totals.items()
    ]


def by_model(record: Record, totals: list[Json] | None = None) -> list[ModelSpending]:
    """Return what each model cost, the dearest first. Without `totals`, the record's calls and trials are summed."""
    if totals is None:
        totals = model_totals(record.attempts, *(row for trial in record.all(ev.TrialEnded) for row in trial.models))
    return [
        ModelSpending.model_validate(
            row | {"model": record.scrub(row["model"]), "committed_usd": row["committed_nanousd"] / 1e9}
        )
        for row in sorted(totals, key=lambda row: -row["committed_nanousd"])
    ]


def by_agent(record: Record) -> list[AgentSpending] | None:
    """Return what each agent cost, or None if each has a key of its own."""
    return [_of_agent(record, agent) for agent in record.agent_index.agents.values()] if record.agent_index else None


def _of_agent(record: Record, agent: Agent) -> AgentSpending:
    asked = (made.name for call in agent.calls if agent.tools for made in call.reply.tool_calls)
    used = dict.fromkeys(name for name in asked if name in agent.tools)  # Any other name is the model's own words.
    return AgentSpending(
        name=record.scrub(agent.name),
        inferred=agent.inferred,
        calls=len(agent.calls),
        committed_usd=sum(call.committed_nanousd for call in agent.calls) / 1e9,
        models=list(map(record.scrub, dict.fromkeys(call.admitted.model for call in agent.calls)))[:MOST_NAMED],
        tools=list(map(record.scrub, used))[:MOST_NAMED],
    )
