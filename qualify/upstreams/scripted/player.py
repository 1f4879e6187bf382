"""How the scripted model answers. It knows only what a request shows it, as a real model would."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qualify.base.jsonio import Json, as_list, as_object
from qualify.wire import Entry, Reply, Tool, ToolCall

# A handoff's token: 24 hex digits that stand by themselves.
TOKEN = re.compile(r"(?<![0-9a-zA-Z])[0-9a-f]{24}(?![0-9a-zA-Z])")


class Prompt(NamedTuple):
    """What a request shows the scripted model, whichever API it came on."""

    entries: list[Entry]
    tools: list[Tool]
    output_schema: Json | None = None

    def texts(self) -> Iterator[str]:
        """Yield the text of every message, and the arguments of every tool call."""
        return (text for e in self.entries for text in (e.text, *(made.arguments for made in e.tool_calls)))

    def token(self) -> str | None:
        """Return the first handoff token in the conversation."""
        return next((found[0] for text in self.texts() if (found := TOKEN.search(text))), None)

    def tool(self, name: str) -> Tool | None:
        """Return the tool of this name, if it is on offer."""
        return next((tool for tool in self.tools if tool.name == name), None)

    def last(self, role: str) -> str:
        """Return the text of the latest message in this role, or "" if there is none."""
        return next((entry.text for entry in reversed(self.entries) if entry.role == role), "")


Player = Callable[[Prompt], Reply]


def call(tool: str, /, **arguments: object) -> Reply:
    """Return a reply that calls one tool."""
    return Reply(tool_calls=[ToolCall("", tool, json.dumps(arguments))])


def solve(text: str) -> str | None:
    """Answer the sum, difference or product that a text asks for. The scripted model can work out nothing else."""
    found = re.search(r"(-?\d{1,30}) ?([-+*]) ?(-?\d{1,30})\s*(\?|$)", text, re.ASCII)
    if not found:
        return None
    a, b = int(found[1]), int(found[3])
    return str({"+": a + b, "-": a - b, "*": a * b}[found[2]])


def play(prompt: Prompt) -> Reply:
    """Give the scripted model's default reply, which is enough to pass the built-in workloads.

    It passes what is wanted towards whoever asked for it. If it lacks that, it asks a peer that it has not heard from.
    """
    heard = [entry.text for entry in prompt.entries if entry.role == "user"] or [""]
    task = re.sub(r"^Message from \S+: (.*)[\s\S]*", r"\1", heard[0])
    can_answer = prompt.tool("answer") is not None
    if echo := re.search(r"exactly this text: (\S+)", task):
        return call("answer", text=echo[1]) if can_answer else Reply(text=echo[1])

    token = prompt.token()
    result = solve(task)
    tell = prompt.tool("tell")
    if not tell and not can_answer:
        return Reply(text=result or token or "This is a rehearsal.")

    senders = re.findall(r"^Message from (\S+): ", "\n".join(heard), re.MULTILINE)
    peers = as_list(as_object(as_object(tell.parameters.get("properties")).get("to")).get("enum")) if tell else []
    unasked = [peer for peer in peers if peer not in senders]
    if unasked and result and can_answer and not senders:  # Whoever takes a sum has it checked once.
        return call("tell", to=unasked[0], text=task)
    if unasked and not result and not token:
        return call("tell", to=unasked[0], text="Please send me the token.")
    if can_answer:
        return call("answer", text=result or token or "I don't know.")
    asker = next(iter(senders or peers), None)
    if asker in peers:
        return call("tell", to=asker, text=result or (f"The token is {token}." if token else "I don't know."))
    return Reply(text="I have no one to tell.")
