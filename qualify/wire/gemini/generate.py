"""Gemini's generateContent API, plain and streamed."""

from collections.abc import Callable, Collection

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.wire.gemini import bounds, contents
from qualify.wire.gemini.fields import objects, spellings, values
from qualify.wire.gemini.replies import CUT_OFF_REASONS, GeminiStream
from qualify.wire.gemini.wire import GEMINI_WIRE, model_and_action
from qualify.wire.roles import CostBounds, Dialect, Reference, RouteTerms, Stream
from qualify.wire.shapes import ApiRequest, Entry, Reply, Tool

_PLAIN = "generateContent"
_STREAMED = "streamGenerateContent"
_CONTINUATION = "continuationToken"


class Gemini(Dialect):
    """Gemini's API, as the gateway bounds and reads it. The path names the model, and says whether to stream."""

    name = "gemini"
    title = "Gemini"
    wire = GEMINI_WIRE
    path = "/v1beta/models/{model}:generateContent"
    cap_fields = tuple(f"{outer}.{name}" for outer in spellings(bounds.CONFIG) for name in spellings(bounds.CAP))
    fields = frozenset(spellings(bounds.FIELDS))
    fixed_fields = frozenset({"contents"})
    cut_off_reasons = CUT_OFF_REASONS
    arguments_are_text = False

    def serves(self, path: str) -> bool:
        found = model_and_action(path)
        return found is not None and found[1] in (_PLAIN, _STREAMED)

    def model(self, request: ApiRequest) -> str:
        found = model_and_action(request.path)
        return found[0] if found else ""

    def with_model(self, request: ApiRequest, model: str) -> ApiRequest:
        return request._replace(path=request.path.replace(f"/{self.model(request)}:", f"/{model}:"))

    def is_streamed(self, request: ApiRequest) -> bool:
        return request.path.endswith(f":{_STREAMED}")

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        if request.query not in (("alt=sse",) if self.is_streamed(request) else ("", "alt=json")):
            message = f"the gateway takes :{_STREAMED} only with ?alt=sse, and :{_PLAIN} only without"
            raise HttpError(400, "unsupported_api", message, "alt")
        return bounds.bound(request.body, self.model(request), terms)

    def references(self, body: Json) -> list[Reference]:
        """Return the request's thought signatures and continuation tokens.

        A signature brings its thoughts back as input, and need not be as long as they were.
        """
        parts = [part for content in objects(body, "contents") for part in objects(content, "parts")]
        found = [Reference(name, "", "thoughtSignature") for name in contents.signatures(parts)]
        for token in filter(None, values(body, _CONTINUATION)):
            found.append(Reference(self.continuation_id(body, str(token)), _CONTINUATION, _CONTINUATION))
        return found

    def continuation_id(self, body: Json, token: str) -> str:
        """Return a digest of the token together with the conversation that it belongs to.

        A token stands for what was said so far. In another conversation, it would be input that no check sees.
        """
        return jsonio.digest([contents.id_of_bytes(token), values(body, "systemInstruction contents")])

    def needs_a_price(self, extra_body: Json, allowed_fields: Collection[str]) -> bool:
        tier = str(extra_body.get("serviceTier", "standard")).lower()
        return tier not in bounds.PLAIN_TIERS or "serviceTier" in allowed_fields

    def read_body(self, body: Json) -> Reply:
        stream = GeminiStream(unfinished="the reply has no finished message")
        stream.take(body)
        return stream.finish()

    def stream(self) -> Stream:
        return GeminiStream()

    def outside_the_models_words(self, body: Json, change: Callable[[Json], Json]) -> Json:
        return body | change({name: value for name, value in body.items() if name != "candidates"})

    def entries(self, body: Json) -> list[Entry]:
        return contents.entries(body)

    def instructed(self, body: Json, text: str) -> Json:
        names = spellings("systemInstruction")
        parts = [part for content in objects(body, "systemInstruction") for part in values(content, "parts")]
        others = {name: value for name, value in body.items() if name not in names}
        return others | {"systemInstruction": {"parts": [*parts, {"text": text}]}}

    def tools(self, body: Json) -> list[Tool]:
        return contents.tools(body)


GEMINI = Gemini()
