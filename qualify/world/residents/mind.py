"""What a built-in resident does next, as a pure function of what it has just observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.wire import CLIENTS, Reply, Tool, ToolCall
from qualify.world.residents.history import HISTORY_VERSION, mended, with_own_ids

MAX_REPLIES_PER_TURN = 5  # A model that has been told four times what was wrong will not get it right.


class Woken(NamedTuple):
    turn: Json


class Replied(NamedTuple):
    reply: Reply


class CallFailed(NamedTuple):
    error: str


class Acted(NamedTuple):
    result: Json


class CallModel(NamedTuple):
    body: Json


class Act(NamedTuple):
    tool: str
    arguments: str


class EndTurn(NamedTuple):
    receipt: Json
    error: str = ""


Observation = Woken | Replied | CallFailed | Acted
Intent = CallModel | Act | EndTurn


@dataclass(frozen=True)
class Mind:
    """One conversation. A resident keeps one for each request, so that requests never see each other."""

    briefing: Json
    api: str
    model: str
    sampling: Json
    history: tuple[Json, ...] = ()
    pending: tuple[ToolCall, ...] = ()
    calls: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    done: bool = False
    call_ids: frozenset[str] = frozenset()
    history_version: int = HISTORY_VERSION


Think = Callable[[Mind, Observation], tuple[Mind, Intent]]


def think(mind: Mind, observation: Observation) -> tuple[Mind, Intent]:
    match observation:
        case Woken(turn):
            client = CLIENTS[mind.api]
            between = client.before_user(mind.history) if mind.history_version > 1 else []
            history = (*mind.history, *between, client.user_message(_prompt(turn)))
            mind = replace(mind, history=history, pending=(), calls=(), tools=(), done=False)
        case CallFailed(error):
            return mind, _end(mind, error)
        case Replied(reply):
            calls, echo = _echoed(mind, reply)
            mind = replace(mind, history=(*mind.history, *echo), call_ids=mind.call_ids | {call.id for call in calls})
            mind = replace(mind, pending=calls, calls=(*mind.calls, reply.id), done=not calls)
        case Acted(result):
            call = mind.pending[0]
            text = result["detail"] if result["ok"] else f"Rejected: {result['detail']}. Try again."
            mind = replace(
                mind,
                history=(*mind.history, CLIENTS[mind.api].tool_result(call, text)),
                pending=mind.pending[1:],
                tools=(*mind.tools, call.name),
                done=mind.done or result["code"] in ("ok", "request_closed", "no_such_turn", "too_many_hops"),
            )
    return mind, _next(mind)


def _next(mind: Mind) -> Intent:
    if mind.pending:
        return Act(mind.pending[0].name, mind.pending[0].arguments)
    if mind.done:
        return _end(mind)
    if len(mind.calls) >= MAX_REPLIES_PER_TURN:
        return _end(mind, f"every action in {MAX_REPLIES_PER_TURN} replies was rejected")
    instructions, tools = mind.briefing["instructions"], _tools(mind.briefing)
    return CallModel(CLIENTS[mind.api].request(mind.model, instructions, list(mind.history), tools, mind.sampling))


def _end(mind: Mind, error: str = "") -> EndTurn:
    return EndTurn({"calls": list(mind.calls), "tools": list(mind.tools)}, error)


def _echoed(mind: Mind, reply: Reply) -> tuple[tuple[ToolCall, ...], list[Json]]:
    """A reply's tool calls, each with an id, and the reply as history. Strict templates refuse an empty message."""
    echo = CLIENTS[mind.api].echo
    if mind.history_version == 1:
        calls = tuple(c._replace(id=c.id or f"call_{len(mind.history)}_{n}") for n, c in enumerate(reply.tool_calls))
        return calls, echo(replace(reply, tool_calls=list(calls)))
    calls = with_own_ids(reply.tool_calls, mind.call_ids)
    return calls, echo(mended(replace(reply, tool_calls=list(calls)))) if calls or reply.text.strip() else []


def _prompt(turn: Json) -> str:
    lines = [
        f"Message from {item['from']}: {item['text']}" if item["kind"] == "message" else item["text"]
        for item in turn["deliveries"]
    ]
    return "\n".join([*lines, turn["reminder"]]).rstrip("\n")


def _tools(briefing: Json) -> list[Tool]:
    def tool(name: str, description: str, **properties: Json) -> Tool:
        return Tool(name, description, {"type": "object", "properties": properties, "required": list(properties)})

    text = {"type": "string"}
    tools = []
    if briefing["peers"]:
        to = {"type": "string", "enum": briefing["peers"]}
        tools.append(tool("tell", "Send a private message to another resident.", to=to, text=text))
    if briefing["can_answer"]:
        tools.append(tool("answer", "Give the final answer to the request.", text=text))
    return tools


class Memory:
    """The conversations of one resident. Those whose requests have closed are dropped when its next turn starts."""

    def __init__(self, blank: Mind) -> None:
        self._blank = blank
        self._minds: dict[tuple[str, ...], Mind] = {}

    def recall(self, turn: Json) -> Mind:
        still_open = set(turn["open_requests"])
        self._minds = {key: kept for key, kept in self._minds.items() if still_open.intersection(key)}
        return self._minds.get(tuple(turn["requests"]), self._blank)

    def keep(self, turn: Json, mind: Mind) -> None:
        self._minds[tuple(turn["requests"])] = mind
