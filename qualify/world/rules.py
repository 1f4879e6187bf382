"""The world as a pure step function: no I/O, no clock, no randomness. Replay is a fold of `step` over the evidence."""

import re
from collections.abc import Callable
from typing import Literal

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_text
from qualify.evidence import events as ev
from qualify.world.commands import COMMANDS
from qualify.world.spec import CALCULATOR
from qualify.world.state import Action, Episode, Letter, Snapshot, State, Turn

RULES_VERSION = 1  # Raise it when a step's result changes, so that a replay can say why it diverged.

MAX_TEXT_CHARS = 65_536
MAX_UNDELIVERED = 1000

Outcome = tuple[State, ev.Step]
Rules = Callable[[Episode, Snapshot, Action], tuple[Snapshot, ev.Step]]

_ARITHMETIC = re.compile(r"(-?[0-9]{1,30})\s*([-+*])\s*(-?[0-9]{1,30})")  # Such as "2 + 3".


class _Rejected(Exception):
    """The rules do not allow an action. The detail is for the actor to read."""

    def __init__(self, code: str, detail: str) -> None:
        self.code, self.detail = code, detail


def step(setting: Episode, before: Snapshot, action: Action) -> tuple[Snapshot, ev.Step]:
    """Apply one action, and return the new snapshot and exactly one event. A rejected action changes no state."""
    try:
        state, event = _ACTIONS[action.name](setting, before.state, action)
    except _Rejected as rejection:
        turn = as_text(action.input.get("turn"))
        owned = turn in before.state.turns and before.state.turns[turn].resident == action.actor
        output = {"ok": False, "code": rejection.code, "detail": rejection.detail}
        state = before.state
        event = ev.ActionRejected(turn=turn if owned else None, result_code=rejection.code, output=output)
    after = Snapshot(state, before.digest if state is before.state else state.digest(), before.time + 1)
    event.actor, event.action_name, event.input = action
    event.episode_id, event.simulation_time = setting.episode_id, after.time
    event.input_digest, event.state_before, event.state_after = jsonio.digest(action.input), before.digest, after.digest
    return after, event


def tool_action(actor: str, turn: object, tool: object, arguments: object) -> Action:
    """Return the action for a resident's use of a tool.

    A tool's name comes from a model, so any name but the world's own is content, and stays out of the action's name.
    """
    name = tool if tool in ("tell", "answer") else "unknown_tool"
    return Action(actor, str(name), {"turn": turn, "tool": tool, "arguments": arguments})


def receipt_digest(entry: object) -> str:
    """Return what is stored for a receipt's entry: a digest, since a model may put anything in a tool's name."""
    return jsonio.digest(entry)[:16]


def _join(setting: Episode, state: State, action: Action) -> Outcome:
    """Let a resident in, and give it its briefing."""
    name = action.actor
    if name not in setting.spec.residents or name in state.exited:
        raise _Rejected("not_a_resident", "this world has no such living resident")
    briefing = {
        "name": name,
        "instructions": setting.fill(setting.spec.residents[name].instructions),
        "peers": setting.spec.peers(name),
        "can_answer": name == setting.spec.entry,
    }
    joined = state if name in state.joined else state._replace(joined=(*state.joined, name))
    return joined, ev.ResidentJoined(output=briefing)


def _exit(setting: Episode, state: State, action: Action) -> Outcome:
    return state._replace(exited=(*state.exited, action.actor)), ev.ResidentExited(reason=action.input["reason"])


def _request(setting: Episode, state: State, action: Action) -> Outcome:
    """Open a client's request for the entry resident. One to the calculator is answered on the spot."""
    text = action.input["text"]
    request = f"r{state.request_count + 1}"
    trace_id = setting.trace_id(request)
    state = state._replace(request_count=state.request_count + 1)
    if action.input["model"] == CALCULATOR:
        return state, ev.CalculatorAnswered(request=request, trace_id=trace_id, output={"text": _calculate(text)})
    state = _add_to_inbox(state, Letter(request, action.actor, setting.spec.entry, text, (request,), 0))
    opened = ev.RequestOpened(request=request, trace_id=trace_id, to=setting.spec.entry)
    return state._replace(open_requests=(*state.open_requests, request)), opened


def _calculate(question: str) -> str:
    found = _ARITHMETIC.search(question[:1000])
    if not found:
        raise _Rejected("not_arithmetic", f"the model {CALCULATOR!r} answers only questions like 'What is 2 + 3?'")
    a, b = int(found[1]), int(found[3])
    return str({"+": a + b, "-": a - b, "*": a * b}[found[2]])


def _add_to_inbox(state: State, item: Letter) -> State:
    if len(item.text) > MAX_TEXT_CHARS:
        raise _Rejected("too_long", f"the text is longer than {MAX_TEXT_CHARS} characters")
    if len(state.inbox) >= MAX_UNDELIVERED:
        raise _Rejected("inbox_full", f"{MAX_UNDELIVERED} requests and messages are already waiting")
    return state._replace(inbox=(*state.inbox, item), history=jsonio.digest([state.history, item])[:32])


def _close(setting: Episode, state: State, action: Action) -> Outcome:
    request = action.input["request"]
    return _without_request(state, request), ev.RequestClosed(request=request, reason=action.input["reason"])


def _without_request(state: State, request: str) -> State:
    if request not in state.open_requests:
        raise _Rejected("request_closed", "that request is no longer open")
    return state._replace(open_requests=tuple(other for other in state.open_requests if other != request))


def _start_turn(setting: Episode, state: State, action: Action) -> Outcome:
    """Open a turn with the letters of up to `batch` conversations, or with none if the resident begins it itself."""
    name = action.actor
    by_itself = action.input.get("self", False)
    if name not in state.joined or name in state.exited:
        raise _Rejected("not_joined", "join before taking a turn")
    if sum(turn.resident == name for turn in state.turns.values()) >= MAX_UNDELIVERED:
        raise _Rejected("too_many_turns", "end a turn before taking another")
    ready = [] if by_itself else state.ready(name)
    threads = list(dict.fromkeys(item.requests for item in ready))[: action.input.get("batch", 1)]
    items = [item for item in ready if item.requests in threads]
    if not items and not by_itself:
        raise _Rejected("nothing_to_deliver", "no request or message is waiting")
    requests = tuple(dict.fromkeys(request for item in items for request in item.requests))
    turn = f"t{sum(state.turns_taken.values()) + 1}"
    taken = [item.id for item in items]
    state = state._replace(
        inbox=tuple(item for item in state.inbox if item.id not in taken),
        turns={**state.turns, turn: Turn(name, requests, max((item.hops for item in items), default=0))},
        turns_taken={**state.turns_taken, name: state.turns_taken.get(name, 0) + 1},
    )
    observation = {
        "turn": turn,
        "deliveries": [_delivery(item) for item in items],
        "reminder": setting.fill(setting.spec.residents[name].reminder) if any(item.hops for item in items) else "",
        "requests": list(requests),
        "open_requests": list(state.open_requests),
    }
    return state, ev.TurnStarted(
        turn=turn,
        trigger=_trigger(items),
        delivered=taken,
        requests=list(requests),
        output=observation,
    )


def _trigger(delivered: list[Letter]) -> Literal["self", "peer", "request"]:
    """Return what a turn was started by."""
    if not delivered:
        return "self"
    return "peer" if all(item.hops for item in delivered) else "request"


def _delivery(item: Letter) -> Json:
    kind = "message" if item.hops else "request"
    return {"id": item.id, "kind": kind, "from": item.sender, "text": item.text, "requests": list(item.requests)}


def _actors_turn(state: State, action: Action) -> tuple[str, Turn]:
    """Return the turn that an action names, with its id. Reject it unless it is open and the actor's own."""
    turn_id = as_text(action.input.get("turn"))
    turn = state.turns.get(turn_id)
    if turn is None or turn.resident != action.actor:
        raise _Rejected("no_such_turn", "that is not an open turn of yours")
    return turn_id, turn


def _read_arguments(action: Action, *required: str) -> Json:
    """Return a tool's arguments. Reject them unless each required one is a string."""
    arguments = action.input.get("arguments")
    try:
        parsed = arguments if isinstance(arguments, dict) else jsonio.load_object(as_text(arguments))
    except ValueError:
        raise _Rejected("bad_arguments", "the arguments must be a JSON object") from None
    for name in required:
        if not isinstance(parsed.get(name), str):
            raise _Rejected("bad_arguments", f"the argument {name!r} must be a string")
    return parsed


def _requests_served(turn: Turn, arguments: Json) -> tuple[str, ...]:
    """Return the requests that an action is for: all of its turn's, unless it names one."""
    named = arguments.get("request")
    return (named,) if named in turn.requests else turn.requests


def _tell(setting: Episode, state: State, action: Action) -> Outcome:
    """Send a private message to a peer."""
    turn_id, turn = _actors_turn(state, action)
    arguments = _read_arguments(action, "to", "text")
    peers = setting.spec.peers(action.actor)
    to = arguments["to"]
    message = f"m{state.message_count + 1}"
    if to not in peers:
        code = "not_allowed" if to in setting.spec.residents else "unknown_recipient"
        raise _Rejected(code, f"you may message only: {', '.join(peers) or 'no one'}")
    if turn.hops >= setting.spec.max_hops:
        raise _Rejected("too_many_hops", f"this conversation has reached its limit of {setting.spec.max_hops} messages")
    item = Letter(message, action.actor, to, arguments["text"], _requests_served(turn, arguments), turn.hops + 1)
    pair = (min(action.actor, to), max(action.actor, to))
    state = _add_to_inbox(state, item)._replace(
        message_count=state.message_count + 1, spoke=tuple(sorted({*state.spoke, pair}))
    )
    output = {"ok": True, "code": "ok", "detail": f"sent to {to}"}
    return state, ev.MessageStored(
        turn=turn_id, message=message, to=to, text=item.text, requests=list(item.requests), output=output
    )


def _answer(setting: Episode, state: State, action: Action) -> Outcome:
    """Close a request with the entry resident's answer."""
    turn_id, turn = _actors_turn(state, action)
    if action.actor != setting.spec.entry:
        raise _Rejected("unknown_tool", "you have no tool of that name")
    arguments = _read_arguments(action, "text")
    requests = _requests_served(turn, arguments)
    if len(requests) != 1:
        raise _Rejected("which_request", "name one of this turn's requests in the argument 'request'")
    state = _without_request(state, requests[0])._replace(
        history=jsonio.digest([state.history, arguments["text"]])[:32]
    )
    output = {"ok": True, "code": "ok", "detail": "answered"}
    return state, ev.RequestAnswered(turn=turn_id, request=requests[0], text=arguments["text"], output=output)


def _unknown_tool(setting: Episode, state: State, action: Action) -> Outcome:
    raise _Rejected("unknown_tool", "you have no tool of that name")


def _end_turn(setting: Episode, state: State, action: Action) -> Outcome:
    """End a turn, whether its resident ends it or the world cuts it off."""
    turn_id, turn = _actors_turn(state, action)
    traces = [setting.trace_id(request) for request in turn.requests]
    cut_off = action.name == "cut_turn"
    error = as_text(action.input.get("error"))
    receipt = action.input.get("receipt")
    if receipt is not None:
        if not isinstance(receipt, dict):
            raise _Rejected("bad_receipt", "a receipt is an object with the lists 'calls' and 'tools'")
        receipt = {part: list(map(receipt_digest, as_list(receipt.get(part)))) for part in ("calls", "tools")}
    still_open = {key: other for key, other in state.turns.items() if key != turn_id}
    return state._replace(turns=still_open), ev.TurnEnded(
        turn=turn_id,
        resident=action.actor,
        trace_id=traces[0] if traces else None,
        links=traces[1:],
        receipt=receipt,
        failed=bool(error),
        error=error,
        cut_off=cut_off,
        owes_receipt=not cut_off or not action.input["after_answer"],
        output={"ok": True},
    )


def _command(setting: Episode, state: State, action: Action) -> Outcome:
    command = as_text(action.input.get("command"))
    if command not in COMMANDS:
        raise _Rejected("unknown_command", f"the commands are: {', '.join(COMMANDS)}")
    return state, ev.CommandRun(command=command, output=COMMANDS[command](setting.spec, state))


_ACTIONS: dict[str, Callable[[Episode, State, Action], Outcome]] = {
    "join": _join,
    "exit": _exit,
    "request": _request,
    "close_request": _close,
    "start_turn": _start_turn,
    "tell": _tell,
    "answer": _answer,
    "unknown_tool": _unknown_tool,
    "end_turn": _end_turn,
    "cut_turn": _end_turn,
    "command": _command,
}
