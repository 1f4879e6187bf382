"""What Chat Completions and the Responses API share in writing a request."""

import re
from collections.abc import Sequence
from contextlib import suppress

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object
from qualify.wire.roles import (
    Client,
)
from qualify.wire.shapes import Tool

_ACCOUNT_ERRORS = re.compile(
    "billing|insufficient_(quota|balance|credit|funds)|exceeded_current_quota|access_terminated|account_deactivated"
)


class OpenAiClient(Client):
    """The base of the clients that write built-in residents' requests in OpenAI's APIs."""

    def user_message(self, text: str) -> Json:
        return {"role": "user", "content": text}

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """Add an assistant's message if the history ends without one, since strict chat templates need it."""
        if not history or history[-1].get("role") == "assistant":
            return []
        # A server that wants its reasoning back looks for the field in every assistant message.
        thought = {"reasoning_content": ""} if any("reasoning_content" in message for message in history) else {}
        return [{"role": "assistant", "content": "OK.", **thought}]

    def is_final(self, error_body: bytes) -> bool:
        with suppress(ValueError):
            parsed = jsonio.loads(error_body)
            body = as_object(next(iter(as_list(parsed)), parsed))  # Gemini wraps it in a list.
            error = as_object(body.get("error", body))
            return bool(_ACCOUNT_ERRORS.search(f"{error.get('code')} {error.get('type')}".lower()))
        return False


def system_message(instructions: str) -> list[Json]:
    """Return a list with the system message, or an empty one if there are no instructions."""
    return [{"role": "system", "content": instructions}] if instructions else []


def sampling_fields(sampling: Json, tools: list[Tool]) -> Json:
    """Return a world's sampling as a request's fields. `tool_choice` is sent only with tools."""
    return {name: value for name, value in sampling.items() if tools or name != "tool_choice"}
