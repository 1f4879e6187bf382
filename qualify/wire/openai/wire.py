"""Where OpenAI's clients send their calls, how they show a key, and how they are told of an error."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from urllib.parse import urlsplit

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.wire.openai import free
from qualify.wire.openai.models import needs_responses
from qualify.wire.roles import (
    FreeCall,
    Wire,
    credential_patterns,
)

_REGIONAL_SURCHARGE = Decimal("1.1")


class OpenAiWire(Wire):
    """OpenAI's addresses, keys, free calls and errors."""

    name = "openai"
    title = "OpenAI"
    prefix = "/v1"
    default_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    default_model = "gpt-6-luna"
    listed_as = "openai"
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    secret_variables: tuple[str, ...] = ("OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET")
    diverting_variables: tuple[str, ...] = (
        *credential_patterns("OPENAI"),
        "OPENAI_API_BASE",
        "OPENAI_API_TYPE",
        "OPENAI_PROXY",
        "OPENAI_CUSTOM_HEADERS",
        "OPENAI_WEBSOCKET_BASE_URL",
    )
    forwarded_headers = frozenset(
        {"openai-organization", "openai-project", "x-client-request-id", "http-referer", "x-title"}
    )
    request_id_header = "x-request-id"
    minted_fields = ("id", "call_id", "tool_call_id", "encrypted_content", "previous_response_id")

    def listed_url(self, base_url: str) -> tuple[str, Decimal]:
        if (urlsplit(base_url).hostname or "").endswith(".api.openai.com"):
            return self.default_url, _REGIONAL_SURCHARGE
        return base_url, Decimal(1)

    def is_own_host(self, host: str) -> bool:
        return f".{host}".endswith(".api.openai.com")

    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return key.strip() if scheme.lower() == "bearer" else ""

    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def free_call(self, method: str, path: str) -> FreeCall | None:
        return free.free_call(method, path)

    def may_be_billed(self, call: FreeCall, body: Json) -> list[str]:
        return list(free.paid_moderation(body)) if call.kind == "moderation" else []

    def stored_reply(self, call: FreeCall, request: Json, reply: Json) -> Json:
        if call.kind == "delete":
            return {"id": call.reply_id, "object": f"{reply.get('object', 'response')}.deleted", "deleted": True}
        return free.stored_input(request) if call.kind == "fetch input" else reply

    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        if path == free.MODERATION_PATH:
            return free.nothing_flagged(body or {})
        if path == free.COUNTING_PATH:
            return {"object": "response.input_tokens", "input_tokens": len(jsonio.strings(body)) // 4 + 1}
        listed = [{"id": name, "object": "model", "created": 0, "owned_by": "qualify"} for name in models]
        return {"object": "list", "data": listed} if path == "/models" else listed[0]

    def api_for(self, model: str, base_url: str) -> str:
        return "responses" if needs_responses(model, self.is_own_host(urlsplit(base_url).hostname or "")) else "chat"

    def error_body(self, error: HttpError) -> Json:
        return {"error": {"message": error.message, "type": "qualify_error", "param": error.param, "code": error.code}}


OPENAI = OpenAiWire()
