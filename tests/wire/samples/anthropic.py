from tests.wire.samples import TEXT, Sample, event


def named(kind, **fields):
    return event({"type": kind, **fields}, kind)


def asking(*blocks):
    return {"messages": [{"role": "user", "content": list(blocks)}]}


PDF = {"type": "document", "source": {"type": "url", "url": "https://example.invalid/a.pdf"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
ADDED = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"type": "advisor_20260301"}}}


class Messages(Sample):
    api = "anthropic"
    model = "claude-haiku-4-5"
    has_total = False
    key_header = "x-api-key"
    unbounded = (
        ({"thread": {"type": "continue", "previous_message_id": "msg_unseen"}}, "thread"),
        ({"tools": [SEARCH]}, "web_search_20250305"),
        ({"tools": [{"type": "code_execution_20260521", "name": "code_execution"}]}, "code_execution_20260521"),
        ({"messages": [{"role": "system", "content": [ADDED]}]}, "advisor_20260301"),
        ({"mcp_servers": [{"type": "url", "name": "a", "url": "https://example.invalid"}]}, "mcp_servers"),
        ({"container": "container_1"}, "container"),
        ({"fallbacks": "default"}, "fallbacks"),
        ({"speed": "fast"}, "speed"),
        ({"service_tier": "dearest"}, "service_tier"),
        ({"inference_geo": "moon"}, "inference_geo"),
        ({"compaction": {"type": "summarize"}}, "compaction"),
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, "compact_20260112"),
        ({"resumption": {"type": "enabled", "token": "abc"}}, "resumption"),
        (asking(PDF), "document"),
        (asking({"type": "tool_result", "tool_use_id": "toolu_1", "content": [PDF]}), "document"),
        (asking({"type": "container_upload", "file_id": "file_1"}), "container_upload"),
    )
    opaque = {
        "messages": [
            {"role": "user", "content": "Hi."},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "", "signature": "EqQBCgIYAhIM"},
                    {"type": "redacted_thinking", "data": "EmwKAhgBEgy3"},
                    {"type": "text", "text": "Hello."},
                ],
            },
            {"role": "user", "content": "And?"},
        ]
    }
    out_of_credit = (
        429,
        {
            "type": "error",
            "error": {
                "type": "rate_limit_error",
                "message": "You have reached your API usage limits.",
                "details": {"error_code": "enforced_spend_limit_reached"},
            },
        },
    )
    arguments_are_text = False

    def request(self, model, stream, cap):
        body = {"model": model, "messages": [{"role": "user", "content": "Hi."}], "stream": stream}
        return body | ({} if cap is None else {"max_tokens": cap})

    def usage(self, read, written, total):
        return {"input_tokens": read, "cache_read_input_tokens": None, "output_tokens": written}

    def reply(self, model, usage):
        said = {"content": [{"type": "text", "text": TEXT, "citations": None}], "stop_reason": "end_turn"}
        head = {"id": "msg_01", "type": "message", "role": "assistant", "model": model, "stop_sequence": None}
        return head | said | ({"usage": usage} if usage else {})

    def events(self, model, usage):
        start = self.reply(model, usage and usage | {"output_tokens": 1}) | {"content": [], "stop_reason": None}
        counted = {"usage": {"output_tokens": usage["output_tokens"]}} if usage else {}
        first, second = (
            named("content_block_delta", index=0, delta={"type": "text_delta", "text": text})
            for text in (TEXT[:5], TEXT[5:])
        )
        return [
            named("message_start", message=start),
            named("content_block_start", index=0, content_block={"type": "text", "text": ""}) + first,
            second,
            named("content_block_stop", index=0),
            named("message_delta", delta={"stop_reason": "end_turn", "stop_sequence": None}, **counted),
            named("message_stop"),
        ]

    def odd_event(self):
        return named("ping")

    def error(self, status, message):
        kind = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_1"}

    def error_event(self, message):
        return event(self.error(529, message), "error")

    def make_sloppy(self, body):
        del body["content"][-1]["id"]
        body["content"].insert(0, {"type": "text", "text": ""})


SAMPLES = [Messages()]
