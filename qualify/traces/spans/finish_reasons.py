"""Why a model's reply ended, wherever an instrumentation records that."""

from functools import lru_cache

from qualify.traces.spans.span import Object, objects, structured, text
from qualify.wire.parts import is_abort

_ATTRIBUTES = (
    "gen_ai.response.finish_reasons",
    "gen_ai.response.finish_reason",
    "gen_ai.response.stop_reason",
    "gen_ai.completion.0.finish_reason",
    "llm.finish_reason",
    "llm.response.finish_reason",
    "llm.response.stop_reason",
)
_WHOLE_REPLIES = ("gen_ai.output.messages", "output.value")
# The gateway counts these as failures too, though their names have none of the usual words.
_GEMINI_FAILURES = (
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "MISSING_THOUGHT_SIGNATURE",
    "TOO_MANY_TOOL_CALLS",
    "UNEXPECTED_TOOL_CALL",
)


def finish_reasons(values: Object) -> list[str]:
    """Return a span's finish reasons. Where no attribute has them, a recorded reply may."""
    for name in _ATTRIBUTES:
        if name in values and (given := structured(values[name])):
            return [text(reason) for reason in (given if isinstance(given, list) else [given])]
    for name in _WHOLE_REPLIES:
        if name in values:
            reply = structured(values[name])
            holders = objects({"": reply if isinstance(reply, list) else [reply]}, "")
            holders += [choice for holder in holders for choice in objects(holder, "choices", "candidates")]
            reasons = (text(holder.get("finish_reason") or holder.get("stop_reason")) for holder in holders)
            return list(filter(None, reasons))
    return []


def abort_reason(reasons: list[str]) -> str:
    """Return the first of them which means that the provider gave up, or nothing."""
    return next(filter(_means_failure, reasons), "")


@lru_cache(256)
def _means_failure(reason: str) -> bool:
    name = reason.removeprefix("FinishReason.")
    return is_abort(name) or name.upper() in _GEMINI_FAILURES or name == "OTHER"  # In lower case it is not Gemini's.
