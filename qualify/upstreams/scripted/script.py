"""Replies that a user wrote for the scripted model."""

from collections import Counter
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from qualify.base.config import ConfigTable, load_toml
from qualify.base.errors import HttpError
from qualify.base.jsonio import as_list
from qualify.upstreams.scripted.player import Player, Prompt, call
from qualify.wire import Entry, Reply, Tool
from qualify.wire.shapes import system_prompt

MOST_RULES = 10_000


class ScriptRule(ConfigTable):
    """One `[[reply]]` of a script: which requests it fits, and the text, tool call or error that they get."""

    agent: str = ""
    when: str = ""
    seen: str = ""
    role: Literal["user", "tool"] | None = None
    turn: Annotated[int, Field(ge=1)] | None = None
    text: str = ""
    tool: str = ""
    arguments: dict[str, JsonValue] | str = {}
    status: Annotated[int, Field(ge=400, le=599)] | None = None
    times: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.status and (self.tool or self.arguments):
            raise ValueError("a reply with an error status calls no tool")
        if not self.tool and not self.status and ("text" not in self.model_fields_set or self.arguments):
            raise ValueError("a reply needs text, or a tool for its arguments")
        return self

    def tool_in(self, prompt: Prompt) -> str | None:
        """Return the name of the tool to call: "" if the rule has none, and None if its pattern fits no tool.

        A pattern stands for the first tool on offer that fits it. A plain name need not be on offer.
        """
        if "*" not in self.tool:
            return self.tool
        return next((tool.name for tool in prompt.tools if fnmatchcase(tool.name, self.tool)), None)

    def arguments_for(self, tool: Tool | None) -> dict[str, JsonValue]:
        """Return the arguments of the tool call.

        A text goes to each parameter that the tool requires, whatever its framework calls that.
        """
        if isinstance(self.arguments, dict):
            return self.arguments
        return {str(name): self.arguments for name in as_list(tool.parameters.get("required"))} if tool else {}


class Script(ConfigTable):
    """A script file: replies for the scripted model, of which the first that fits is given."""

    version: Literal[1] = 1
    reply: Annotated[list[ScriptRule], Field(min_length=1)]

    def before(
        self,
        fallback: Player,
        is_of: Callable[[str, str], bool],
        fill: Callable[[str, Prompt], str] = lambda text, prompt: text,
    ) -> Player:
        """Return a player that gives the first reply that fits, and else asks `fallback`.

        `is_of` says whether a system prompt is a named agent's. `fill` fills in the placeholders of a reply's texts.
        """

        given: Counter[int] = Counter()  # How often each rule has replied.

        def play(prompt: Prompt) -> Reply:
            def filled(value: Any) -> Any:
                if isinstance(value, dict):
                    return {name: filled(part) for name, part in value.items()}
                if isinstance(value, list):
                    return list(map(filled, value))
                return fill(value, prompt) if isinstance(value, str) else value

            # Claude Code puts a system message after the user's.
            last = next((entry for entry in reversed(prompt.entries) if entry.role != "system"), Entry("", ""))
            system = system_prompt(prompt.entries)
            turn = 1 + sum(role == "assistant" for role, _ in groupby(entry.role for entry in prompt.entries))
            for index, rule in enumerate(self.reply):
                if (
                    rule.when in last.text
                    and (not rule.seen or any(rule.seen in text for text in prompt.texts()))
                    and rule.role in (None, last.role)
                    and given[index] != rule.times
                    and rule.turn in (None, turn)
                    and (not rule.agent or is_of(rule.agent, system))
                    and (tool := rule.tool_in(prompt)) is not None
                ):
                    given[index] += 1
                    if rule.status:
                        raise HttpError(rule.status, "scripted", filled(rule.text) or "the script says so")
                    calls = call(tool, **filled(rule.arguments_for(prompt.tool(tool)))).tool_calls if tool else []
                    return Reply(text=filled(rule.text), tool_calls=calls)
            return fallback(prompt)

        return play


def load_script(path: Path) -> Script:
    return load_toml(path, Script, {"reply": MOST_RULES})
