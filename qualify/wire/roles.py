"""What there is to know about an API, in three roles.

A `Dialect` is all that the gateway and the transcript need. A `Client` lets built-in residents speak it, and a `Mock`
lets the scripted model answer in it. Dialects that share an address, a key and an error shape make up a `Wire`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.wire.shapes import ApiRequest, Entry, Reply, Tool, ToolCall
from qualify.wire.sse import EventSplitter, sse_event


class UnboundedCost(Exception):
    """A field of a request whose cost is not bounded by the request's size.

    `name` is what `--allow-field` takes to admit it, and `where` is its place in the request.
    """

    def __init__(self, name: str, where: str = "") -> None:
        super().__init__(name)
        self.name = name
        self.where = where or name


def credential_patterns(prefix: str) -> tuple[str, ...]:
    """Return patterns for a vendor's variables that are named like credentials.

    They also cover the variables that a later SDK adds.
    """
    return f"{prefix}_*KEY", f"{prefix}_*TOKEN", f"{prefix}_*SECRET", f"{prefix}_API_KEY*"


class FreeCall(NamedTuple):
    """A request that is not billed. A lookup lists models or counts tokens. Fetch and delete name a stored reply."""

    kind: Literal["lookup", "moderation", "fetch", "fetch input", "delete"]
    reply_id: str = ""


class Wire(ABC):
    """One provider's family of APIs: where its clients send calls, how they show a key, and how errors look."""

    name: str
    title: str  # How users know it.
    prefix: str  # Where it is at the gateway: the path of the base URL that clients are given.
    default_url: str  # Empty if the vendor has no one address.
    default_model: str
    listed_as: str  # The vendor's id in genai-prices.
    traced_as = ""  # Its name in OpenTelemetry's conventions, if that is not `name`.
    url_variable: str
    key_variables: tuple[str, ...]  # The first that is set holds the key.
    secret_variables: tuple[str, ...] = ()  # Other credentials of this vendor's, which the gateway does not use.
    names_are_arbitrary = False  # Users choose what requests call a model, so replies name it otherwise.
    forwarded_query: frozenset[str] = frozenset()  # Of a POST. Any other could choose another price at a proxy.
    diverting_variables: tuple[str, ...]  # Patterns. Each would point a client elsewhere, or outrank its key.
    forwarded_headers: frozenset[str]  # Any other could choose another route or price at a proxy.
    request_id_header: str
    minted_fields: tuple[str, ...]  # What a server makes up anew each time, and a client sends back.

    def below(self, full_path: str, headers: Mapping[str, str]) -> str | None:
        """Return a path at the gateway relative to this wire's base URL, or None if it is for another wire."""
        return full_path[len(self.prefix) :] if f"{full_path}/".startswith(f"{self.prefix}/") else None

    def listed_url(self, base_url: str) -> tuple[str, Decimal]:
        """Return the URL under which the price list knows a host, and the factor that the host puts on its prices."""
        return base_url, Decimal(1)

    @abstractmethod
    def is_own_host(self, host: str) -> bool:
        """Return whether a host is the vendor itself, and not another server that speaks its API."""

    @abstractmethod
    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        """Return the key that a client sent, or an empty string."""

    @abstractmethod
    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        """Return the headers that give the real key to the upstream."""

    @abstractmethod
    def free_call(self, method: str, path: str) -> FreeCall | None:
        """Return the kind of a request that is not billed, such as one for a list of models, or else None.

        Such a request is no sign that an agent is alive.
        """

    def is_free(self, method: str, path: str) -> bool:
        return self.free_call(method, path) is not None

    def may_be_billed(self, call: FreeCall, body: Json) -> list[str]:
        """Return the models and fields in a free call that a server may charge for after all."""
        return []

    @abstractmethod
    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        """Return what a server that has these models answers to a lookup or a moderation."""

    def stored_reply(self, call: FreeCall, request: Json, reply: Json) -> Json:
        """Return what a server answers to a fetch or a delete, given the request and the reply that it stored."""
        raise NotImplementedError("only a wire whose free calls can name a stored reply is asked")

    @abstractmethod
    def api_for(self, model: str, base_url: str) -> str:
        """Return the name of a dialect in which that model can call tools."""

    @abstractmethod
    def error_body(self, error: HttpError) -> Json:
        """Return one of the gateway's own errors in the shape that this wire's clients read."""

    def retry_after_s(self, error_body: bytes) -> float | None:
        """Return the wait that an error asks for, if this vendor puts it in the body and not in a header."""
        return None

    def error_event(self, error: HttpError) -> bytes:
        """Return an error as a server-sent event, for a stream that has already begun."""
        return sse_event(self.error_body(error))

    def client_variables(self, origin: str, key: str) -> dict[str, str]:
        """Return the environment variables that point the vendor's own clients at a gateway."""
        return {self.url_variable: origin + self.prefix, **dict.fromkeys(self.key_variables, key)}


class RouteTerms(NamedTuple):
    """What a route asks of every request."""

    model: str
    max_output_tokens: int
    cap_field: str
    extra_body: Json
    allowed_fields: Collection[str]
    own_host: bool
    built_in: bool = False  # The request is qualify's own, so it may be changed to suit the model.


class CostBounds(NamedTuple):
    """The changes that make a request fit its route, and what its cost then depends on besides its size."""

    changes: Json  # The fields to set, with None for those to remove.
    parts: int  # Messages and tools, around each of which a chat template wraps some tokens.
    output_tokens: int
    hide_usage: bool = False  # The changes ask for a usage event that the client doesn't expect.
    hidden_tokens: int = 0  # Input beyond the bytes, such as a tool that the provider defines. An inline image is less.
    unstored_tokens: int = 0  # The part of the input that a request which continues this one is not given.
    choices: int = 1
    input_factor: int = 1  # How many times the input rate the request may be billed at.
    surcharge: Decimal = Decimal(1)  # And how many times the whole price.
    # Changes to (field, key), for an object that also holds content: rewrites are kept where content is not.
    inner_changes: Mapping[tuple[str, str], object] = {}


class Reference(NamedTuple):
    """A request's pointer to something that the provider has stored.

    That is a reply with all that led to it, or one item of a reply.
    """

    id: str
    field: str  # For --allow-field. Empty if the request carries it sealed, so that it may be one that was never seen.
    where: str


class ImposedCap(NamedTuple):
    """The output cap that a client asked for, and the one that the gateway sent in its place."""

    asked: int  # Zero if the client set none.
    imposed: int


class Stream(ABC):
    """Builds a `Reply` from a stream's server-sent events, one at a time."""

    def __init__(self) -> None:
        self.reply = Reply()
        self.choices = 1  # As many as the request asked for, where that is at hand.
        self.done = False  # The API's own end marker has come; the connection may stay open a little longer.

    @property
    def is_over(self) -> bool:
        return self.done or self.reply.error is not None

    def feed(self, data: str) -> bool:
        """Take one event's data, and return whether it holds usage and nothing else."""
        if data.lstrip().startswith("[DONE]"):
            self.take_done()
            return False
        try:
            event = jsonio.load_object(data)
        except ValueError as error:
            self.reply.error = f"an event of the stream can't be read as JSON ({error})"
            return False
        self.take(event)
        return self.is_only_usage(event)

    @abstractmethod
    def take(self, event: Json) -> None:
        """Add one parsed event to the reply."""

    def take_done(self) -> None:
        """Handle OpenAI's `[DONE]` marker as this API's clients do. Proxies send it in any API."""
        self.done = True

    def is_only_usage(self, event: Json) -> bool:
        return False

    @abstractmethod
    def finish(self) -> Reply:
        """Return the reply once no more events will come. It has an error if the stream ended too early."""


class Dialect(ABC):
    """One API of a wire, such as Chat Completions: how to bound a request's cost, and read requests and replies."""

    name: str
    title: str
    wire: Wire
    path: str
    cap_fields: tuple[str, ...] = ()  # The fields that limit the output. The first is the default.
    fields: frozenset[str]  # The allowlist: each leaves the cost bounded by the request's bytes and the cap.
    fixed_fields: frozenset[str]  # What the limits rest on, so that no setting may replace it.
    # A request's fields that the model never sees.
    unshown_fields = frozenset({"model", "metadata", "user", "safety_identifier", "prompt_cache_key", "labels"})
    cut_off_reasons: tuple[str, ...] = ()  # The finish reasons which mean that a reply ran into the cap.
    arguments_are_text = True  # If not, a tool call's arguments are an object, and can't be broken JSON.
    generates = True  # If not, it has no output to cap or to price.
    usage_flavor = "default"  # genai-prices' name for this API, among the vendor's.
    most_reply_bytes = 16 * 2**20  # A plain reply, or one event of a stream.
    most_kept_bytes = math.inf  # Of a longer reply, the evidence has only what was said.
    stores_setup = True  # A request that continues a stored reply takes over its instructions and tools.

    def serves(self, path: str) -> bool:
        return path == self.path

    def model(self, request: ApiRequest) -> object:
        """Return the model that a request names. It is as the client gave it, so it may not be a string."""
        return request.body.get("model")

    def with_model(self, request: ApiRequest, model: str) -> ApiRequest:
        """Return the same request for another model."""
        return request._replace(body=request.body | {"model": model})

    def is_streamed(self, request: ApiRequest) -> bool:
        return False

    @abstractmethod
    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        """Fit a request to a route's terms, and return what then bounds its cost.

        Raises UnboundedCost for the first field whose cost can't be bounded.
        """

    def references(self, body: Json) -> list[Reference]:
        """Return the request's references to what the provider has stored.

        The gateway admits references to what it saw itself, and reserves the most that each can stand for.
        """
        return []

    def continuation_id(self, body: Json, token: str) -> str:
        """Return the id of the `Reference` that this request has when it is sent again with a continuation token."""
        raise NotImplementedError("only a dialect whose replies have continuation tokens is asked")

    def imposed_cap(self, rewrites: list[Json]) -> ImposedCap | None:
        """Return the cap that these rewrites imposed, or None if the cap that was sent was the client's own."""
        changes = [rewrite for rewrite in rewrites if rewrite["field"] in self.cap_fields]
        asked = min((r["from"] for r in changes if type(r["from"]) is int and r["from"] > 0), default=0)
        sent = max((rewrite["to"] or 0 for rewrite in changes), default=0)
        return ImposedCap(asked, sent) if sent and asked != sent else None

    def needs_a_price(self, extra_body: Json, allowed_fields: Collection[str]) -> bool:
        """Return whether these settings let a request choose a tier that listed prices don't cover."""
        return False

    def read(self, data: bytes, *, streamed: bool = False) -> Reply:
        """Read a whole reply from its bytes. One that can't be read comes back with its `error` set."""
        if streamed:
            stream, splitter = self.stream(), EventSplitter()
            for _, event in splitter.feed(data):
                if event is not None and not stream.is_over:
                    stream.feed(event)
            self.read_rest(stream, splitter, data)
            return stream.finish()
        try:
            body = jsonio.load_object(data)
        except ValueError as error:
            return Reply(error=f"the reply can't be read as JSON ({error})")
        return self.read_body(body)

    def read_rest(self, stream: Stream, splitter: EventSplitter, before: bytes | bytearray) -> bytes:
        """Read the bytes that the splitter still holds at a stream's end, and return them.

        Clients drop an unfinished event, so only its bill counts. `before` holds at least the bytes that came earlier.
        """
        is_whole_event = splitter.ends_an_event
        rest, data = splitter.flush()
        if stream.is_over:
            return rest
        if data is not None:
            reader = stream if is_whole_event else self.stream()
            reader.feed(data)
            stream.reply.note_bill(reader.reply)
            return rest
        body = bytes(before).removesuffix(rest) + rest
        if body.lstrip().startswith(b"{"):  # The server sent plain JSON in place of a stream.
            plain = self.read(body)
            stream.reply.note_bill(plain)
            if not stream.reply.finish_reason:
                stream.reply.error = plain.error or "a stream was asked for, and the reply has no events"
                stream.reply.error_code = plain.error_code
        return rest

    @abstractmethod
    def read_body(self, body: Json) -> Reply:
        """Read a reply that was not streamed, from its parsed JSON."""

    def stream(self) -> Stream:
        """Return a new reader for one streamed reply."""
        raise NotImplementedError("only a dialect whose requests can be streamed has streams")

    def restore(self, content: Json) -> Reply:
        """Rebuild a reply from what `Reply.content` returned."""
        calls = [ToolCall(**call) for call in content.get("tool_calls", [])]
        return Reply(**{**content, "tool_calls": calls}, cut_off=content.get("finish_reason") in self.cut_off_reasons)

    def outside_the_models_words(self, body: Json, change: Callable[[Json], Json]) -> Json:
        """Apply `change` to a reply or an event, but not to the fields that the model itself produced."""
        return change(body)

    def entries(self, body: Json) -> list[Entry]:
        """Return a request's conversation."""
        return []

    def tools(self, body: Json) -> list[Tool]:
        """Return the tools that a request offers to the model."""
        return []

    def instructed(self, body: Json, text: str) -> Json:
        """Return a request with text added to its system prompt. It must have one."""
        raise NotImplementedError("only a dialect whose entries can hold a system prompt is asked")


class Client(ABC):
    """Writes requests in one dialect, for built-in residents."""

    dialect: Dialect

    def path(self, model: str) -> str:
        return self.dialect.path

    def headers(self, key: str) -> dict[str, str]:
        """Return the headers that a request needs besides the key as a bearer token."""
        return {}

    @abstractmethod
    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        """Return a request's body. `sampling` is the `[sampling]` table of a world file."""

    @abstractmethod
    def user_message(self, text: str) -> Json: ...

    @abstractmethod
    def echo(self, reply: Reply) -> list[Json]:
        """Return a reply as history for the next request: its text, its tool calls and the provider's state."""

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """Return the messages that must come between this history and a user's message."""
        return []

    @abstractmethod
    def tool_result(self, call: ToolCall, text: str) -> Json:
        """Return the message that gives the model the result of one of its tool calls."""

    @abstractmethod
    def is_final(self, error_body: bytes) -> bool:
        """Return whether an error would come again on a retry, although its status says that it may pass."""


class Mock(ABC):
    """Writes replies in one dialect, for the scripted model."""

    dialect: Dialect

    @abstractmethod
    def output_schema(self, body: Json) -> Json | None:
        """Return the JSON schema that a request wants the reply's text to follow, if any."""

    @abstractmethod
    def prompt_text(self, body: Json) -> str:
        """Return the text of a request's prompt, without the bytes of its images."""

    def stored(self, reply: Reply) -> dict[str, Entry]:
        """Return the items of a reply that `write` gives ids to, by those ids."""
        return {}

    def cap(self, body: Json) -> int | None:
        """Return the lowest output cap in a request, if it has one."""
        return min((body[name] for name in self.dialect.cap_fields if type(body.get(name)) is int), default=None)

    @abstractmethod
    def write(self, reply: Reply) -> Json:
        """Return a reply as the body of a plain response."""

    def write_for(self, reply: Reply, request: Json) -> Json:
        """Return a reply as `write` does, in the shape that the request asks for, such as several choices."""
        return self.write(reply)

    @abstractmethod
    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        """Yield a reply as server-sent events."""
