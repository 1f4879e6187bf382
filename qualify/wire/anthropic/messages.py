"""The Messages API."""

from collections.abc import Callable

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.anthropic import bounds
from qualify.wire.anthropic.blocks import declared_tools, every_block, message_entries, shown_text, thought_id
from qualify.wire.anthropic.replies import CUT_OFF_REASONS, MessageStream, read_message
from qualify.wire.anthropic.wire import ANTHROPIC
from qualify.wire.parts import lowest_cap, screen, with_text
from qualify.wire.roles import CostBounds, Dialect, Reference, RouteTerms, Stream
from qualify.wire.shapes import ApiRequest, Entry, Reply, Tool

_FIELDS = """
    model messages system stream max_tokens stop_sequences temperature top_p top_k metadata diagnostics
    tools tool_choice thinking output_config output_format cache_control context_management thread resumption
    service_tier speed inference_geo mcp_servers server_timeout_minutes billing_policy
"""
_MODELS_WORDS = ("content", "content_block", "delta")


class Messages(Dialect):
    """Anthropic's Messages API, as the gateway bounds and reads it."""

    name = "anthropic"
    title = "Anthropic Messages"
    wire = ANTHROPIC
    path = "/v1/messages"
    cap_fields = ("max_tokens",)
    fields = frozenset(_FIELDS.split())
    fixed_fields = frozenset({"model", "messages", "stream", *cap_fields})
    cut_off_reasons = CUT_OFF_REASONS
    arguments_are_text = False

    def is_streamed(self, request: ApiRequest) -> bool:
        return bool(request.body.get("stream"))

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        """Fit a request to a route. A listed price is that of the dearest cache write, so input needs no factor."""
        screen(request.body, self.fields, bounds.unbounded(request.body), terms.allowed_fields)
        body = request.body | terms.extra_body
        asked = request.body.get("max_tokens")
        only_caches = terms.own_host and type(asked) is int and asked == 0
        cap = 0 if only_caches else lowest_cap(terms.max_output_tokens, [asked])
        wanted = bounds.sampling_changes(body, terms) | terms.extra_body | bounds.thinking_changes(cap, body)
        return CostBounds(
            changes=wanted | {"max_tokens": cap},
            parts=len(as_list(body.get("messages"))) + sum(1 for _ in (*every_block(body), *declared_tools(body))),
            output_tokens=cap,
            hidden_tokens=bounds.hidden_tokens(body),
            surcharge=bounds.surcharge(body),
        )

    def references(self, body: Json) -> list[Reference]:
        found = [Reference(name, "", at) for at, block in every_block(body) if (name := thought_id(block))]
        if bounds.continues_a_thread(body):
            previous = as_text(as_object(body.get("thread")).get("previous_message_id"))
            found.append(Reference(previous, "thread", "thread.previous_message_id"))
        return found

    def read_body(self, body: Json) -> Reply:
        return read_message(body)

    def stream(self) -> Stream:
        return MessageStream()

    def outside_the_models_words(self, body: Json, change: Callable[[Json], Json]) -> Json:
        return body | change({name: value for name, value in body.items() if name not in _MODELS_WORDS})

    def entries(self, body: Json) -> list[Entry]:
        system = shown_text(body.get("system"))
        messages = map(as_object, as_list(body.get("messages")))
        said = [entry for message in messages for entry in message_entries(message)]
        return [Entry("system", system), *said] if system else said

    def instructed(self, body: Json, text: str) -> Json:
        return body | {"system": with_text(body.get("system"), text)}

    def tools(self, body: Json) -> list[Tool]:
        return [Tool.read(tool, "input_schema") for _, tool in declared_tools(body)]


MESSAGES = Messages()
