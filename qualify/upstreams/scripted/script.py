"""Replies that a user wrote for the scripted model."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from qualify.base.config import Table, load_toml
from qualify.upstreams.scripted.player import Player, Prompt, call
from qualify.wire import Entry, Reply

MOST_RULES = 10_000


class Rule(Table):
    when: str = ""
    role: Literal["user", "tool"] | None = None
    text: str = ""
    tool: str = ""
    arguments: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.tool and ("text" not in self.model_fields_set or self.arguments):
            raise ValueError("a reply needs text, or a tool for its arguments")
        return self


class Script(Table):
    version: Literal[1] = 1
    reply: Annotated[list[Rule], Field(min_length=1)]

    def before(self, fallback: Player) -> Player:
        """A player that gives the first reply that fits the request's last message."""

        def play(prompt: Prompt) -> Reply:
            # Claude Code puts a system message after the user's.
            last = next((entry for entry in reversed(prompt.entries) if entry.role != "system"), Entry("", ""))
            for rule in self.reply:
                if rule.when in last.text and rule.role in (None, last.role):
                    return Reply(
                        text=rule.text, tool_calls=call(rule.tool, **rule.arguments).tool_calls if rule.tool else []
                    )
            return fallback(prompt)

        return play


def load_script(path: Path) -> Script:
    return load_toml(path, Script, {"reply": MOST_RULES})
