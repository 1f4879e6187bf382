"""Embeddings: input only, so there is no cap and no stream."""

from qualify.base.jsonio import Json, as_list, as_object
from qualify.wire.openai.replies import note_error
from qualify.wire.openai.wire import OPENAI
from qualify.wire.parts import screen, token_count
from qualify.wire.roles import CostBounds, Dialect, RouteTerms, UnboundedCost, Wire
from qualify.wire.shapes import ApiRequest, Entry, Reply, Usage


class Embeddings(Dialect):
    """OpenAI's embeddings API, as the gateway bounds and reads it."""

    name = usage_flavor = "embeddings"
    title = "embeddings"
    wire: Wire = OPENAI
    path = "/embeddings"
    fields = frozenset({"model", "input", "dimensions", "encoding_format", "user", "input_type"})
    fixed_fields = frozenset({"model", "input"})
    generates = False
    most_reply_bytes = 192 * 2**20  # A full batch of the longest vectors, as indented numbers.
    most_kept_bytes = 16 * 2**20

    def bound(self, request: ApiRequest, terms: RouteTerms) -> CostBounds:
        """Screen a request, whose size bounds its cost: a token given by its number takes at least two bytes.

        The route's extra body is not added, since it is for calls that generate.
        """
        given = inputs(request.body)
        media = (UnboundedCost("media_input", f"input[{n}]") for n, each in enumerate(given) if not _is_text(each))
        screen(request.body, self.fields, media, terms.allowed_fields)
        return CostBounds(changes={}, parts=len(given), output_tokens=0)

    def read_body(self, body: Json) -> Reply:
        reply = Reply()
        usage = as_object(body.get("usage"))
        reply.note_identity(body.get("id"), body.get("model"))
        if read := max(token_count(usage.get(name)) or 0 for name in ("prompt_tokens", "total_tokens")):
            reply.usage = reply.least_usage = Usage(read, 0)
            reply.billing = {"usage": usage}
        vectors = [as_object(each).get("embedding") for each in as_list(body.get("data"))]
        if body.get("error"):
            note_error(reply, body["error"])
        elif not vectors or not all(vector and isinstance(vector, list | str) for vector in vectors):
            reply.error = "the reply has no embedding"
        return reply

    def entries(self, body: Json) -> list[Entry]:
        return [Entry("user", each) for each in inputs(body) if isinstance(each, str)]


def inputs(body: Json) -> list[object]:
    """Return a request's inputs, one for each vector that it asks for."""
    given = body.get("input")
    return given if isinstance(given, list) and not (given and _is_text(given)) else [given]


def _is_text(given: object) -> bool:
    """Return whether an input is text or its tokens' numbers. Some servers also take objects, such as for images."""
    return isinstance(given, str | None) or (isinstance(given, list) and all(type(token) is int for token in given))


EMBEDDINGS = Embeddings()
