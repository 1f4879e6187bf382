"""The uses of tools in a run that was stored before tools were observed. Such a run keeps the verdict that it had.

Then, a request counted as one run once its result was sent back, unless its arguments had been rejected.
"""

import re
from typing import Any

from qualify.base.jsonio import as_list, as_object
from qualify.evidence import Evidence
from qualify.tools.outcomes import ToolUses
from qualify.tools.table import ToolTable
from qualify.tools.use import ToolUse
from qualify.transcript import ModelCall, ToolRequest

_SPOILING_FAULTS = ("bad_arguments", "truncated", "disconnect")  # These damage a tool call's arguments.
_COMPLAINT_WITHIN = 300  # Characters from the start of a result.
# A word such as "error", but not in "no error" or "errors: null".
_COMPLAINT = re.compile(r"(?i)(?<!no )(?:error|invalid|missing)(?!s?\W*: *(?:null|none|false|0\b|\[]|\"\"))")
_ABOUT_TYPES = re.compile(r"(?i)valid|expect|\btype|must be|schema|argument|parameter")
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int | float,
    "number": int | float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
_SHOW_IT = "Have the crew send the tool's result back to the model, or test the tool's effect with a check rule."


class UsesBeforeObserving(ToolUses):
    """Judges each request as that release did."""

    def __init__(self, record: Evidence, requests: list[ToolRequest]) -> None:
        super().__init__(record, [], requests, ToolTable({}))

    def may_run_unseen(self, tool: str) -> bool:
        return False

    def _written_in(self, tool: str) -> ModelCall | None:
        return None

    def _judge(self, use: ToolUse) -> None:
        assert use.request
        if _was_rejected(use.request):
            use.outcome, use.why = "refused", "its arguments were rejected"
        elif use.request.returned_in:
            use.outcome = "succeeded"
        else:
            use.why, use.hint, use.may_be_refused = "no model was sent its result", _SHOW_IT, True


def _was_rejected(request: ToolRequest) -> bool:
    """Whether the framework seems to have refused the arguments: they were bad, and the result complains."""
    is_spoilt = request.asked_in.fault in _SPOILING_FAULTS  # Then one sign will do.
    complains = bool(_COMPLAINT.search((request.result or "")[:_COMPLAINT_WITHIN]))
    if is_spoilt and (complains or request.result is None):
        return True
    if not (is_spoilt or complains):
        return False
    return request.lacks_arguments or (not _has_its_types(request) and bool(_ABOUT_TYPES.search(request.result or "")))


def _has_its_types(request: ToolRequest) -> bool:
    """Whether each required argument has the type that the schema gives it."""
    schema = request.schema or {}
    properties = as_object(schema.get("properties"))
    kinds = {
        str(name): str(as_object(properties.get(str(name))).get("type")) for name in as_list(schema.get("required"))
    }
    return all(isinstance(request.arguments[name], _TYPES.get(kind, object)) for name, kind in kinds.items())
