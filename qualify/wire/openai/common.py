"""What OpenAI's APIs share: the wire, the cap, service tiers, usage and errors."""

import itertools
import json
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.parts import lowest_cap, screen, token_count
from qualify.wire.roles import Bounded, Client, Dialect, Terms, UnboundedCost, Wire
from qualify.wire.shapes import ApiRequest, Reply, Tool, Usage

_PLAIN_TIERS = (None, "auto", "default", "flex")
_MODELS_WORDS = ("choices", "output", "output_text")


class OpenAiWire(Wire):
    name = "openai"
    title = "OpenAI"
    prefix = "/v1"
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variable = "OPENAI_API_KEY"
    diverting_variables = (
        "OPENAI_API_BASE",
        "OPENAI_API_TYPE",
        "OPENAI_PROXY",
        "OPENAI_CUSTOM_HEADERS",
        "OPENAI_WEBSOCKET_BASE_URL",
        "AZURE_OPENAI_*",
    )
    forwarded_headers = frozenset(
        {"openai-organization", "openai-project", "x-client-request-id", "http-referer", "x-title"}
    )
    request_id_header = "x-request-id"
    minted_fields = ("id", "call_id", "tool_call_id", "encrypted_content")

    def is_own_host(self, host: str) -> bool:
        return f".{host}".endswith(".api.openai.com")

    def client_key(self, headers: Mapping[str, str]) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return key.strip() if scheme.lower() == "bearer" else ""

    def authorization(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def is_free(self, method: str, path: str) -> bool:
        return method == "GET" and f"{path}/".startswith("/models/")

    def free_reply(self, path: str, models: Sequence[str]) -> Json:
        listed = [{"id": name, "object": "model", "created": 0, "owned_by": "qualify"} for name in models]
        return {"object": "list", "data": listed} if path == "/models" else listed[0]

    def error_body(self, error: HttpError) -> Json:
        return {"error": {"message": error.message, "type": "qualify_error", "param": error.param, "code": error.code}}


OPENAI = OpenAiWire()


class OpenAiDialect(Dialect):
    """An API that generates text."""

    wire = OPENAI

    def model(self, request: ApiRequest) -> object:
        return request.body.get("model")

    def is_streamed(self, request: ApiRequest) -> bool:
        return bool(request.body.get("stream"))

    def bound(self, request: ApiRequest, terms: Terms) -> Bounded:
        body = request.body
        tier = [] if body.get("service_tier") in _PLAIN_TIERS else [UnboundedCost("service_tier")]
        screen(body, self.fields, itertools.chain(self.unbounded(body), tier), terms.allowed_fields)
        cap = lowest_cap(terms.max_output_tokens, map(body.get, self.cap_fields))
        cap_field = terms.cap_field if terms.cap_field in self.cap_fields else self.cap_fields[0]
        wanted = self.defaults(body, terms)
        if terms.own_host and body.get("service_tier") in (None, "auto"):
            wanted["service_tier"] = "default"  # "auto" follows the project's settings, which may double the price.
        wanted |= terms.extra_body | {name: cap if name == cap_field else None for name in self.cap_fields}
        return Bounded(
            changes=wanted | self.asking_for_usage(body),
            parts=len(self.entries(body)) + len(as_list(body.get("tools"))) + len(as_list(body.get("functions"))),
            output_tokens=cap * (body["n"] if type(body.get("n")) is int and body["n"] > 1 else 1),
            hide_usage=not as_object(body.get("stream_options")).get("include_usage"),
        )

    @abstractmethod
    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        """Values of allowed fields that still cost more than their bytes."""

    def defaults(self, body: Json, terms: Terms) -> Json:
        """Fields that a model needs in order to take this request."""
        return {}

    def asking_for_usage(self, body: Json) -> Json:
        return {}

    def needs_a_price(self, extra_body: Json, allowed_fields: Collection[str]) -> bool:
        return extra_body.get("service_tier", "default") not in ("default", "flex") or "service_tier" in allowed_fields

    def outside_the_models_words(self, body: Json, change: Callable[[Json], Json]) -> Json:
        if isinstance(body.get("response"), dict):
            return {**body, "response": self.outside_the_models_words(body["response"], change)}
        if as_text(body.get("type")).startswith("response."):
            return body
        return body | change({name: value for name, value in body.items() if name not in _MODELS_WORDS})


class OpenAiClient(Client):
    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def is_final(self, error_body: bytes) -> bool:
        with suppress(ValueError):
            body = jsonio.load_object(error_body)
            error = as_object(body.get("error", body))
            return "insufficient_quota" in (error.get("code"), error.get("type"))
        return False


def system_message(instructions: str) -> list[Json]:
    return [{"role": "system", "content": instructions}] if instructions else []


def sampling_fields(sampling: Json, tools: list[Tool]) -> Json:
    return {name: value for name, value in sampling.items() if tools or name != "tool_choice"}


def note_usage(reply: Reply, usage: Any, input_field: str, output_field: str) -> None:
    """Some servers leave reasoning out of the output count but not out of the total, so the larger reading wins."""
    fields = as_object(usage)
    read, written, total = (token_count(fields.get(name)) for name in (input_field, output_field, "total_tokens"))
    reply.least_usage = Usage(read or 0, max(written or 0, (total or 0) - read if read else 0))
    reply.usage = reply.least_usage if all(reply.least_usage) and written is not None else None


def note_error(reply: Reply, error: Any) -> None:
    details = as_object(error)
    code = details.get("code") or details.get("type")
    reply.error = as_text(details.get("message")) or as_text(error) or json.dumps(error)
    reply.error_code = None if code is None else str(code)
