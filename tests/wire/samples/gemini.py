"""The Gemini API."""

from tests.wire.samples import TEXT, Sample, event

STATUSES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def chunk(*parts, reason=None, usage=None, model="gemini-3.8-flash", **more):
    candidate = {"content": {"parts": list(parts), "role": "model"}, **({"finishReason": reason} if reason else {})}
    counted = {"usageMetadata": usage} if usage else {}
    return {"candidates": [candidate | more], **counted, "modelVersion": model, "responseId": "mAitaLmkHPPlz7IP"}


def asking(*parts):
    return {"contents": [{"role": "user", "parts": list(parts)}]}


def quota_error(quota):
    message = "You exceeded your current quota, please check your plan and billing details."
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]}
    return {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": [failure]}}


class Gemini(Sample):
    api = "gemini"
    model = "gemini-3.8-flash"
    key_header = "x-goog-api-key"
    unbounded = (
        ({"cachedContent": "cachedContents/a"}, "cachedContent"),
        ({"cached_content": "cachedContents/a"}, "cached_content"),
        ({"continuationToken": "abcd"}, "continuationToken"),
        ({"serviceTier": "flex", "service_tier": "priority"}, "serviceTier"),
        ({"tools": [{"functionDeclarations": [{"name": "f"}], "googleSearch": {}}]}, "googleSearch"),
        ({"tools": {"code_execution": {}}}, "code_execution"),
        ({"tools": [[{"url_context": {}}]]}, "url_context"),
        ({"generation_config": {"response_modalities": ["TEXT", "IMAGE"]}}, "responseModalities"),
        ({"generationConfig": {"speechConfig": {}}, "generation_config": {"speechConfig": None}}, "speechConfig"),
        ({"generationConfig": {"candidateCount": "many"}}, "candidateCount"),
        (asking({"inlineData": {"mimeType": "application/pdf", "data": "AAAA"}}), "inlineData"),
        (asking({"inline_data": {"mimeType": "image/png", "mime_type": "audio/wav", "data": "AAAA"}}), "inlineData"),
        (asking({"functionResponse": {"name": "f", "parts": [{"fileData": {"fileUri": "files/a"}}]}}), "fileData"),
        ({"system_instruction": {"parts": {"file_data": {"mime_type": "text/plain", "file_uri": "a"}}}}, "fileData"),
    )
    opaque = asking({"functionCall": {"name": "f", "args": {}}, "thoughtSignature": "c2VhbGVk"})
    out_of_credit = (429, quota_error("GenerateRequestsPerDayPerProjectPerModel-FreeTier"))
    arguments_are_text = False

    def path(self, model, stream):
        return f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}"

    def request(self, model, stream, cap):
        return asking({"text": "Hello?"}) | ({} if cap is None else {"generationConfig": {"maxOutputTokens": cap}})

    def caps(self, body):
        configs = [body[name] for name in ("generationConfig", "generation_config") if name in body]
        return [each[name] for each in configs for name in ("maxOutputTokens", "max_output_tokens") if name in each]

    def usage(self, read, written, total):
        return {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": total}

    def reply(self, model, usage):
        return chunk({"text": TEXT}, reason="STOP", usage=usage, model=model, index=0)

    def events(self, model, usage):
        early = [chunk({"text": piece}, model=model) for piece in (TEXT[:3], TEXT[3:6])]
        return [*map(event, early), event(chunk({"text": TEXT[6:]}, reason="STOP", usage=usage, model=model))]

    def odd_event(self):
        return event({"candidates": [], "promptFeedback": {"safetyRatings": []}})

    def error(self, status, message):
        return {"error": {"code": status, "message": message, "status": STATUSES.get(status, "INTERNAL")}}

    def make_sloppy(self, body):
        parts = body["candidates"][0]["content"]["parts"]
        del parts[-1]["functionCall"]["id"]
        parts.insert(0, {"text": ""})


SAMPLES = [Gemini()]
