"""What a built-in resident does next, as a pure function of what it has just observed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.wire import CLIENTS, Reply, Tool, ToolCall
from qualify.world.residents.history import HISTORY_VERSION, mended, with_own_ids

MAX_REPLIES_PER_TURN = 5  # A model that has been told four times what was wrong will not get it right.
_FINAL_CODES = ("ok", "request_closed", "no_such_turn", "too_many_hops")  # After these, trying again is no use.


class Woken(NamedTuple):
    """An observation: the world gave the resident a turn."""

    turn: Json


class Replied(NamedTuple):
    """An observation: the model replied."""

    reply: Reply


class CallFailed(NamedTuple):
    """An observation: the model call failed, retries included."""

    error: str


class Acted(NamedTuple):
    """An observation: the world accepted or rejected an action."""

    result: Json


class CallModel(NamedTuple):
    """An intent: send this request to the model."""

    body: Json


class Act(NamedTuple):
    """An intent: use a tool in the world."""

    tool: str
    arguments: str


class EndTurn(NamedTuple):
    """An intent: end the turn, with a receipt of its calls and tools."""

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
    pending: tuple[ToolCall, ...] = ()  # What the model asked for, and the world has yet to be sent.
    calls: tuple[str, ...] = ()  # The ids of this turn's replies.
    tools: tuple[str, ...] = ()  # The names of the tools tried in this turn.
    done: bool = False  # The turn ends once nothing is pending.
    call_ids: frozenset[str] = frozenset()  # Of every tool call in the history.
    history_version: int = HISTORY_VERSION


Think = Callable[[Mind, Observation], tuple[Mind, Intent]]


def think(mind: Mind, observation: Observation) -> tuple[Mind, Intent]:
    """Take in one observation. Return the mind as it is afterwards, and what it wants done next."""
    match observation:
        case Woken(turn):
            client = CLIENTS[mind.api]
            between = client.before_user(mind.history) if mind.history_version > 1 else []
            history = (*mind.history, *between, client.user_message(_prompt(turn)))
            mind = replace(mind, history=history, pending=(), calls=(), tools=(), done=False)
        case CallFailed(error):
            return mind, _end_turn(mind, error)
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
                done=mind.done or result["code"] in _FINAL_CODES,
            )
    return mind, _next_intent(mind)


def _next_intent(mind: Mind) -> Intent:
    if mind.pending:
        return Act(mind.pending[0].name, mind.pending[0].arguments)
    if mind.done:
        return _end_turn(mind)
    if len(mind.calls) >= MAX_REPLIES_PER_TURN:
        return _end_turn(mind, f"every action in {MAX_REPLIES_PER_TURN} replies was rejected")
    instructions, tools = mind.briefing["instructions"], _tools(mind.briefing)
    return CallModel(CLIENTS[mind.api].request(mind.model, instructions, list(mind.history), tools, mind.sampling))


def _end_turn(mind: Mind, error: str = "") -> EndTurn:
    return EndTurn({"calls": list(mind.calls), "tools": list(mind.tools)}, error)


def _echoed(mind: Mind, reply: Reply) -> tuple[tuple[ToolCall, ...], list[Json]]:
    """Return a reply's tool calls, each with an id, and the messages that it adds to the history."""
    echo = CLIENTS[mind.api].echo
    if mind.history_version == 1:
        calls = tuple(c._replace(id=c.id or f"call_{len(mind.history)}_{n}") for n, c in enumerate(reply.tool_calls))
        return calls, echo(replace(reply, tool_calls=list(calls)))
    calls = with_own_ids(reply.tool_calls, mind.call_ids)
    if not calls and not reply.text.strip():
        return calls, []  # Strict templates refuse an empty message.
    return calls, echo(mended(replace(reply, tool_calls=list(calls))))


def _prompt(turn: Json) -> str:
    """Return a turn's deliveries and reminder as one user message."""
    lines = [
        f"Message from {item['from']}: {item['text']}" if item["kind"] == "message" else item["text"]
        for item in turn["deliveries"]
    ]
    return "\n".join([*lines, turn["reminder"]]).rstrip("\n")


def _tools(briefing: Json) -> list[Tool]:
    """Return the tools that the resident may use: `tell` if it has peers, and `answer` if it takes requests."""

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
        """Return the conversation that a turn continues, or a blank one."""
        still_open = set(turn["open_requests"])
        self._minds = {key: kept for key, kept in self._minds.items() if still_open.intersection(key)}
        return self._minds.get(tuple(turn["requests"]), self._blank)

    def keep(self, turn: Json, mind: Mind) -> None:
        self._minds[tuple(turn["requests"])] = mind
