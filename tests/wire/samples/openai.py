import json

from tests.wire.samples import TEXT, Sample, event


def without_none(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def asking(field, *parts):
    return {field: [{"role": "user", "content": list(parts)}]}


class OpenAiSample(Sample):
    model = "gpt-6-luna"
    out_of_credit = 429, {"error": {"message": "No credit.", "type": "insufficient_quota", "code": None}}

    def error(self, status, message):
        return {"error": {"message": message, "type": "server_error", "param": None, "code": status}}

    def _loosen(self, call, id_field):
        del call[id_field]
        function = call.get("function", call)
        function["arguments"] = json.loads(function["arguments"])


class ChatSample(OpenAiSample):
    api = "chat"
    unbounded = (
        *((asking("messages", {"type": kind}), kind) for kind in ("input_audio", "file")),
        (asking("messages", {"type": "image_url", "image_url": {"url": "data:application/pdf;base64,"}}), "image_url"),
        ({"n": "2"}, "n"),
        *(({name: "x"}, name) for name in ("fallbacks", "models", "prediction", "web_search_options")),
        ({"service_tier": "priority"}, "service_tier"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
    )

    def request(self, model, stream, cap):
        messages = [{"role": "user", "content": "Hello?"}]
        return without_none(model=model, messages=messages, stream=stream or None, max_completion_tokens=cap)

    def usage(self, read, written, total):
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": total}

    def reply(self, model, usage):
        message = {"role": "assistant", "content": TEXT, "refusal": None, "annotations": []}
        choices = [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}]
        head = {"id": "chatcmpl-B9M", "object": "chat.completion", "created": 1741569952, "model": model}
        return {**head, "choices": choices, "usage": usage, "service_tier": "default"}

    def events(self, model, usage):
        head = {"id": "chatcmpl-B9M", "object": "chat.completion.chunk", "created": 1741569952, "model": model}
        steps = [({"role": "assistant", "content": TEXT[:5]}, None), ({"content": TEXT[5:]}, None), ({}, "stop")]
        return [
            *(event({**head, "choices": [{"index": 0, "delta": d, "finish_reason": why}]}) for d, why in steps),
            *([event({**head, "choices": [], "usage": usage})] if usage else []),
            b"data: [DONE]\n\n",
        ]

    def odd_event(self):
        return event({"id": "", "object": "", "created": 0, "model": "", "choices": []})

    def make_sloppy(self, body):
        body["choices"][0]["message"]["content"] = ""
        self._loosen(body["choices"][0]["message"]["tool_calls"][0], "id")


class ResponsesSample(OpenAiSample):
    api = "responses"
    unbounded = (
        (asking("input", {"type": "input_file"}), "input_file"),
        *(({name: "x"}, name) for name in ("previous_response_id", "conversation", "prompt", "background")),
        ({"service_tier": "priority"}, "service_tier"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"input": [{"id": "msg_1"}]}, "item_reference"),
        ({"input": [{"type": "reasoning", "id": "rs_1"}]}, "stored_reasoning"),
        ({"input": [{"type": "function_call_output", "output": [{"type": "input_file"}]}]}, "input_file"),
    )
    opaque = {"input": [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAAB"}]}

    def request(self, model, stream, cap):
        return without_none(model=model, input="Hello?", stream=stream or None, max_output_tokens=cap)

    def usage(self, read, written, total):
        return {"input_tokens": read, "output_tokens": written, "total_tokens": total}

    def reply(self, model, usage):
        content = [{"type": "output_text", "text": TEXT, "annotations": []}]
        output = [
            {"type": "reasoning", "id": "rs_67c", "summary": []},
            {"type": "message", "id": "msg_67c", "status": "completed", "role": "assistant", "content": content},
        ]
        head = {"id": "resp_67c", "object": "response", "created_at": 1741476542, "model": model, "error": None}
        return {**head, "status": "completed", "incomplete_details": None, "output": output, "usage": usage}

    def events(self, model, usage):
        whole, at = self.reply(model, usage), {"item_id": "msg_67c", "output_index": 1, "content_index": 0}
        steps = [
            ("response.created", {"response": {**whole, "status": "in_progress", "output": [], "usage": None}}),
            *(("response.output_text.delta", {**at, "delta": piece}) for piece in (TEXT[:5], TEXT[5:])),
            ("response.output_item.done", {"output_index": 1, "item": whole["output"][1]}),
            ("response.completed", {"response": whole}),
        ]
        return [event({"type": kind, "sequence_number": n, **more}, kind) for n, (kind, more) in enumerate(steps)]

    def odd_event(self):
        return event({"type": "keepalive"}, "keepalive")

    def error_event(self, message):
        return event({"type": "error", "code": "server_error", "message": message, "param": None}, "error")

    def make_sloppy(self, body):
        self._loosen(body["output"][0], "call_id")


class EmbeddingsSample(OpenAiSample):
    api = "embeddings"
    model = "text-embedding-3-small"
    streams = False
    unbounded = (({"input": ["Hello?", {"image": "https://example.com/a.png"}]}, "media_input"),)

    def request(self, model, stream, cap):
        return {"model": model, "input": "Hello?", "encoding_format": "float"}

    def usage(self, read, written, total):
        return {"prompt_tokens": read, "total_tokens": read}

    def reply(self, model, usage):
        data = [{"object": "embedding", "index": 0, "embedding": [0.0023064255, -0.009327292]}]
        return {"object": "list", "data": data, "model": model, "usage": usage}


SAMPLES = [ChatSample(), ResponsesSample(), EmbeddingsSample()]
