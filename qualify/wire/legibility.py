"""Which parts of a request qualify can read, and which reach a model without being text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_object, as_text
from qualify.wire.roles import Dialect, RouteTerms, UnboundedCost
from qualify.wire.shapes import ApiRequest, Reply

_CONVERSATION = ("messages", "input", "instructions", "system", "contents", "systemInstruction", "system_instruction")
_IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
_TOOLS_OWN = ("args", "arguments", "input", "response", "tools", "definition")  # These may have keys of any name.
_REASONING = ("reasoning", "thinking", "redacted_thinking")

# A seal is a model's reasoning in a form that only its provider can read.
_SEAL_KEYS = ("encrypted_content", "signature", "thoughtSignature", "thought_signature")
_SEALED_DATA = ("redacted_thinking", "reasoning.encrypted")  # Types of part whose `data` is a seal.
_SEAL_IN_A_REPLY = re.compile(rf'"(?:{"|".join(_SEAL_KEYS)}|data)"\s*+:\s*+("(?:[^"\\]|\\.)++")'.encode())
# Clients send Gemini these in place of a signature that they do not have, some of them in base64.
_NO_SEAL = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go", "c2tpcF90aG", "Y29udGV4dF")

# Fields that need --allow-field for what they cost, and that bring the model nothing to read.
_SETTINGS = """
    service_tier serviceTier speed inference_geo n modalities background reasoning.mode reasoning reasoning_effort
    thinking provider chat_template_kwargs stop_token_ids keep_alive transforms
"""
_DEEPEST_SETTING = 3  # As in generationConfig.thinkingConfig.thinkingBudget.


@dataclass
class Contents:
    """What one field of a request holds, or one item of a field that is a list."""

    texts: list[str] = field(default_factory=list)
    keys_and_numbers: list[str] = field(default_factory=list)  # Less the numbers that are settings, such as a cap.
    seals: list[str] = field(default_factory=list)  # Reasoning that only the provider can read.
    has_image: bool = False


def contents_of(field_name: str, value: Any, *, is_list_item: bool) -> Contents:
    """Sort all that is in a part of a request. A kind of part that is new to qualify is read as text."""
    found = Contents()
    setting_depth = 0 if is_list_item else _DEEPEST_SETTING
    _sort_into(found, value, is_conversation=field_name in _CONVERSATION, setting_depth=setting_depth)
    return found


def _sort_into(found: Contents, node: Any, *, is_conversation: bool, setting_depth: int) -> None:
    """Sort one value. A number is taken for a setting, and left out, while `setting_depth` is above 0."""
    if isinstance(node, str):
        if not node.startswith("data:image/"):
            found.texts.append(node)
    elif isinstance(node, list):
        for item in node:
            _sort_into(found, item, is_conversation=is_conversation, setting_depth=0)
    elif isinstance(node, dict):
        found.keys_and_numbers += node
        is_image = is_conversation and _is_image(node)
        found.has_image |= is_image
        for key, inner in node.items():
            if is_conversation and _is_seal(node, key):
                if not inner.startswith(_NO_SEAL):
                    found.seals.append(_in_one_alphabet(inner))
            elif not (is_image and key == "data"):
                depth = 0 if "schema" in key.lower() else setting_depth - 1
                _sort_into(found, inner, is_conversation=is_conversation and key not in _TOOLS_OWN, setting_depth=depth)
    elif type(node) in (int, float) and setting_depth <= 0:
        found.keys_and_numbers.append(str(node))


def _is_image(part: Json) -> bool:
    media_type = as_text(part.get("media_type") or part.get("mimeType") or part.get("mime_type"))
    return part.get("type") in _IMAGES or media_type.lower().startswith("image/")


def _is_seal(part: Json, key: str) -> bool:
    return bool(as_text(part[key])) and (key in _SEAL_KEYS or (key == "data" and part.get("type") in _SEALED_DATA))


def _in_one_alphabet(seal: str) -> str:
    """Return a seal in standard base64, since a client may send the same bytes back in the other alphabet."""
    return seal.rstrip("=").replace("-", "+").replace("_", "/")


def seals_made(reply: Reply, body: bytes) -> Iterator[str]:
    """Yield the seals in a reply. A stream may bring one in pieces, or seal the same reasoning twice."""
    yield from contents_of("input", reply.items, is_list_item=True).seals
    for written in _SEAL_IN_A_REPLY.findall(body):
        try:
            yield _in_one_alphabet(jsonio.loads(written))
        except ValueError:
            continue


def has_reasoning(reply: Reply) -> bool:
    """Whether the model reasoned. What a reply shows of that may be a summary, or nothing."""
    return bool(reply.reasoning) or any(item.get("type") in _REASONING for item in reply.items)


def is_inherited(dialect: Dialect, field_name: str, body: Json) -> bool:
    """Whether a request that continues stored history is also given that field of the request before."""
    if not dialect.stores_setup:
        return field_name == "input"
    return field_name == "messages" or not body.get(field_name)


def unread_field(dialect: Dialect, request: ApiRequest) -> str | None:
    """Name the first thing in a request that needed --allow-field, and that may give the model more to read."""
    model = as_text(dialect.model(request))
    settings: set[str] = set()
    request = request._replace(query="alt=sse" if dialect.is_streamed(request) else "")
    while True:
        try:
            dialect.bound(request, RouteTerms(model, 1, "", {}, settings, own_host=False))
        except UnboundedCost as problem:
            if problem.name in settings or not _is_a_setting(problem, request.body):
                return problem.name
            settings.add(problem.name)
        except HttpError as error:
            return error.param or "a field"
        else:
            return None


def _is_a_setting(problem: UnboundedCost, body: Json) -> bool:
    """Whether a field that needed --allow-field only tunes the model, and gives it nothing to read."""
    if problem.name in _SETTINGS.split() or problem.where.startswith("generationConfig."):
        return True
    value = body.get(problem.name)
    values = list(as_object(value).values()) or [value]
    return all(isinstance(each, int | float) for each in values)
