"""Answering a request for embeddings."""

import base64
import math
import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator

from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.wire.openai.embeddings import EMBEDDINGS, inputs
from qualify.wire.roles import Dialect, Mock
from qualify.wire.shapes import Reply

_MOST_INPUTS = 2048
_MOST_DIMENSIONS = 8192
_DEFAULT_DIMENSIONS = 1536
_LARGE_MODEL_DIMENSIONS = 3072


class EmbeddingsMock(Mock):
    """Makes up embeddings for the scripted model, and refuses the requests that the real API refuses."""

    dialect: Dialect = EMBEDDINGS

    def output_schema(self, body: Json) -> Json | None:
        return None

    def prompt_text(self, body: Json) -> str:
        return "\n".join(map(str, inputs(body)))

    def write(self, reply: Reply) -> Json:
        read = reply.usage.input_tokens if reply.usage else 0
        usage = {"prompt_tokens": read, "total_tokens": read}
        return {"object": "list", "data": [], "model": next(iter(reply.models), ""), "usage": usage}

    def write_for(self, reply: Reply, request: Json) -> Json:
        given = inputs(request)
        size = request.get("dimensions")
        if size is None:
            is_large = any("3-large" in model for model in reply.models)
            size = _LARGE_MODEL_DIMENSIONS if is_large else _DEFAULT_DIMENSIONS
        if type(size) is not int or not 0 < size <= _MOST_DIMENSIONS:
            raise HttpError(400, "invalid_value", f"dimensions must be from 1 to {_MOST_DIMENSIONS}", "dimensions")
        if not 0 < len(given) <= _MOST_INPUTS or None in given:
            raise HttpError(400, "invalid_value", f"input must hold from 1 to {_MOST_INPUTS} texts", "input")
        is_packed = request.get("encoding_format") == "base64"
        vectors = (_vector(str(each), size) for each in given)
        data = [
            {"object": "embedding", "index": index, "embedding": _packed(vector) if is_packed else vector}
            for index, vector in enumerate(vectors)
        ]
        return self.write(reply) | {"data": data}

    def write_stream(self, reply: Reply, request: Json) -> Iterator[bytes]:
        raise NotImplementedError("embeddings are never streamed")


def _vector(text: str, size: int) -> list[float]:
    """Return a made-up embedding of length one.

    Texts that share words are near each other, so a rehearsed search finds something sensible.
    """
    words = (text, *re.findall(r"\w+", text.casefold()))
    counts = Counter(zlib.crc32(word.encode(errors="replace")) % size for word in words)
    vector = [0.0] * size
    length = math.hypot(*counts.values())
    for place, count in counts.items():
        vector[place] = count / length
    return vector


def _packed(vector: list[float]) -> str:
    """Return a vector as base64 of little-endian 32-bit floats."""
    return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
