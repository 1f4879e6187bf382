"""The one place that a run may send calls to, and what a request must look like to go there."""

import ipaddress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import httpx2

from qualify import jsonio
from qualify.errors import UsageError
from qualify.gateway.budget import Price
from qualify.jsonio import Json, as_object
from qualify.web import HttpError
from qualify.wire import Api, UnboundedCost
from qualify.wire.common import names_model, rewritten

OPENAI_URL = "https://api.openai.com/v1"

# A token is at least a byte, so bytes bound the text. This covers what a chat template wraps around each part.
OVERHEAD_TOKENS = 64

_PLAIN_TIERS = (None, "auto", "default", "flex")


@dataclass(frozen=True)
class Route:
    base_url: str
    api: str
    model: str
    price: Price
    max_output_tokens: int
    cap_field: str = "max_completion_tokens"
    extra_body: Json = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    allowed_fields: tuple[str, ...] = ()

    @cached_property
    def provider(self) -> str:
        host = urlsplit(self.base_url).hostname or ""
        return "openai" if f".{host}".endswith(".api.openai.com") else host

    def names(self, reported: str) -> bool:
        return names_model(reported, self.model, self.aliases)

    def record(self) -> Json:
        return {**vars(self), "price": vars(self.price), "provider": self.provider}


def checked_url(url: str, what: str = "the base URL") -> str:
    if any(mark in url for mark in "@?#"):  # Not echoed, since these are where a credential would be.
        raise UsageError(f"{what} may not hold credentials, a query or a fragment; a key goes in the environment")
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and httpx2.URL(url).host
    except (ValueError, httpx2.InvalidURL):
        valid = False
    if not valid or any(char.isspace() for char in url):
        raise UsageError(f"{what} must look like https://host/v1; got {url!r}")
    return url.rstrip("/")


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Prepared:
    data: bytes
    rewrites: list[Json]
    reserve_nanousd: int
    streamed: bool
    hide_usage: bool  # The gateway asked for a usage chunk that the client doesn't expect.


def prepare(route: Route, api: Api, request: Json) -> Prepared:
    """The request as it will be sent, with its worst-case cost. Raises HttpError if that can't be bounded."""
    model = request.get("model")
    if model != route.model:
        message = f"this run is locked to model {route.model!r}, and the request names {str(model)[:80]!r}"
        raise HttpError(400, "wrong_model", message, "model")
    allowed = {*route.allowed_fields, *route.extra_body}
    try:
        parts = api.screen(request, allowed)
        if request.get("service_tier") not in _PLAIN_TIERS and "service_tier" not in allowed:
            raise UnboundedCost("service_tier")
    except UnboundedCost as problem:
        where, name = problem.where[:120], problem.name[:80]
        message = f"{where} is refused, since a request's size does not bound its cost (--allow-field {name} allows it)"
        raise HttpError(400, "field_refused", message, name) from None

    cap = _cap(route, api, request)
    changes = _changes(route, api, request, cap)
    rewrites = [{"field": name, "from": request.get(name), "to": value} for name, value in changes.items()]
    body = rewritten(request, rewrites)
    data = jsonio.dumps(body)
    choices = body["n"] if type(body.get("n")) is int and body["n"] > 1 else 1
    return Prepared(
        data=data,
        rewrites=rewrites,
        reserve_nanousd=route.price.cost_nanousd(len(data) + OVERHEAD_TOKENS * parts, cap * choices),
        streamed=bool(body.get("stream")),
        hide_usage=not as_object(request.get("stream_options")).get("include_usage"),
    )


def _cap(route: Route, api: Api, request: Json) -> int:
    """The lowest cap that anyone asked for. Some servers read zero or less as no cap at all."""
    asked = [request.get(name) for name in api.cap_fields]
    return min([route.max_output_tokens, *(cap for cap in asked if type(cap) is int and cap > 0)])


def _changes(route: Route, api: Api, request: Json, cap: int) -> Json:
    """The fields to set, with None for those to remove."""
    wanted: dict[str, Any] = {}
    if api.name == "chat" and request.get("tools") and names_model(route.model, "gpt-6-luna"):
        # This model takes function tools on Chat Completions only with reasoning off. Others refuse the field.
        wanted["reasoning_effort"] = request.get("reasoning_effort") or "none"
    if route.provider == "openai" and request.get("service_tier") in (None, "auto"):
        wanted["service_tier"] = "default"  # "auto" follows the project's settings, which may double the price.
    wanted |= route.extra_body
    cap_field = route.cap_field if route.cap_field in api.cap_fields else api.cap_fields[0]
    wanted |= {name: cap if name == cap_field else None for name in api.cap_fields}
    if api.name == "chat" and request.get("stream"):
        wanted["stream_options"] = {**as_object(request.get("stream_options")), "include_usage": True}
    return {
        name: value
        for name, value in wanted.items()
        if request.get(name) != value or (value is None and name in request)
    }
