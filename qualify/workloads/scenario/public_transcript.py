"""A run's transcript as users get it: from `Report.transcript()`, and as JSON in QUALIFY_TRANSCRIPT.

This is a stored format. Fields may be added, and any other change needs a new version.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.checks import Record
from qualify.observer.values import bounded
from qualify.report.model import ReportModel
from qualify.tools.use import ToolOutcome, ToolUse
from qualify.transcript import ModelCall
from qualify.wire import Entry
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.turns import turn_at


class TranscriptTurn(ReportModel):
    """What the user said, and the reply. That is None if none came."""

    user: str
    reply: str | None


class TranscriptMessage(ReportModel):
    """One message that a model was shown."""

    role: str
    text: str


class TranscriptCall(ReportModel):
    """One of the crew's model calls."""

    number: int
    turn: int | None  # From 1.
    agent: str
    model: str
    outcome: Literal["completed", "failed", "cancelled"]
    usd: float
    messages: list[TranscriptMessage]  # Only those that the agent's last call did not have, since history repeats.
    reply: str
    asked_for: list[str]  # The names of tools.


class TranscriptTool(ReportModel):
    """One use of a tool."""

    name: str
    agent: str | None  # None if it is not known who asked for it.
    call: int | None
    turn: int | None
    arguments: Json
    result: Any  # For one that raised, its error's message.
    outcome: ToolOutcome
    observed: bool
    stubbed: bool


class RunTranscript(ReportModel):
    """What was said and done in one run of a scenario, each list in the order in which it happened."""

    version: Literal[1] = 1
    turns: list[TranscriptTurn]
    calls: list[TranscriptCall] | None  # None for a service that is not metered, where an empty list would mislead.
    tools: list[TranscriptTool] | None

    def to_json(self) -> str:
        return jsonio.dumps(self.model_dump()).decode()  # Pydantic's own writer refuses a lone surrogate.


def transcript_of(record: Record) -> RunTranscript:
    index = FactIndex.of(record)
    turns = [TranscriptTurn.model_construct(user=turn.said.text, reply=turn.reply) for turn in index.turns]
    if not index.scenario.is_metered:
        return RunTranscript.model_construct(turns=turns, calls=None, tools=None)
    tools = [_tool(index, use) for use in index.tools.all]
    return RunTranscript.model_construct(turns=turns, calls=list(_calls(index)), tools=tools)


def _turn_number(index: FactIndex, seq: int) -> int | None:
    turn = turn_at(index.turns, seq)
    return turn.number if turn else None


def _calls(index: FactIndex) -> Iterator[TranscriptCall]:
    last_shown: dict[str, Counter[Entry]] = {}
    for call in index.calls:
        agent = index.agent(call).name
        messages = call.messages
        yield _call(index, call, list(_new(messages, last_shown.get(agent, Counter()))))
        last_shown[agent] = Counter(messages)


def _new(messages: list[Entry], old: Counter[Entry]) -> Iterator[TranscriptMessage]:
    for entry in messages:
        old[entry] -= 1
        if old[entry] < 0 and entry.text:
            yield TranscriptMessage.model_construct(role=entry.role, text=entry.text)


def _call(index: FactIndex, call: ModelCall, messages: list[TranscriptMessage]) -> TranscriptCall:
    return TranscriptCall.model_construct(
        number=call.number,
        turn=_turn_number(index, call.admitted.seq),
        agent=index.agent(call).name,
        model=call.admitted.model,
        outcome=call.ended.outcome if call.ended else "cancelled",
        usd=call.cost_nanousd / 1e9,
        messages=messages,
        reply=call.reply.answer,
        asked_for=[asked.name for asked in call.reply.tool_calls],
    )


def _tool(index: FactIndex, use: ToolUse) -> TranscriptTool:
    agents = {index.agent(call).name for call in use.askers}
    return TranscriptTool.model_construct(
        name=use.tool,
        agent=agents.pop() if len(agents) == 1 else None,
        call=use.askers[0].number if len(use.askers) == 1 else None,
        turn=_turn_number(index, use.events[0].seq),
        arguments=bounded(use.arguments)[0],  # A model may write NaN.
        result=use.result,
        outcome=use.outcome,
        observed=index.tools.observed_at(use.tool) is not None,
        stubbed=bool(use.started and use.started.stub),
    )
