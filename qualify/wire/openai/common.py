"""What OpenAI's APIs share: the wire, the cap, service tiers, usage and errors."""

import itertools
import json
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, ClassVar
from urllib.parse import urlsplit

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.fees import makes_media
from qualify.wire.openai import free
from qualify.wire.openai.images import image_tokens
from qualify.wire.openai.models import can_stop_reasoning, needs_responses, reasons
from qualify.wire.parts import lowest_cap, screen, token_count
from qualify.wire.roles import (
    Client,
    CostBounds,
    Dialect,
    FreeCall,
    RouteTerms,
    UnboundedCost,
    Wire,
    credential_patterns,
)
from qualify.wire.shapes import ApiRequest, Reply, Tool, Usage

_PLAIN_TIERS = (None, "auto", "default", "flex")
_MODELS_WORDS = ("choices", "output", "output_text")
_CACHE_SETTINGS = ("prompt_cache_options", "prompt_cache_breakpoint")
_USAGE_NAMES = (("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens"))
_ACCOUNT_ERRORS = re.compile(
    "billing|insufficient_(quota|balance|credit|funds)|exceeded_current_quota|access_terminated|account_deactivated"
)


class OpenAiWire(Wire):
    name = "openai"
    title = "OpenAI"
    prefix = "/v1"
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    default_model = "gpt-6-luna"
    listed_as = "openai"
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    secret_variables: tuple[str, ...] = ("OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET")
    diverting_variables: tuple[str, ...] = (
        *credential_patterns("OPENAI"),
        "OPENAI_API_BASE",
        "OPENAI_API_TYPE",
        "OPENAI_PROXY",
        "OPENAI_CUSTOM_HEADERS",
        "OPENAI_WEBSOCKET_BASE_URL",
    )
    forwarded_headers = frozenset(
        {"openai-organization", "openai-project", "x-client-request-id", "http-referer", "x-title"}
    )
    request_id_header = "x-request-id"
    minted_fields = ("id", "call_id", "tool_call_id", "encrypted_content", "previous_response_id")

    def listed_url(self, base_url: str) -> tuple[str, Decimal]:
        is_regional = (urlsplit(base_url).hostname or "").endswith(".api.openai.com")
        return (self.default_url, Decimal("1.1")) if is_regional else (base_url, Decimal(1))

    def is_own_host(self, host: str) -> bool:
        return f".{host}".endswith(".api.openai.com")

    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return key.strip() if scheme.lower() == "bearer" else ""

    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def free_call(self, method: str, path: str) -> FreeCall | None:
        return free.free_call(method, path)

    def may_be_billed(self, call: FreeCall, body: Json) -> list[str]:
        return list(free.paid_moderation(body)) if call.kind == "moderation" else []

    def stored_reply(self, call: FreeCall, request: Json, reply: Json) -> Json:
        if call.kind == "delete":
            return {"id": call.reply_id, "object": f"{reply.get('object', 'response')}.deleted", "deleted": True}
        return free.stored_input(request) if call.kind == "fetch input" else reply

    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        if path == free.MODERATION_PATH:
            return free.nothing_flagged(body or {})
        if path == free.COUNTING_PATH:
            return {"object": "response.input_tokens", "input_tokens": len(jsonio.strings(body)) // 4 + 1}
        listed = [{"id": name, "object": "model", "created": 0, "owned_by": "qualify"} for name in models]
        return {"object": "list", "data": listed} if path == "/models" else listed[0]

    def api_for(self, model: str, base_url: str) -> str:
        return "responses" if needs_responses(model, self.is_own_host(urlsplit(base_url).hostname or "")) else "chat"

    def error_body(self, error: HttpError) -> Json:
        return {"error": {"message": error.message, "type": "qualify_error", "param": error.param, "code": error.code}}


OPENAI = OpenAiWire()


class OpenAiDialect(Dialect):
    """An API that generates text."""

    wire: Wire = OPENAI
    no_reasoning: ClassVar[Json]
    tools_need_no_reasoning = False
    sets_tier = True

    def is_streamed(self, request: ApiRequest) -> bool:
        return bool(request.body.get("stream"))

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        body = request.body
        unbounded = itertools.chain(self.unbounded(body), self._unbounded_on_every_api(body, terms.model))
        screen(body, self.fields, unbounded, terms.allowed_fields)
        cap = lowest_cap(terms.max_output_tokens, map(body.get, self.cap_fields))
        cap_field = terms.cap_field if terms.cap_field in self.cap_fields else self.cap_fields[0]
        wanted = self.defaults(body, terms) | self.asking_for_usage(body) | self._suited(body, terms)
        if self.sets_tier and terms.own_host and body.get("service_tier") in (None, "auto"):
            wanted["service_tier"] = "default"  # "auto" follows the project's settings, which may double the price.
        wanted |= terms.extra_body | {name: cap if name == cap_field else None for name in self.cap_fields}
        sent, model = body | wanted, "" if self.wire.names_are_arbitrary else terms.model
        choices = body["n"] if type(body.get("n")) is int and body["n"] > 1 else 1
        return CostBounds(
            changes=wanted,
            parts=len(self.entries(body)) + len(as_list(body.get("tools"))) + len(as_list(body.get("functions"))),
            output_tokens=cap * choices,
            choices=choices,
            unstored_tokens=self.unstored_tokens(sent),
            hide_usage=not as_object(body.get("stream_options")).get("include_usage"),
            hidden_tokens=self.hidden_tokens(sent) + sum(image_tokens(parts, model) for parts in self.contents(sent)),
            input_factor=2 if _caches_for_long(sent) else 1,
        )

    def _unbounded_on_every_api(self, body: Json, model: str) -> Iterator[UnboundedCost]:
        if body.get("service_tier") not in _PLAIN_TIERS:
            yield UnboundedCost("service_tier")
        if makes_media(model) and not self.wire.names_are_arbitrary and not body.get("modalities"):
            yield UnboundedCost("modalities", f"the default modalities of {model}")

    def _suited(self, body: Json, terms: RouteTerms) -> Json:
        """Keep a world's sampling by switching reasoning off, or else leave it out."""
        if not terms.built_in or not reasons(terms.model):
            return {}
        sampling, chosen = {"temperature", "top_p"} & body.keys(), terms.extra_body
        if can_stop_reasoning(terms.model) and all(
            chosen.get(name, off) == off for name, off in self.no_reasoning.items()
        ):
            return self.no_reasoning if sampling or (self.tools_need_no_reasoning and body.get("tools")) else {}
        return dict.fromkeys(sorted(sampling))

    def hidden_tokens(self, body: Json) -> int:
        return 0

    def unstored_tokens(self, body: Json) -> int:
        return 0

    @abstractmethod
    def contents(self, body: Json) -> Iterator[object]:
        """Every list of parts that may hold an image."""

    @abstractmethod
    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        """Values of allowed fields that still cost more than their bytes."""

    def defaults(self, body: Json, terms: RouteTerms) -> Json:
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


def _caches_for_long(value: Json | list[Any]) -> bool:
    """Writing to a cache that outlasts the default costs twice the input rate. Any content part can ask for it."""
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        is_asked = name in _CACHE_SETTINGS and as_object(inner).get("ttl") not in (None, "30m")
        if is_asked or (isinstance(inner, (dict, list)) and _caches_for_long(inner)):
            return True
    return False


class OpenAiClient(Client):
    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """Strict chat templates take a user's message only after the assistant's words."""
        if not history or history[-1].get("role") == "assistant":
            return []
        # A server that wants its reasoning back looks for the field in every assistant message.
        thought = {"reasoning_content": ""} if any("reasoning_content" in message for message in history) else {}
        return [{"role": "assistant", "content": "OK.", **thought}]

    def is_final(self, error_body: bytes) -> bool:
        with suppress(ValueError):
            parsed = jsonio.loads(error_body)
            body = as_object(next(iter(as_list(parsed)), parsed))  # Gemini wraps it in a list.
            error = as_object(body.get("error", body))
            return bool(_ACCOUNT_ERRORS.search(f"{error.get('code')} {error.get('type')}".lower()))
        return False


def system_message(instructions: str) -> list[Json]:
    return [{"role": "system", "content": instructions}] if instructions else []


def sampling_fields(sampling: Json, tools: list[Tool]) -> Json:
    return {name: value for name, value in sampling.items() if tools or name != "tool_choice"}


def note_usage(reply: Reply, *places: Any) -> None:
    """Vendors put usage in several places, under either API's names. The largest reading wins."""
    readings = [_usage(fields, *names) for fields in map(as_object, places) if fields for names in _USAGE_NAMES]
    if readings:
        reply.least_usage, is_whole = max(readings, key=lambda reading: (sum(reading[0]), reading[1]))
        reply.usage = reply.least_usage if is_whole else None
        reply.billing = {"usage": next(fields for fields in map(as_object, places) if fields)}


def _usage(fields: Json, input_field: str, output_field: str) -> tuple[Usage, bool]:
    """Some servers leave reasoning out of the output count but not out of the total."""
    read, written, total = (token_count(fields.get(name)) for name in (input_field, output_field, "total_tokens"))
    least = Usage(read or 0, max(written or 0, (total or 0) - read if read else 0))
    return least, all(least) and written is not None


def note_error(reply: Reply, error: Any) -> None:
    details = as_object(error)
    code = details.get("code") or details.get("type")
    reply.error = as_text(details.get("message")) or as_text(error) or json.dumps(error)
    reply.error_code = None if code is None else str(code)


def note_tier(reply: Reply, body: Json) -> None:
    if tier := as_text(body.get("service_tier")):
        reply.price_context = {"service_tier": tier}
