"""A conversation and a reply, the same for every API. The rest of qualify knows no other shapes."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object, as_text
from qualify.wire.fees import extra_work

ANY_MODEL = "(any)"  # The alias of a deployment that has a price, and of which no model is claimed.
# A <think> block, closed or not; or all the text before a closing tag that nothing opened.
_THINKING = re.compile(r"<(think(?:ing)?)>.*?(?:</\1>|\Z)|\A(?:(?!<think).)*?</think(?:ing)?>", re.S | re.I)
# A mark around thinking, in any model's template. This errs towards leaving text out.
_THOUGHT_MARK = r"<{0}(?:think(?:ing)?|thought|reasoning)\s*>|\[{0}THINK\]|◁{0}think▷|<\|channel\|>{1}<\|message\|>"
_THOUGHT_OPENS = _THOUGHT_MARK.format("", "analysis")
_THOUGHT_CLOSES = _THOUGHT_MARK.format("/", "final")
# The date after a model's name: -2024-08-06, -20240806 or -0806.
_SNAPSHOT = r"[-@](\d{4}-\d{2}-\d{2}|20\d{6}|(0[1-9]|1[0-2])[0-3]\d)"
_MOST_MODEL_NAMES = 16  # Kept for one reply, each of whose events may name another.


class ApiRequest(NamedTuple):
    """A client's request. Only its dialect can read it."""

    path: str  # Below the wire's base URL.
    body: Json
    query: str = ""  # The part that is forwarded.


class Usage(NamedTuple):
    """The tokens that one call was billed for."""

    input_tokens: int
    output_tokens: int


class ToolCall(NamedTuple):
    """A model's request to have a tool run. The arguments are text, and may not be valid JSON."""

    id: str
    name: str
    arguments: str


class Tool(NamedTuple):
    """A tool that a request offers to the model. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: Json

    @classmethod
    def read(cls, tool: Json, schema_field: str = "parameters") -> "Tool":
        """Read a tool's declaration. One that is built into the API has no name, so its type stands in."""
        name = as_text(tool.get("name") or tool.get("type"))
        return cls(name, as_text(tool.get("description")), as_object(tool.get(schema_field)))


class Entry(NamedTuple):
    """One item of a conversation. The role is system, user, assistant or tool.

    Where an item is only referred to, the role is stored, and `answers` is its id.
    """

    role: str
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str = ""  # The id of the tool call that this is the result of.


class UnstoredInstructions(Entry):
    """Instructions for one request, which the provider does not store with its reply. They come first."""

    __slots__ = ()


def system_prompt(entries: Iterable[Entry]) -> str:
    """Return the text of all the system entries."""
    return "\n".join(entry.text for entry in entries if entry.role == "system")


@dataclass
class Reply:
    """What an upstream said, as far as it got. It is a completed call only if `error` is None."""

    id: str = ""
    text: str = ""
    reasoning: str = ""
    without_asides: str | None = None  # The text, where the API marks a part of it as said on the way.
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str = ""  # In the API's own words.
    cut_off: bool = False  # It ran into the output cap.
    created_at: int = 0  # Unix time, for a reply that is written here.
    items: list[Json] = field(default_factory=list)  # The provider's own state, which its Client sends back.
    models: list[str] = field(default_factory=list)
    usage: Usage | None = None
    least_usage: Usage | None = None  # What was billed at least, even where usage is too odd to settle on.
    billing: Json = field(default_factory=dict)  # The usage as the API writes it, under its key, for genai-prices.
    price_context: dict[str, str] = field(default_factory=dict)  # Such as the service tier that was billed.
    surcharge: Decimal = Decimal(1)  # How many times the listed price the reply says that it cost.
    stored: dict[str, Entry] = field(default_factory=dict)  # Its items, by the ids that a later request may refer to.
    continuations: list[str] = field(default_factory=list)  # Tokens with which a client may ask for the rest of it.
    error: str | None = None
    error_code: str | None = None

    def note_identity(self, reply_id: object, model: object) -> None:
        """Keep the first id that the reply gives, and each different name that it gives its model."""
        self.id = self.id or as_text(reply_id)
        name = "" if model is None else str(model).strip()
        if name and name not in self.models and len(self.models) < _MOST_MODEL_NAMES:
            self.models.append(name)

    def note_bill(self, unread: "Reply") -> None:
        """Take the models and the usage from a part that the client could not read, but that is charged for."""
        for model in unread.models:
            self.note_identity(unread.id, model)
        if unread.least_usage:
            self.usage, self.least_usage = unread.usage, unread.least_usage

    def content(self) -> Json:
        """Return what was said, as reports and exports show it. `Dialect.restore` is the inverse."""
        calls = [call._asdict() for call in self.tool_calls]
        kept = {name: getattr(self, name) for name in ("id", "text", "reasoning", "finish_reason", "items")}
        return {**kept, "tool_calls": calls}

    @property
    def spoken(self) -> str:
        """The text and tool arguments that were meant for others.

        Reasoning is left out, also where a server leaves it in the text.
        """
        return "\n".join([self.answer, *(decoded(call.arguments) for call in self.tool_calls)])

    @property
    def answer(self) -> str:
        """The text without its thinking, whose opening tag a chat template may have written."""
        return _THINKING.sub("", self.text)

    @property
    def final(self) -> str:
        """The answer alone: neither thinking, nor what was said on the way to it."""
        text = self.text if self.without_asides is None else self.without_asides
        text = re.sub(rf"(?is)(?:{_THOUGHT_OPENS}).*?(?:{_THOUGHT_CLOSES}|\Z)", " ", text)
        return re.split(f"(?i){_THOUGHT_CLOSES}", text)[-1].strip()

    @property
    def said(self) -> str:
        """Everything that the model produced. Arguments are decoded, since an escape can hide any character."""
        return "\n".join([self.text, self.reasoning, *(decoded(call.arguments) for call in self.tool_calls)])


def decoded(arguments: str) -> str:
    """Return a tool call's arguments, followed by their strings with the JSON escapes undone."""
    try:
        return f"{arguments}\n{jsonio.strings(jsonio.loads(arguments))}"
    except ValueError:
        return arguments


def names_model(reported: str, model: str, aliases: Collection[str] = ()) -> bool:
    """Return whether a reported name is the model's own, a declared alias, or a dated snapshot of either.

    A deployment that may be any model was priced by its tokens, so it may not be one that charges for more.
    """
    if reported == model or (ANY_MODEL in aliases and not extra_work(reported)):
        return True
    return any(re.fullmatch(_snapshot_pattern(name), reported) for name in (model, *aliases))


def _snapshot_pattern(name: str) -> str:
    """Return a pattern for a model's name and its snapshots. Most add a date, but some vendors have other forms."""
    stem = re.sub(r"^(claude-.*)-(latest|0)$", r"\1", name)
    suffixes = _SNAPSHOT
    if name.startswith("gemini-"):
        suffixes += r"|-00\d"
    elif name == "text-embedding-ada-002":
        suffixes += "|-v2"
    return f"{re.escape(name)}|{re.escape(stem)}({suffixes})"


def rewritten(request: Json, rewrites: list[Json]) -> Json:
    """Return a request with the gateway's rewrites applied. A rewrite to None removes its field."""
    changes: Json = {}
    for rewrite in rewrites:
        if outer := rewrite.get("within"):
            inner = {"field": rewrite["field"].removeprefix(f"{outer}."), "to": rewrite["to"]}
            changes[outer] = rewritten(as_object(changes.get(outer, request.get(outer))), [inner])
        else:
            changes[rewrite["field"]] = rewrite["to"]
    return {name: value for name, value in {**request, **changes}.items() if value is not None or name not in changes}
