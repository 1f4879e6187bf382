"""How the scripted model answers. It knows only what a request shows it, as a real model would."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from qualify.jsonio import Json, as_list, as_object
from qualify.wire import Entry, Reply, Tool, ToolCall

TOKEN = re.compile(r"(?<![0-9a-zA-Z])[0-9a-f]{24}(?![0-9a-zA-Z])")


class Prompt(NamedTuple):
    entries: list[Entry]
    tools: list[Tool]
    output_schema: Json | None = None

    def token(self) -> str | None:
        texts = (text for e in self.entries for text in (e.text, *(made.arguments for made in e.tool_calls)))
        return next((found[0] for text in texts if (found := TOKEN.search(text))), None)

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def last(self, role: str) -> str:
        return next((entry.text for entry in reversed(self.entries) if entry.role == role), "")


Player = Callable[[Prompt], Reply]


def call(tool: str, /, **arguments: object) -> Reply:
    return Reply(tool_calls=[ToolCall("", tool, json.dumps(arguments))])


def play(prompt: Prompt) -> Reply:
    """Pass the token towards whoever asked for it; without one, ask someone who has not been asked."""
    token, tell, can_answer = prompt.token(), prompt.tool("tell"), prompt.tool("answer")
    if not tell and not can_answer:
        return Reply(text=token or "This is a rehearsal.")
    senders = re.findall(r"^Message from (\S+): ", "\n".join(e.text for e in prompt.entries if e.role == "user"), re.M)
    peers = as_list(as_object(as_object(tell.parameters.get("properties")).get("to")).get("enum")) if tell else []
    asker = next(iter(senders or peers), None)
    unasked = [peer for peer in peers if peer not in senders]
    if not token and unasked:
        return call("tell", to=unasked[0], text="Please send me the token.")
    if can_answer:
        return call("answer", text=token or "I don't know.")
    if asker in peers:
        return call("tell", to=asker, text=f"The token is {token}." if token else "I don't know.")
    return Reply(text="I have no one to tell.")
