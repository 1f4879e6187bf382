"""Where Gemini's clients send their calls, how they show a key, and how they are told of an error."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.gemini.fields import merged, text
from qualify.wire.roles import FreeCall, Wire, credential_patterns

_LONGEST_PATH = 511
# /VERSION/models/MODEL:ACTION. The name goes into the upstream's URL, so it holds nothing that could lead elsewhere.
_PATH = re.compile(
    r"/v\d\w*/models(?:/(?P<model>\w[\w.@:-]*?(?:/\w[\w.@:-]*?)*)(?::(?P<action>[a-zA-Z]+))?)?", re.ASCII
)
_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}


def model_and_action(path: str) -> tuple[str, str] | None:
    """Return the model and the action that a path names, or None if it is not below /models. Either may be empty."""
    found = _PATH.fullmatch(path) if len(path) <= _LONGEST_PATH else None
    return (found["model"] or "", found["action"] or "") if found else None


class GeminiWire(Wire):
    """Gemini's addresses, keys, free calls and errors."""

    name = "gemini"
    title = "Gemini"
    prefix = "/gemini"
    default_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    default_model = "gemini-3.5-flash-lite"
    listed_as = "google"
    traced_as = "gcp.gemini"
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")  # In the order of Google's own clients.
    secret_variables = ("GOOGLE_GENERATIVE_AI_API_KEY", "GOOGLE_GENAI_API_KEY", "GOOGLE_GENAI_ACCESS_TOKEN")
    diverting_variables = (
        *credential_patterns("GEMINI"),
        *credential_patterns("GOOGLE_GENAI"),
        "GOOGLE_GENAI_DEFAULT_HEADERS",
        "GOOGLE_GENAI_USE_VERTEXAI",
        "GOOGLE_GENAI_USE_ENTERPRISE",
        "GOOGLE_VERTEX_BASE_URL",
        "GEMINI_API_BASE",
    )
    forwarded_headers = frozenset({"x-goog-api-client"})
    forwarded_query = frozenset({"alt"})
    request_id_header = "x-request-id"
    minted_fields = ("id", "thoughtSignature", "thought_signature", "continuationToken")

    def is_own_host(self, host: str) -> bool:
        return host == "generativelanguage.googleapis.com"

    def client_key(self, headers: Mapping[str, str], query: Mapping[str, str]) -> str:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = token if scheme.lower() == "bearer" else ""
        return (headers.get("x-goog-api-key") or query.get("key") or bearer).strip()

    def authorization(self, key: str, client_headers: Mapping[str, str]) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def free_call(self, method: str, path: str) -> FreeCall | None:
        found = model_and_action(path)
        is_lookup = found is not None and (method, found[1]) in (("GET", ""), ("POST", "countTokens"))
        return FreeCall("lookup") if is_lookup else None

    def free_reply(self, path: str, models: Sequence[str], body: Json | None = None) -> Json:
        model, action = model_and_action(path) or ("", "")
        if action:
            return {"totalTokens": len(jsonio.strings(body)) // 4 + 1}
        listed = [
            {"name": f"models/{name}", "supportedGenerationMethods": ["generateContent", "countTokens"]}
            for name in ([model] if model else dict.fromkeys([self.default_model, *models]))
        ]
        return listed[0] if model else {"models": listed}

    def api_for(self, model: str, base_url: str) -> str:
        return "gemini"

    def retry_after_s(self, error_body: bytes) -> float | None:
        with suppress(ValueError):
            error = merged(merged({"body": jsonio.loads(error_body)}, "body"), "error")
            delay = text(merged(error, "details"), "retryDelay")
            return float(delay[:-1]) if re.fullmatch(r"\d+(\.\d+)?s", delay) else None
        return None

    def error_body(self, error: HttpError) -> Json:
        status = _STATUSES.get(error.status, "UNAVAILABLE" if error.status > 500 else "FAILED_PRECONDITION")
        info: Json = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": error.code, "domain": "qualify"}
        if error.param:
            info["metadata"] = {"param": error.param}
        return {"error": {"code": error.status, "message": error.message, "status": status, "details": [info]}}


GEMINI_WIRE = GeminiWire()


def error_code(error: Any) -> str | None:
    """Return the most exact name that an error has. Its status is vague: a bad key's is only INVALID_ARGUMENT."""
    fields = as_object(error)
    reasons = (as_text(as_object(detail).get("reason")) for detail in as_list(fields.get("details")))
    code = next(filter(None, reasons), None) or fields.get("status") or fields.get("code")
    return None if code is None else str(code)
