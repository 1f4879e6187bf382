"""What OpenAI's own models take, by their names. Any other name is sent what the world says."""

import re

_REASONING_MODELS = re.compile(r"(o\d|gpt-[5-9])([.-].*)?")
# GPT-5.1 and later fives, and the two smaller GPT-6 models, each with or without a date.
_CAN_STOP_REASONING = re.compile(
    r"(gpt-5\.\d+(-(mini|nano|luna|terra|sol))?|gpt-6-(luna|sol)(-healthcare)?)(-\d[\d-]+)?"
)
_NO_CHAT = re.compile(r"-(pro|codex|cyber|deep-research)\b")


def is_reasoning_model(model: str) -> bool:
    """Return whether a model reasons. While it does, it refuses `temperature` and `top_p`."""
    return bool(_REASONING_MODELS.fullmatch(model))


def can_stop_reasoning(model: str) -> bool:
    return bool(_CAN_STOP_REASONING.fullmatch(model))


def needs_responses(model: str, own_host: bool) -> bool:
    """Return whether a model takes tools only in the Responses API.

    From GPT-6, Chat tools need reasoning off. Some older models have no Chat at all, unless a proxy translates.
    """
    if not is_reasoning_model(model) or can_stop_reasoning(model):
        return False
    return bool(re.match("gpt-[6-9]", model) or (own_host and _NO_CHAT.search(model)))
