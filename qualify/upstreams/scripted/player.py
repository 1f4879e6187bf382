"""How the scripted model answers. It knows only what a request shows it, as a real model would."""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qualify.base.jsonio import Json, as_list, as_object
from qualify.wire import Entry, Reply, Tool, ToolCall

TOKEN = re.compile(r"(?<![0-9a-zA-Z])[0-9a-f]{24}(?![0-9a-zA-Z])")


class Prompt(NamedTuple):
    entries: list[Entry]
    tools: list[Tool]
    output_schema: Json | None = None

    def texts(self) -> Iterator[str]:
        return (text for e in self.entries for text in (e.text, *(made.arguments for made in e.tool_calls)))

    def token(self) -> str | None:
        return next((found[0] for text in self.texts() if (found := TOKEN.search(text))), None)

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def last(self, role: str) -> str:
        return next((entry.text for entry in reversed(self.entries) if entry.role == role), "")


Player = Callable[[Prompt], Reply]


def call(tool: str, /, **arguments: object) -> Reply:
    return Reply(tool_calls=[ToolCall("", tool, json.dumps(arguments))])


def solve(text: str) -> str | None:
    """All that the scripted model can work out for itself: one sum, difference or product."""
    found = re.search(r"(-?\d{1,30}) ?([-+*]) ?(-?\d{1,30})\s*(\?|$)", text, re.ASCII)
    if not found:
        return None
    a, b = int(found[1]), int(found[3])
    return str({"+": a + b, "-": a - b, "*": a * b}[found[2]])


def play(prompt: Prompt) -> Reply:
    """Pass what is wanted towards whoever asked for it; without it, ask someone who has not been asked."""
    heard = [entry.text for entry in prompt.entries if entry.role == "user"] or [""]
    task = re.sub(r"^Message from \S+: (.*)[\s\S]*", r"\1", heard[0])
    if echo := re.search(r"exactly this text: (\S+)", task):
        return call("answer", text=echo[1]) if prompt.tool("answer") else Reply(text=echo[1])
    token, result, tell, can_answer = prompt.token(), solve(task), prompt.tool("tell"), prompt.tool("answer")
    if not tell and not can_answer:
        return Reply(text=result or token or "This is a rehearsal.")
    senders = re.findall(r"^Message from (\S+): ", "\n".join(heard), re.MULTILINE)
    peers = as_list(as_object(as_object(tell.parameters.get("properties")).get("to")).get("enum")) if tell else []
    unasked, asker = [peer for peer in peers if peer not in senders], next(iter(senders or peers), None)
    if unasked and (can_answer and not senders if result else not token):  # Whoever takes a sum has it checked once.
        return call("tell", to=unasked[0], text=task if result else "Please send me the token.")
    if can_answer:
        return call("answer", text=result or token or "I don't know.")
    if asker in peers:
        return call("tell", to=asker, text=result or (f"The token is {token}." if token else "I don't know."))
    return Reply(text="I have no one to tell.")
