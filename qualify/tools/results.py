"""What a tool's result says of how the tool fared."""

import re
from contextlib import suppress

from qualify.base import jsonio

_OPENING_CHARS = 160
_OPENS_WITH_AN_ERROR = re.compile(r"(?i)\W*(?:\w*error|\w*exception|traceback|fail(?:ed|ure))\b")
# How frameworks and guards answer in a tool's place. "No error" and "errors: 0" are none of that.
_COMPLAINT = re.compile(
    r"(?i)(?<!no )\b(?:\w*errors?(?!\W*: *(?:null|none|false|0\b|\[]))|\w*exception|failed|timed out|invalid|missing"
    r"|denied|rejected|refused|blocked|declined|forbidden|unavailable|unknown tool|no such"
    r"|(?:not|n't) (?:an? )?(?:allowed|approved|permitted|authori[sz]ed|available|valid|found|executed|run))\b"
)


def as_value(result: object) -> object:
    """Return the table or the list that a result holds as JSON text, or else the result itself."""
    if isinstance(result, str) and result.lstrip()[:1] in ("{", "["):
        with suppress(ValueError):
            return jsonio.loads(result)
    return result


def as_text(result: object) -> str:
    """Return a result as a model would be shown it: text as it is, and anything else as JSON."""
    return result if isinstance(result, str) else jsonio.dumps(result).decode()


def is_marked_as_an_error(result: object) -> bool:
    """Whether a result is a table that says so, as `{"error": "No such order."}` and `{"ok": false}` do."""
    table = as_value(result)
    if not isinstance(table, dict):
        return False
    has_an_error = any(table.get(key) for key in ("error", "isError", "is_error"))
    has_a_bad_status = str(table.get("status")).lower() in ("error", "failed", "failure")
    return has_an_error or has_a_bad_status or table.get("ok") is False or table.get("success") is False


def opens_with_an_error(result: object) -> bool:
    """Whether a result is text that starts like "Error: no such order"."""
    return isinstance(as_value(result), str) and bool(_OPENS_WITH_AN_ERROR.match(str(result)[:_OPENING_CHARS]))


def tells_of_a_timeout(shown: str) -> bool:
    """Whether a result says that time ran out, which a tool that was never started has no cause to say."""
    return bool(re.search(r"(?i)timed? ?out", shown[:_OPENING_CHARS]))


def is_a_complaint(shown: str) -> bool:
    """Whether what a model was shown for a tool reads as an error or a refusal, from the tool or from its framework."""
    value = as_value(shown)
    if isinstance(value, dict) and len(value) == 1 and not is_marked_as_an_error(value):
        value = next(iter(value.values()))  # Gemini's API has each result in a table.
    if isinstance(value, str):
        return opens_with_an_error(value) or bool(_COMPLAINT.search(value[:_OPENING_CHARS]))
    return is_marked_as_an_error(value)
