"""What the APIs have in common: the shapes that the rest of qualify works with."""

import email.utils
import json
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from qualify import jsonio
from qualify.jsonio import Json, as_list, as_object, as_text

LONGEST_RETRY_WAIT_S = 120
_MOST_TOKENS = 10**15  # Keeps an absurd bill a number that every report format can hold.
_SNAPSHOT = r"[-@](\d{4}-\d{2}-\d{2}|20\d{6}|(0[1-9]|1[0-2])[0-3]\d)"


class UnboundedCost(Exception):
    """The request has a field whose cost its bytes don't bound."""

    def __init__(self, name: str, where: str = "") -> None:
        super().__init__(name)
        self.name = name
        self.where = where or name


class Usage(NamedTuple):
    input_tokens: int
    output_tokens: int


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Json


class Entry(NamedTuple):
    """One item of a conversation. The role is system, user, assistant or tool."""

    role: str
    text: str
    tool_calls: tuple[ToolCall, ...] = ()


@dataclass
class Reply:
    """What an upstream said, as far as it got. It is a completed call only if `error` is None."""

    id: str = ""
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    finish_reason: str = ""
    items: list[Json] = field(default_factory=list)  # Output that must be sent back unchanged in the next request.
    models: list[str] = field(default_factory=list)
    usage: Usage | None = None
    least_usage: Usage | None = None  # What was billed at least, even where usage is too odd to settle on.
    error: str | None = None
    error_code: str | None = None

    def note_identity(self, body: Json) -> None:
        self.id = self.id or as_text(body.get("id"))
        model = body.get("model")
        name = "" if model is None else str(model).strip()
        if name and name not in self.models and len(self.models) < 16:
            self.models.append(name)

    def note_usage(self, usage: Any, input_field: str, output_field: str) -> None:
        """Some servers leave reasoning out of the output count but not out of the total, so the larger reading wins."""
        fields = as_object(usage)
        read, written, total = (_tokens(fields.get(name)) for name in (input_field, output_field, "total_tokens"))
        self.least_usage = Usage(read or 0, max(written or 0, (total or 0) - read if read else 0))
        self.usage = self.least_usage if all(self.least_usage) and written is not None else None

    def note_error(self, error: Any) -> None:
        details = as_object(error)
        code = details.get("code") or details.get("type")
        self.error = as_text(details.get("message")) or as_text(error) or json.dumps(error)
        self.error_code = None if code is None else str(code)

    def content(self) -> Json:
        """The part that evidence keeps privately; `restore` is its inverse."""
        calls = [call._asdict() for call in self.tool_calls]
        kept = {name: getattr(self, name) for name in ("id", "text", "reasoning", "finish_reason", "items")}
        return {**kept, "tool_calls": calls}

    @classmethod
    def restore(cls, content: Json) -> "Reply":
        return cls(**{**content, "tool_calls": [ToolCall(**call) for call in content.get("tool_calls", [])]})

    @property
    def said(self) -> str:
        """Everything that the model produced. Arguments are decoded, since an escape can hide any character."""
        return "\n".join([self.text, self.reasoning, *(decoded(call.arguments) for call in self.tool_calls)])


def decoded(arguments: str) -> str:
    try:
        return f"{arguments}\n{jsonio.strings(jsonio.loads(arguments))}"
    except ValueError:
        return arguments


class Stream(ABC):
    """Folds the data of server-sent events into a Reply."""

    def __init__(self) -> None:
        self.reply = Reply()
        self.done = False  # The API's own end marker has come; the connection may stay open a little longer.

    @abstractmethod
    def feed(self, data: str) -> bool:
        """Take one event. Returns True if it holds usage and nothing else."""

    @abstractmethod
    def finish(self) -> Reply: ...


class Api(ABC):
    name: str
    path: str
    cap_fields: tuple[str, ...]
    fields: frozenset[str]  # The allowlist: each leaves the cost bounded by the request's bytes and the cap.

    def read(self, data: bytes) -> Reply:
        reply = Reply()
        try:
            body = jsonio.load_object(data)
        except ValueError as error:
            reply.error = f"the reply can't be read as JSON ({error})"
            return reply
        self.read_into(reply, body)
        return reply

    def screen(self, body: Json, allowed: Collection[str]) -> int:
        """Raise UnboundedCost for the first field off the allowlist. Returns the number of messages and tools."""
        for name, value in body.items():
            if value is not None and name not in self.fields and name not in allowed:
                raise UnboundedCost(name)
        for problem in self.unbounded(body):
            if problem.name not in allowed:
                raise problem
        return len(self.entries(body)) + len(as_list(body.get("tools"))) + len(as_list(body.get("functions")))

    @abstractmethod
    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        """Values of allowed fields that still cost more than their bytes."""

    @abstractmethod
    def read_into(self, reply: Reply, body: Json) -> None: ...

    @abstractmethod
    def stream(self) -> Stream: ...

    @abstractmethod
    def entries(self, body: Json) -> list[Entry]:
        """A request's conversation."""

    @abstractmethod
    def tools(self, body: Json) -> list[Tool]: ...

    @abstractmethod
    def output_schema(self, body: Json) -> Json | None:
        """The JSON schema that a request wants the reply's text to follow."""

    @abstractmethod
    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool]) -> Json: ...

    @abstractmethod
    def echo(self, reply: Reply) -> list[Json]:
        """A reply as history for the next request."""

    @abstractmethod
    def tool_result(self, call: ToolCall, text: str) -> Json: ...

    @abstractmethod
    def write(self, reply: Reply) -> Json: ...

    @abstractmethod
    def write_stream(self, reply: Reply, request: Json) -> Iterator[tuple[Json | str, str]]:
        """A reply as events, each its data and its name."""


def _tokens(value: Any) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return min(value, _MOST_TOKENS) if type(value) is int and value >= 0 else None


def arguments_text(arguments: Any) -> str:
    return "" if arguments is None else arguments if isinstance(arguments, str) else json.dumps(arguments)


def content_text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(as_text(as_object(part).get("text")) for part in content)
    return as_text(content)


def off_list(items: Any, where: str, types: Collection[str]) -> Iterator[UnboundedCost]:
    """The parts of a list whose `type` is not among those given."""
    for index, item in enumerate([items] if isinstance(items, dict) else as_list(items)):
        kind = str(item.get("type")) if isinstance(item, dict) else "text"
        if kind not in types:
            yield UnboundedCost(kind, f"{where}[{index}].type={kind}")


def pieces(text: str) -> Iterator[str]:
    """Short enough that a token always spans several chunks, as it does with a real model."""
    return (text[start : start + 10] for start in range(0, len(text), 10))


def names_model(reported: str, model: str, aliases: Collection[str] = ()) -> bool:
    """Whether a name is the model's own, a dated snapshot of it, or a declared alias."""
    return reported == model or reported in aliases or bool(re.fullmatch(re.escape(model) + _SNAPSHOT, reported))


def rewritten(request: Json, rewrites: list[Json]) -> Json:
    """A request with the gateway's rewrites applied. One whose new value is None removes its field."""
    changes = {rewrite["field"]: rewrite["to"] for rewrite in rewrites}
    return {name: value for name, value in {**request, **changes}.items() if value is not None or name not in changes}


def retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit_s
            if not math.isnan(seconds):
                return max(0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
