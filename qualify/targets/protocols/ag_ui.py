"""AG-UI. Each turn is one run, whose events come as a stream. The client keeps the history and the state."""

from contextlib import aclosing

from jsonpatch import JsonPatchException, apply_patch
from jsonpointer import JsonPointerException

from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.targets.protocols.endpoint import Endpoint, parsed, reported_error
from qualify.targets.target import TurnFailed
from qualify.wire.sse import EventSplitter


class AgUiProtocol:
    """Builds the messages from a run's events, as a front end does. The reply is the assistant's new text."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._messages: dict[str, Json] = {}  # By id, in order.
        self._functions: dict[str, Json] = {}  # The name and arguments of each tool call, by its id.
        self._last_ids = {"messageId": "", "toolCallId": ""}  # A chunk may leave out the id of the one before.
        self._streamed: dict[str, list[str]] = {}  # This turn's text, by its message's id.
        self._state: object = {}

    async def turn(self, message: str) -> str:
        self._message(self._endpoint.new_id(), "user")["content"] = message
        earlier = set(self._messages)
        self._streamed = {}
        try:
            await self._run()
        finally:
            texts = {key: "".join(pieces) for key, pieces in self._streamed.items()}
            self._endpoint.said_before_failing = "\n".join(texts.values())
        for key, text in texts.items():
            if key in self._messages:
                self._messages[key].setdefault("content", text)
        new = (each for key, each in self._messages.items() if key not in earlier and each.get("role") == "assistant")
        said = [*texts.values(), *(as_text(each.get("content")) for each in new)]
        return "\n".join(filter(None, dict.fromkeys(said)))

    async def _run(self) -> None:
        ids = {"threadId": self._endpoint.session, "runId": self._endpoint.new_id()}
        kept = {"messages": list(self._messages.values()), "state": self._state}
        body = {**ids, **kept, "tools": [], "context": [], "forwardedProps": {}}
        splitter = EventSplitter()
        async with aclosing(self._endpoint.stream(body, {"accept": "text/event-stream"})) as chunks:
            async for chunk in chunks:
                for event in (as_object(parsed(data)) for _, data in splitter.feed(chunk) if data):
                    if event.get("type") == "RUN_FINISHED":
                        return
                    self._take(event)
        raise TurnFailed("its stream ended with no RUN_FINISHED")

    def _take(self, event: Json) -> None:
        match event.get("type"):
            case "RUN_ERROR":
                raise reported_error(event)
            case "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                key = self._id(event, "messageId")
                self._message(key, "assistant")
                self._streamed.setdefault(key, []).append(as_text(event.get("delta")))
            case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
                self._function(event)["arguments"] += as_text(event.get("delta"))
            case "TOOL_CALL_RESULT":
                result = {"content": event.get("content"), "toolCallId": event.get("toolCallId")}
                self._message(as_text(event.get("messageId")), "tool").update(result)
            case "MESSAGES_SNAPSHOT":
                self._messages = {
                    as_text(each.get("id")): each for each in map(as_object, as_list(event.get("messages")))
                }
            case "STATE_SNAPSHOT":
                self._state = event.get("snapshot")
            case "STATE_DELTA":
                try:
                    self._state = apply_patch(self._state, as_list(event.get("delta")))
                except (JsonPatchException, JsonPointerException, LookupError, TypeError):
                    raise TurnFailed("its STATE_DELTA does not fit its state") from None

    def _id(self, event: Json, name: str) -> str:
        self._last_ids[name] = as_text(event.get(name)) or self._last_ids[name]
        return self._last_ids[name]

    def _message(self, key: str, role: str) -> Json:
        return self._messages.setdefault(key, {"id": key, "role": role})

    def _function(self, event: Json) -> Json:
        """Return the function of the event's tool call, which is added to its message if it is new."""
        key = self._id(event, "toolCallId")
        if key not in self._functions:
            self._functions[key] = {"name": event.get("toolCallName"), "arguments": ""}
            parent = self._message(as_text(event.get("parentMessageId")) or key, "assistant")
            call = {"id": key, "type": "function", "function": self._functions[key]}
            parent["toolCalls"] = [*as_list(parent.get("toolCalls")), call]
        return self._functions[key]
