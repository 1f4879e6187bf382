"""What Chat Completions and the Responses API share in bounding a request: the cap, tiers and sampling."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.fees import makes_media
from qualify.wire.openai.images import image_tokens
from qualify.wire.openai.models import can_stop_reasoning, is_reasoning_model
from qualify.wire.openai.wire import OPENAI
from qualify.wire.parts import lowest_cap, screen
from qualify.wire.roles import (
    CostBounds,
    Dialect,
    RouteTerms,
    UnboundedCost,
    Wire,
)
from qualify.wire.shapes import ApiRequest

_PLAIN_TIERS = (None, "auto", "default", "flex")
_MODELS_WORDS = ("choices", "output", "output_text")
_CACHE_SETTINGS = ("prompt_cache_options", "prompt_cache_breakpoint")


class OpenAiDialect(Dialect):
    """The base of OpenAI's APIs that generate text. It sets the output cap and the service tier."""

    wire: Wire = OPENAI
    no_reasoning: ClassVar[Json]  # The fields that switch reasoning off.
    tools_need_no_reasoning = False  # A reasoning model takes tools only with reasoning off.
    sets_tier = True  # The gateway names the default tier in a request that leaves it open.

    def is_streamed(self, request: ApiRequest) -> bool:
        return bool(request.body.get("stream"))

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        body = request.body
        unbounded = itertools.chain(self.unbounded(body), self._unbounded_on_every_api(body, terms.model))
        screen(body, self.fields, unbounded, terms.allowed_fields)
        cap = lowest_cap(terms.max_output_tokens, map(body.get, self.cap_fields))
        cap_field = terms.cap_field if terms.cap_field in self.cap_fields else self.cap_fields[0]
        wanted = self.defaults(body, terms) | self.usage_changes(body) | self._sampling_changes(body, terms)
        if self.sets_tier and terms.own_host and body.get("service_tier") in (None, "auto"):
            wanted["service_tier"] = "default"  # "auto" follows the project's settings, which may double the price.
        wanted |= terms.extra_body | {name: cap if name == cap_field else None for name in self.cap_fields}
        sent = body | wanted
        model = "" if self.wire.names_are_arbitrary else terms.model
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

    def _sampling_changes(self, body: Json, terms: RouteTerms) -> Json:
        """Return the changes that make a reasoning model take a built-in resident's request.

        A world's sampling is kept by switching reasoning off. Where that can't be done, the sampling is left out.
        """
        if not terms.built_in or not is_reasoning_model(terms.model):
            return {}
        sampling = {"temperature", "top_p"} & body.keys()
        route_wants_reasoning = any(terms.extra_body.get(name, off) != off for name, off in self.no_reasoning.items())
        if route_wants_reasoning or not can_stop_reasoning(terms.model):
            return dict.fromkeys(sorted(sampling))
        if sampling or (self.tools_need_no_reasoning and body.get("tools")):
            return self.no_reasoning
        return {}

    def hidden_tokens(self, body: Json) -> int:
        """Return the input tokens that a request may cost beyond its bytes, apart from those of images."""
        return 0

    def unstored_tokens(self, body: Json) -> int:
        """Return the part of a request's input that is not passed on to a request which continues it."""
        return 0

    @abstractmethod
    def contents(self, body: Json) -> Iterator[object]:
        """Yield every list of parts in a request that may hold an image."""

    @abstractmethod
    def unbounded(self, body: Json) -> Iterator[UnboundedCost]:
        """Yield a refusal for each value of an allowed field that costs more than its bytes."""

    def defaults(self, body: Json, terms: RouteTerms) -> Json:
        """Return the fields that the model needs in order to take this request."""
        return {}

    def usage_changes(self, body: Json) -> Json:
        """Return the changes that make a stream report its usage."""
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
    """Return whether any part of a request asks for a cache that outlasts the default.

    Writing to such a cache costs twice the input rate.
    """
    for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
        is_asked = name in _CACHE_SETTINGS and as_object(inner).get("ttl") not in (None, "30m")
        if is_asked or (isinstance(inner, (dict, list)) and _caches_for_long(inner)):
            return True
    return False
