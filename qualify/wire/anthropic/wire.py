"""Where Anthropic's clients send their calls, how they show a key, and how they are told of an error."""

from collections.abc import Mapping, Sequence

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json
from qualify.wire.roles import FreeCall, Wire, credential_patterns
from qualify.wire.sse import sse_event

_COUNTING_PATH = "/v1/messages/count_tokens"
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class AnthropicWire(Wire):
    """Anthropic's addresses, keys, free calls and errors."""

    name = listed_as = "anthropic"
    title = "Anthropic"
    prefix = "/anthropic"
    default_url = "https://api.anthropic.com"
    default_model = "claude-haiku-5-5"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)
    secret_variables = (
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_ADMIN_KEY",
        "ANTHROPIC_AWS_API_KEY",
        "ANTHROPIC_ENVIRONMENT_KEY",
        "ANTHROPIC_FOUNDRY_API_KEY",
        "ANTHROPIC_IDENTITY_TOKEN",
        "ANTHROPIC_WEBHOOK_SIGNING_KEY",
        "ANTHROPIC_WORK_SECRET",
        "CLAUDE_CODE_OAUTH_TOKEN",
    )
    diverting_variables = (
        *credential_patterns("ANTHROPIC"),
        *credential_patterns("CLAUDE_CODE"),
        "ANTHROPIC_API_BASE",
        "ANTHROPIC_API_URL",
        "ANTHROPIC_CONFIG_DIR",
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_IDENTITY_TOKEN_FILE",
        "ANTHROPIC_PROFILE",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLAUDE_CODE_USE_VERTEX",
    )
    forwarded_query = frozenset({"beta"})
    forwarded_headers = frozenset(
        {"anthropic-version", "anthropic-beta", "anthropic-workspace-id", "anthropic-user-profile-id"}
    )
    request_id_header = "request-id"
    minted_fields = ("id", "tool_use_id", "signature", "previous_message_id")

    def below(self, full_path: str, headers: Mapping[str, str]) -> str | None:
        """Add the `/v1` that a path lacks, since some frameworks take the base URL to end in it."""
        path = super().below(full_path, headers)
        return f"/v1{path}" if path and path.startswith(("/messages", "/models")) else path

    def is_own_host(self, host: str) -> bool:
        return host == "api.anthropic.com"

    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return (headers.get("x-api-key") or (key if scheme.lower() == "bearer" else "")).strip()

    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        """Send the key in the header that the client used, since each version of the API has its own."""
        return {"x-api-key": key} if client_headers.get("x-api-key") else {"authorization": f"Bearer {key}"}

    def free_call(self, method: str, path: str) -> FreeCall | None:
        lists_models = method == "GET" and f"{path}/".startswith("/v1/models/")
        return FreeCall("lookup") if lists_models or (method, path) == ("POST", _COUNTING_PATH) else None

    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        if path == _COUNTING_PATH:
            return {"input_tokens": len(jsonio.strings(body)) // 4 + 1}
        if name := path.removeprefix("/v1/models").strip("/"):
            return _model_listing(name)
        return {
            "data": list(map(_model_listing, models)),
            "has_more": False,
            "first_id": models[0],
            "last_id": models[-1],
        }

    def api_for(self, model: str, base_url: str) -> str:
        return "anthropic"

    def error_body(self, error: HttpError) -> Json:
        kind = _ERROR_TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
        details = {"type": kind, "message": error.message, "code": error.code, "param": error.param}
        return {"type": "error", "error": details, "request_id": None}

    def error_event(self, error: HttpError) -> bytes:
        """Return an error as a named event, since clients drop an event that has no name."""
        return sse_event(self.error_body(error), "error")


def _model_listing(name: str) -> Json:
    dated = {"created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
    return {"type": "model", "id": name, "display_name": name, **dated}


ANTHROPIC = AnthropicWire()
