"""Reading the usage, the error and the service tier of a reply in any of OpenAI's APIs."""

import json
from typing import Any

from qualify.base.jsonio import Json, as_object, as_text
from qualify.wire.parts import token_count
from qualify.wire.shapes import Reply, Usage

_USAGE_NAMES = (("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens"))


def note_usage(reply: Reply, *places: Any) -> None:
    """Set the reply's usage to the largest reading. Vendors put it in several places, under either API's names."""
    readings = [_read_usage(fields, *names) for fields in map(as_object, places) if fields for names in _USAGE_NAMES]
    if readings:
        reply.least_usage, is_whole = max(readings, key=lambda reading: (sum(reading[0]), reading[1]))
        reply.usage = reply.least_usage if is_whole else None
        reply.billing = {"usage": next(fields for fields in map(as_object, places) if fields)}


def _read_usage(fields: Json, input_field: str, output_field: str) -> tuple[Usage, bool]:
    """Return the least that was billed, and whether the counts are complete.

    Some servers leave reasoning out of the output count but not out of the total.
    """
    read, written, total = (token_count(fields.get(name)) for name in (input_field, output_field, "total_tokens"))
    rest_of_total = (total or 0) - read if read else 0
    least = Usage(read or 0, max(written or 0, rest_of_total))
    return least, all(least) and written is not None


def note_error(reply: Reply, error: Any) -> None:
    """Set the reply's error and its code from a provider's error, which is an object or plain text."""
    details = as_object(error)
    code = details.get("code") or details.get("type")
    reply.error = as_text(details.get("message")) or as_text(error) or json.dumps(error)
    reply.error_code = None if code is None else str(code)


def note_tier(reply: Reply, body: Json) -> None:
    """Keep the service tier that a reply says it was billed at."""
    if tier := as_text(body.get("service_tier")):
        reply.price_context = {"service_tier": tier}
