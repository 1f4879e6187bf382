"""Making what a model said fit to be sent back. Servers parse history, and refuse much that their own models write."""

import itertools
import re
from collections.abc import Collection
from dataclasses import replace

from qualify.base import jsonio
from qualify.wire import Reply, ToolCall

HISTORY_VERSION = 2  # Version 1 sent replies back as they came. Only the replay of a run that it recorded still does.


def with_own_ids(calls: list[ToolCall], taken: Collection[str]) -> tuple[ToolCall, ...]:
    """Some servers give no id, or the same one every time. Mistral's templates want nine letters and digits."""
    used = {"", *taken}
    fresh = (name for number in itertools.count(1) if (name := f"call{number:05}") not in used)
    named = []
    for call in calls:
        named.append(call._replace(id=next(fresh)) if call.id in used else call)
        used.add(named[-1].id)
    return tuple(named)


def mended(reply: Reply) -> Reply:
    """The world still gets each call as it came, and its result tells the model what was wrong."""
    return replace(reply, tool_calls=list(map(_mended_call, reply.tool_calls)))


def _mended_call(call: ToolCall) -> ToolCall:
    name = call.name if re.fullmatch("[a-zA-Z0-9_-]{1,64}", call.name) else "invalid_tool"
    try:
        jsonio.load_object(call.arguments, strict=True)
    except ValueError:
        return ToolCall(call.id, name, "{}")
    return call._replace(name=name)
