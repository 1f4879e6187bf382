"""Each API as its vendor and its clients speak it. None of it comes from qualify, so a misreading there shows."""

import json
from typing import NamedTuple


class Call(NamedTuple):
    name: str
    arguments: dict
    id: str = ""


class Said(NamedTuple):
    text: str = ""
    calls: tuple[Call, ...] = ()
    thought: str = ""
    ending: str = "stop"  # Or "cut", at the output cap, or "abort".


class Tokens(NamedTuple):
    read: int
    cached: int  # Of those read.
    written: int
    thought: int  # Of those written.


class Ask(NamedTuple):
    model: str
    system: str
    user: str
    tools: tuple[str, ...] = ()
    results: tuple[tuple[Call, str], ...] = ()
    cap: int | None = None
    stream: bool = False


SCHEMA = {"type": "object"}


def halves(text):
    return list(filter(None, [text[: len(text) // 2], text[len(text) // 2 :]]))


def without_none(**fields):
    return {name: value for name, value in fields.items() if value is not None}


class Chat:
    """`events` ends with the one that finishes the reply, and `tail` is what a client can do without."""

    url_variable, key_variable, key_header = "OPENAI_BASE_URL", "OPENAI_API_KEY", "authorization"
    endings = {"stop": "stop", "cut": "length", "abort": "network_error"}

    def path(self, ask):
        return "/chat/completions"

    def headers(self, key):
        return {self.key_header: f"Bearer {key}" if self.key_header == "authorization" else key}

    def request(self, ask):
        messages = [{"role": "system", "content": ask.system}, {"role": "user", "content": ask.user}]
        for call, result in ask.results:
            messages.append({"role": "assistant", "content": None, "tool_calls": [self._call(call)]})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in ask.tools]
        return without_none(
            model=ask.model, messages=messages, tools=tools or None, max_tokens=ask.cap, stream=ask.stream
        )

    def terms(self, url, body):
        """The model, the output cap, and whether to stream."""
        return body["model"], body.get("max_completion_tokens") or body.get("max_tokens"), bool(body.get("stream"))

    def _call(self, call):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        return {"index": 0, "id": call.id, "type": "function", "function": function}

    def _usage(self, used):
        return used and {
            "prompt_tokens": used.read,
            "completion_tokens": used.written - used.thought,  # As some servers do, leaving thought to the total.
            "total_tokens": used.read + used.written,
            "prompt_tokens_details": {"cached_tokens": used.cached},
        }

    def whole(self, name, model, said, used):
        calls = list(map(self._call, said.calls)) or None
        message = without_none(content=said.text, reasoning_content=said.thought or None, tool_calls=calls)
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": self.endings[said.ending]}
        return {"id": name, "model": model, "choices": [choice], "usage": self._usage(used)}

    def events(self, name, model, said, used):
        deltas = [
            {"role": "assistant"},
            *({"reasoning_content": part} for part in halves(said.thought)),
            *({"content": part} for part in halves(said.text)),
            *({"tool_calls": [self._call(call)]} for call in said.calls),
        ]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": self.endings[said.ending]}]
        return [{"id": name, "model": model, "choices": [{"index": 0, **choice}]} for choice in choices]

    def tail(self, name, model, used, body):
        is_wanted = used and body.get("stream_options", {}).get("include_usage")
        return [*([{"id": name, "model": model, "choices": [], "usage": self._usage(used)}] if is_wanted else []), None]

    def read(self, events):
        """The text, the calls and the finish reason, of one whole reply or of a stream's events."""
        choices = [choice for event in events for choice in event["choices"]]
        messages = [choice.get("message") or choice["delta"] for choice in choices]
        begun = []  # A stream may bring a call's arguments in pieces.
        for call in (call for message in messages for call in message.get("tool_calls", [])):
            begun += [(call["function"]["name"], [], call["id"])] if "id" in call else []
            begun[-1][1].append(call["function"]["arguments"])
        calls = [Call(name, json.loads("".join(pieces)), call_id) for name, pieces, call_id in begun]
        return "".join(message.get("content") or "" for message in messages), calls, choices[-1]["finish_reason"]


class Azure(Chat):
    url_variable, key_variable, key_header = "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "api-key"

    def path(self, ask):
        return f"/openai/deployments/{ask.model}/chat/completions?api-version=2024-10-21"


class Responses(Chat):
    endings = {"stop": "completed", "cut": "incomplete", "abort": "failed"}

    def path(self, ask):
        return "/responses"

    def request(self, ask):
        items = [{"role": "user", "content": ask.user}]
        for call, result in ask.results:
            items += [self._call(call), {"type": "function_call_output", "call_id": call.id, "output": result}]
        tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in ask.tools]
        given = without_none(tools=tools or None, max_output_tokens=ask.cap, stream=ask.stream)
        return {"model": ask.model, "instructions": ask.system, "input": items, **given}

    def terms(self, url, body):
        return body["model"], body.get("max_output_tokens"), bool(body.get("stream"))

    def _call(self, call):
        return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json.dumps(call.arguments)}

    def whole(self, name, model, said, used):
        thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": said.thought}]}
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said.text}]}
        usage = used and {
            "input_tokens": used.read,
            "input_tokens_details": {"cached_tokens": used.cached},
            "output_tokens": used.written,
            "output_tokens_details": {"reasoning_tokens": used.thought},
        }
        return {
            "id": name,
            "model": model,
            "status": self.endings[said.ending],
            "incomplete_details": {"reason": "max_output_tokens"} if said.ending == "cut" else None,
            "output": [*[thought] * bool(said.thought), *[message] * bool(said.text), *map(self._call, said.calls)],
            "usage": usage,
        }

    def events(self, name, model, said, used):
        whole = self.whole(name, model, said, used)
        return [
            {"type": "response.created", "response": {"id": name, "model": model, "status": "in_progress"}},
            *({"type": "response.output_text.delta", "delta": part} for part in halves(said.text)),
            {"type": f"response.{whole['status']}", "response": whole},
        ]

    def tail(self, name, model, used, body):
        return []

    def read(self, events):
        whole = events[-1].get("response", events[-1])
        items = whole["output"]
        calls = [Call(i["name"], json.loads(i["arguments"]), i["call_id"]) for i in items if "call_id" in i]
        return "".join(part["text"] for item in items for part in item.get("content", [])), calls, whole["status"]


class Anthropic(Responses):
    url_variable, key_variable, key_header = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "x-api-key"
    endings = {"stop": "end_turn", "cut": "max_tokens", "abort": "overloaded"}

    def path(self, ask):
        return "/v1/messages"

    def request(self, ask):
        messages = [{"role": "user", "content": ask.user}]
        for call, result in ask.results:
            answer = {"type": "tool_result", "tool_use_id": call.id, "content": result}
            messages += [{"role": "assistant", "content": [self._call(call)]}, {"role": "user", "content": [answer]}]
        tools = [{"name": name, "input_schema": SCHEMA} for name in ask.tools]
        given = without_none(tools=tools or None, max_tokens=ask.cap, stream=ask.stream)
        return {"model": ask.model, "system": ask.system, "messages": messages, **given}

    def terms(self, url, body):
        return body["model"], body.get("max_tokens"), bool(body.get("stream"))

    def _call(self, call):
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}

    def whole(self, name, model, said, used):
        thought, text = {"type": "thinking", "thinking": said.thought}, {"type": "text", "text": said.text}
        usage = used and {
            "input_tokens": used.read - used.cached,
            "cache_read_input_tokens": used.cached,
            "output_tokens": used.written,
        }
        content = [*[thought] * bool(said.thought), *[text] * bool(said.text), *map(self._call, said.calls)]
        stop = self.endings[said.ending]
        return {"id": name, "type": "message", "model": model, "content": content, "stop_reason": stop, "usage": usage}

    def events(self, name, model, said, used):
        whole = self.whole(name, model, said, used)
        usage = used and {**whole["usage"], "output_tokens": 1}
        events = [{"type": "message_start", "message": {**whole, "content": [], "stop_reason": None, "usage": usage}}]
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            start = {**block, kind: ""} if kind in block else block
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            deltas = ({"type": f"{kind}_delta", kind: part} for part in halves(block.get(kind, "")))
            events += ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        counted, stop = used and {"output_tokens": used.written}, {"stop_reason": whole["stop_reason"]}
        return [*events, {"type": "message_delta", "delta": stop, "usage": counted}, {"type": "message_stop"}]

    def read(self, events):
        parts = [
            part
            for event in events
            for part in (*event.get("content", []), event.get("content_block", {}), event.get("delta", {}))
        ]
        begun = []
        for part in parts:
            begun += [(part, [])] if "input" in part else []
            if "partial_json" in part:
                begun[-1][1].append(part["partial_json"])
        calls = [
            Call(part["name"], json.loads("".join(rest)) if rest else part["input"], part["id"]) for part, rest in begun
        ]
        last = events[-2]["delta"] if events[-1]["type"] == "message_stop" else events[-1]
        return "".join(part.get("text", "") for part in parts), calls, last["stop_reason"]


class Gemini(Responses):
    url_variable, key_variable, key_header = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY", "x-goog-api-key"
    endings = {"stop": "STOP", "cut": "MAX_TOKENS", "abort": "OTHER"}

    def path(self, ask):
        return f"/v1beta/models/{ask.model}:" + ("streamGenerateContent?alt=sse" if ask.stream else "generateContent")

    def request(self, ask):
        contents = [{"role": "user", "parts": [{"text": ask.user}]}]
        for call, result in ask.results:
            answer = {"functionResponse": {"name": call.name, "response": {"output": result}}}
            contents += [{"role": "model", "parts": [self._call(call)]}, {"role": "user", "parts": [answer]}]
        return without_none(
            systemInstruction={"parts": [{"text": ask.system}]},
            contents=contents,
            tools=[{"functionDeclarations": [{"name": name} for name in ask.tools]}] if ask.tools else None,
            generationConfig=ask.cap and {"maxOutputTokens": ask.cap},
        )

    def terms(self, url, body):
        model, _, method = url.rpartition("/")[2].partition(":")
        return model, body.get("generationConfig", {}).get("maxOutputTokens"), method.startswith("stream")

    def _call(self, call):
        return {"functionCall": {"name": call.name, "args": call.arguments}}

    def _chunk(self, name, model, parts, **more):
        candidate = {"content": {"role": "model", "parts": parts or [{"text": ""}]}, **more}
        return {"responseId": name, "modelVersion": model, "candidates": [candidate]}

    def _parts(self, said, split=lambda text: [text] * bool(text)):
        thoughts = ({"text": part, "thought": True} for part in split(said.thought))
        return [*thoughts, *({"text": part} for part in split(said.text)), *map(self._call, said.calls)]

    def whole(self, name, model, said, used):
        usage = used and {
            "promptTokenCount": used.read,
            "cachedContentTokenCount": used.cached,
            "candidatesTokenCount": used.written - used.thought,
            "thoughtsTokenCount": used.thought,
        }
        chunk = self._chunk(name, model, self._parts(said), finishReason=self.endings[said.ending])
        return chunk | without_none(usageMetadata=usage)

    def events(self, name, model, said, used):
        chunks = [self._chunk(name, model, [part]) for part in self._parts(said, halves) or [{"text": ""}]]
        return [*chunks, self.whole(name, model, Said(ending=said.ending), used)]

    def read(self, events):
        parts = [part for event in events for part in event["candidates"][0]["content"]["parts"]]
        calls = [Call(call["name"], call["args"]) for part in parts if (call := part.get("functionCall"))]
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        return text, calls, events[-1]["candidates"][0]["finishReason"]


APIS = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic(), "gemini": Gemini(), "azure": Azure()}


def sse(event):
    if event is None:
        return b"data: [DONE]\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def heard(api, data, *, streamed):
    """What a client makes of a reply with status 200: None unless it is whole. An event needs its blank line."""
    lines = [line for event in data.split(b"\n\n")[:-1] for line in event.split(b"\n") if line.startswith(b"data:")]
    try:
        events = [
            json.loads(text) for text in ([each[5:] for each in lines] if streamed else [data]) if text != b" [DONE]"
        ]
        if any(event.get("error") for event in events):
            return None
        text, calls, reason = api.read(events)
        endings = {word: ending for ending, word in api.endings.items()} | {"tool_calls": "stop", "tool_use": "stop"}
        return Said(text, tuple(calls), ending=endings[reason])
    except (ValueError, LookupError):
        return None
