"""Replies that a user wrote for the scripted model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from qualify.base.config import Table, load_toml
from qualify.upstreams.scripted.player import Player, Prompt, call
from qualify.wire import Entry, Reply
from qualify.wire.shapes import system_prompt

MOST_RULES = 10_000


class ScriptRule(Table):
    agent: str = ""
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
    reply: Annotated[list[ScriptRule], Field(min_length=1)]

    def before(
        self,
        fallback: Player,
        is_of: Callable[[str, str], bool],
        fill: Callable[[str, Prompt], str] = lambda text, prompt: text,
    ) -> Player:
        """A player that gives the first reply that fits. `is_of` says whether a system prompt is a named agent's."""

        def play(prompt: Prompt) -> Reply:
            def filled(value: Any) -> Any:
                if isinstance(value, dict):
                    return {name: filled(part) for name, part in value.items()}
                if isinstance(value, list):
                    return list(map(filled, value))
                return fill(value, prompt) if isinstance(value, str) else value

            last, system = prompt.entries[-1] if prompt.entries else Entry("", ""), system_prompt(prompt.entries)
            for rule in self.reply:
                if (
                    rule.when in last.text
                    and rule.role in (None, last.role)
                    and (not rule.agent or is_of(rule.agent, system))
                ):
                    calls = call(rule.tool, **filled(rule.arguments)).tool_calls if rule.tool else []
                    return Reply(text=filled(rule.text), tool_calls=calls)
            return fallback(prompt)

        return play


def load_script(path: Path) -> Script:
    return load_toml(path, Script, {"reply": MOST_RULES})
