"""What a request may hold, and what it can cost beside its bytes."""

import re
from collections.abc import Iterator

from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_text
from qualify.wire.gemini.contents import has_type, is_text
from qualify.wire.gemini.fields import camel, merged, number, objects, spellings, text, values
from qualify.wire.parts import lowest_cap
from qualify.wire.roles import CostBounds, RouteTerms, UnboundedCost

CONFIG = "generationConfig"
CAP = "maxOutputTokens"
PLAIN_TIERS = ("unspecified", "standard", "flex")
FIELDS = """
    model contents systemInstruction tools toolConfig safetySettings generationConfig serviceTier labels store
    continuationToken
"""
_CONFIG_FIELDS = """
    maxOutputTokens candidateCount temperature topP topK seed stopSequences presencePenalty frequencyPenalty
    responseLogprobs logprobs responseMimeType responseSchema responseJsonSchema responseModalities thinkingConfig
    mediaResolution enableEnhancedCivicAnswers
"""
_PART_FIELDS = """
    text thought thoughtSignature functionCall functionResponse inlineData fileData mediaResolution partMetadata
    executableCode codeExecutionResult
"""
_MAKES_MEDIA = re.compile(r"-(image|tts|audio|banana|omni)\b")  # Unasked, and at many times the rate of text.
_IMAGE_TOKENS = 2240  # From Gemini 3, at the highest resolution.
_TILED_IMAGE_TOKENS = 17 * 258  # Before it: sixteen tiles of the largest picture, and one of the whole.


def bound(body: Json, model: str, terms: RouteTerms) -> CostBounds:
    """Return the changes that cap a request's output, and the counts that then limit its cost.

    It raises UnboundedCost if the cost has no limit.
    """
    configs = {name: body[name] for name in spellings(CONFIG) if body.get(name) is not None} or {CONFIG: {}}
    if not all(isinstance(config, dict) for config in configs.values()):
        raise HttpError(400, "field_refused", f"{CONFIG} must be a JSON object", CONFIG)
    extra_config = _camel_keys(merged(terms.extra_body, CONFIG))
    extra = _camel_keys(terms.extra_body)
    extra.pop(CONFIG, None)
    allowed = {*map(camel, terms.allowed_fields), *extra_config}
    for problem in _unbounded(body, model):
        if camel(problem.name) not in allowed:
            raise problem

    cap = lowest_cap(terms.max_output_tokens, [cap for each in (*configs.values(), extra_config) for cap in caps(each)])
    counts = [number(n) or 1 for each in configs.values() for n in values(each | extra_config, "candidateCount")]
    changes = _changes_that_set(body, extra)
    sent = body | changes
    parts = [part for _, part in _every_part(sent)]
    images = [blob for part in parts for blob in objects(part, "inlineData fileData") if has_type(blob, "image/")]
    tokens_per_image = _IMAGE_TOKENS if re.match(r"gemini-([3-9]|\d\d)", model) else _TILED_IMAGE_TOKENS
    declared = sum(len(values(tool, "functionDeclarations")) for tool in objects(sent, "tools"))
    return CostBounds(
        changes=changes,
        parts=len(parts) + len(values(sent, "contents")) + declared,
        output_tokens=cap * max(counts, default=1),
        hidden_tokens=sum(tokens_per_image - len(as_text(blob.get("data"))) for blob in images),
        inner_changes={
            (outer, name): value
            for outer, config in configs.items()
            for name, value in _changes_that_set(config, extra_config | {CAP: cap}).items()
        },
    )


def _camel_keys(fields: Json) -> Json:
    return {camel(name): value for name, value in fields.items()}


def _changes_that_set(holder: Json, wanted: Json) -> Json:
    """Return the changes that leave each wanted field there once, in the client's spelling. None deletes."""
    spelled = {camel(name): name for name in holder}
    replaced = dict.fromkeys(name for name in holder if camel(name) in wanted)
    return replaced | {spelled.get(name, name): value for name, value in wanted.items()}


def caps(config: Json) -> list[int]:
    """Return every output cap in a `generationConfig`, under either spelling."""
    return [cap for value in values(config, CAP) if (cap := number(value))]


def _unbounded(body: Json, model: str) -> Iterator[UnboundedCost]:
    """Yield a refusal for each field or value whose cost the request's bytes don't bound."""
    yield from _unknown_fields(body, FIELDS, "")
    if any(str(tier).lower() not in PLAIN_TIERS for tier in values(body, "serviceTier")):
        yield UnboundedCost("serviceTier")
    configs = objects(body, CONFIG)
    for config in configs:
        yield from _unknown_fields(config, _CONFIG_FIELDS, f"{CONFIG}.")
        if any(number(count) is None for count in values(config, "candidateCount")):
            yield UnboundedCost("candidateCount", f"{CONFIG}.candidateCount")
    modalities = {str(modality).upper() for config in configs for modality in values(config, "responseModalities")}
    if modalities - {"TEXT"}:
        yield UnboundedCost("responseModalities", f"{CONFIG}.responseModalities")
    elif not modalities and _MAKES_MEDIA.search(model):
        yield UnboundedCost("responseModalities", f"the default responseModalities of {model}")
    for index, tool in enumerate(objects(body, "tools")):
        yield from _unknown_fields(tool, "functionDeclarations", f"tools[{index}].")
    for where, part in _every_part(body):
        yield from _unknown_fields(part, _PART_FIELDS, f"{where}.")
        for name in ("inlineData", "fileData"):
            for blob in objects(part, name):
                if not has_type(blob, "image/") and not (name == "inlineData" and is_text(blob)):
                    yield UnboundedCost(name, f"{where}.{name} of type {text(blob, 'mimeType') or 'unknown'}")


def _unknown_fields(holder: Json, known: str, where: str) -> Iterator[UnboundedCost]:
    """Yield a refusal for each field that is set, and is not among the space-separated `known` names."""
    for name, value in holder.items():
        if name not in spellings(known) and value not in (None, []):
            yield UnboundedCost(name, where + name)


def _every_part(body: Json) -> Iterator[tuple[str, Json]]:
    """Yield each part of a request with its place, also those inside a tool's result."""
    for name in ("systemInstruction", "contents"):
        for index, content in enumerate(objects(body, name)):
            yield from _parts_in(content, f"{name}[{index}]")


def _parts_in(holder: Json, where: str) -> Iterator[tuple[str, Json]]:
    for index, part in enumerate(objects(holder, "parts")):
        yield f"{where}.parts[{index}]", part
        for result in objects(part, "functionResponse"):
            yield from _parts_in(result, f"{where}.parts[{index}].functionResponse")
