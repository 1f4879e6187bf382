"""Making what a model said fit to be sent back. Servers parse history, and refuse much that their own models write."""

import itertools
import re
from collections.abc import Collection
from dataclasses import replace

from qualify.base import jsonio
from qualify.wire import Reply, ToolCall

HISTORY_VERSION = 2  # Version 1 sent replies back as they came. Only the replay of a run that it recorded still does.


def with_own_ids(calls: list[ToolCall], taken: Collection[str]) -> tuple[ToolCall, ...]:
    """Return the tool calls, each with an id that no other has.

    Some servers give no id, or the same one every time. A new id has nine letters and digits, as Mistral's templates
    want.
    """
    used = {"", *taken}
    fresh = (name for number in itertools.count(1) if (name := f"call{number:05}") not in used)
    named = []
    for call in calls:
        named.append(call._replace(id=next(fresh)) if call.id in used else call)
        used.add(named[-1].id)
    return tuple(named)


def mended(reply: Reply) -> Reply:
    """Return the reply for the history, with tool names and arguments that a server would refuse replaced.

    The world still gets each call as it came, and its result tells the model what was wrong.
    """
    return replace(reply, tool_calls=list(map(_mended_call, reply.tool_calls)))


def _mended_call(call: ToolCall) -> ToolCall:
    name = call.name if re.fullmatch("[a-zA-Z0-9_-]{1,64}", call.name) else "invalid_tool"
    try:
        jsonio.load_object(call.arguments, strict=True)
    except ValueError:
        return ToolCall(call.id, name, "{}")
    return call._replace(name=name)
