"""What a built-in resident does next, as a pure function of what it has just observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.wire import CLIENTS, Reply, Tool, ToolCall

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


Think = Callable[[Mind, Observation], tuple[Mind, Intent]]


def think(mind: Mind, observation: Observation) -> tuple[Mind, Intent]:
    match observation:
        case Woken(turn):
            message = CLIENTS[mind.api].user_message(_prompt(turn))
            mind = replace(mind, history=(*mind.history, message), pending=(), calls=(), tools=(), done=False)
        case CallFailed(error):
            return mind, _end(mind, error)
        case Replied(reply):
            calls = _named(reply.tool_calls, len(mind.history))
            history = (*mind.history, *CLIENTS[mind.api].echo(replace(reply, tool_calls=list(calls))))
            mind = replace(mind, history=history, pending=calls, calls=(*mind.calls, reply.id), done=not calls)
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


def _named(calls: list[ToolCall], position: int) -> tuple[ToolCall, ...]:
    """Some servers give tool calls no id, yet every server wants one back."""
    return tuple(call._replace(id=call.id or f"call_{position}_{index}") for index, call in enumerate(calls))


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
