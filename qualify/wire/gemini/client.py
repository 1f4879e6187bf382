"""Writing requests in Gemini's API."""

import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_object
from qualify.wire.gemini.fields import merged, objects, spellings
from qualify.wire.gemini.generate import GEMINI
from qualify.wire.parts import returnable
from qualify.wire.roles import Client
from qualify.wire.shapes import Reply, Tool, ToolCall

_MODES = {"auto": "AUTO", "required": "ANY"}
# Every 429 speaks of quota and billing, also one that passes in a minute.
_LASTING_ERRORS = re.compile(r"PerDay|limit: 0\b|spend(ing)? cap|credits are depleted|insufficient_quota")


class GeminiClient(Client):
    """Writes built-in residents' requests in Gemini's API."""

    dialect = GEMINI

    def path(self, model: str) -> str:
        return self.dialect.path.format(model=quote(model, safe="/:@"))

    def request(self, model: str, instructions: str, history: list[Json], tools: list[Tool], sampling: Json) -> Json:
        body: Json = {"systemInstruction": {"parts": [{"text": instructions}]}} if instructions else {}
        body["contents"] = _turns(history)
        if tools:
            declared = [
                {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters} for t in tools
            ]
            body["tools"] = [{"functionDeclarations": declared}]
            if "tool_choice" in sampling:
                body["toolConfig"] = {"functionCallingConfig": {"mode": _MODES[sampling["tool_choice"]]}}
        if "temperature" in sampling:
            body["generationConfig"] = {"temperature": sampling["temperature"]}
        return body

    def user_message(self, text: str) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def echo(self, reply: Reply) -> list[Json]:
        """Return a reply as history, each part in its place and with its signature. A call with no id gets none."""
        calls = iter(reply.tool_calls)
        parts = []
        for part in reply.items or written_parts(reply):
            kept = returnable(part, but=spellings("functionCall"))
            for given, call in zip(objects(part, "functionCall"), calls, strict=False):
                kept |= _call_part(call if given.get("id") else call._replace(id=""))
            if kept not in ({}, {"text": ""}):
                parts.append(kept)
        return [{"role": "model", "parts": parts}] if parts else []

    def before_user(self, history: Sequence[Json]) -> list[Json]:
        """Add a model's turn if the history ends without one. Turns alternate, and results are the user's turn."""
        return [{"role": "model", "parts": [{"text": "OK."}]}] if history and history[-1]["role"] != "model" else []

    def tool_result(self, call: ToolCall, text: str) -> Json:
        result = {"id": call.id, "name": call.name, "response": {"output": text}}
        return {"role": "user", "parts": [{"functionResponse": result}]}

    def is_final(self, error_body: bytes) -> bool:
        with suppress(ValueError):
            body = merged({"body": jsonio.loads(error_body)}, "body")  # Some endpoints wrap it in a list.
            is_blocked = as_object(body.get("promptFeedback")).get("blockReason")
            return bool(is_blocked or _LASTING_ERRORS.search(jsonio.strings(body.get("error"))))
        return False


def written_parts(reply: Reply) -> list[Json]:
    """Return a reply's text and tool calls as parts."""
    text_parts: list[Json] = [{"text": reply.text}] if reply.text else []
    return [*text_parts, *map(_call_part, reply.tool_calls)]


def _call_part(call: ToolCall) -> Json:
    arguments = call.arguments or "{}"
    with suppress(ValueError):
        arguments = jsonio.loads(arguments, strict=True)
    written = {"name": call.name, "args": arguments}
    if call.id:
        written["id"] = call.id
    return {"functionCall": written}


def _turns(history: list[Json]) -> list[Json]:
    """Return the history as the API's turns.

    The results of a turn's calls must come in one turn, each under its call's name, and its id if it has one.
    """
    turns: list[Json] = []
    calls: list[Json] = []
    for content in history:
        results = [result for part in objects(content, "parts") for result in objects(part, "functionResponse")]
        if not results:
            calls = [call for part in objects(content, "parts") for call in objects(part, "functionCall")]
            turns.append(content)
            continue
        if not turns or turns[-1].get("role") == "model":
            turns.append({"role": "user", "parts": []})
        for result in results:
            named = calls.pop(0) if calls else result
            answer = {name: named[name] for name in ("id", "name") if name in named} | {"response": result["response"]}
            turns[-1] = {**turns[-1], "parts": [*turns[-1]["parts"], {"functionResponse": answer}]}
    return turns
