"""What OpenAI's own models take, by their names. Any other name is sent what the world says."""

import re

_REASONS = re.compile(r"(o\d|gpt-[5-9])([.-].*)?")
_CAN_STOP = re.compile(r"(gpt-5\.\d+(-(mini|nano|luna|terra|sol))?|gpt-6-(luna|sol)(-healthcare)?)(-\d[\d-]+)?")
_NO_CHAT = re.compile(r"-(pro|codex|cyber|deep-research)\b")


def reasons(model: str) -> bool:
    """Such a model refuses `temperature` and `top_p` while it reasons."""
    return bool(_REASONS.fullmatch(model))


def can_stop_reasoning(model: str) -> bool:
    return bool(_CAN_STOP.fullmatch(model))


def needs_responses(model: str, own_host: bool) -> bool:
    """From GPT-6, Chat tools need reasoning off. Some older models have no Chat at all, unless a proxy translates."""
    if not reasons(model) or can_stop_reasoning(model):
        return False
    return bool(re.match("gpt-[6-9]", model) or (own_host and _NO_CHAT.search(model)))
