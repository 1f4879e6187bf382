"""A2A over JSON-RPC, in version 1.0 or else 0.3. The service keeps the history, by its context's id."""

from contextlib import suppress
from urllib.parse import urlsplit

import anyio

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.targets.protocols.endpoint import Endpoint, NoAnswer, parsed, reported_error
from qualify.targets.target import TurnFailed

_CARD = "/.well-known/agent-card.json"
_METHOD_NOT_FOUND = -32601
_OLD_NAMES = {"SendMessage": "message/send", "GetTask": "tasks/get"}
_POLL_S = 0.2  # For a task that the service has not finished when it answers.


class A2aProtocol:
    """Sends each turn as a message. If the last turn's task waits for input, the message goes to that task."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._path: str | None = None
        self._is_old = False
        self._continuing: Json = {}  # The ids that the next message carries.
        self._seen_parts: dict[tuple[str, str], list[object]] = {}  # Of each artifact, by its task's id and its own.
        self._seen_messages: set[str] = set()  # By id.

    async def turn(self, message: str) -> str:
        if self._path is None:
            self._path = await self._rpc_path()
        result = await self._send(message)
        task = as_object(result.get("task", result if "status" in result else None))
        if not task:
            answer = as_object(result.get("message", result))
            if "parts" not in answer:
                raise TurnFailed("its reply is neither a message nor a task")
            self._continuing = _ids(contextId=answer.get("contextId") or self._continuing.get("contextId"))
            return _text(as_list(answer["parts"]))
        on_the_way = self._new_messages(task)
        while _state(task) in ("submitted", "working"):
            await anyio.sleep(_POLL_S)
            task = await self._call("GetTask", {"id": task.get("id")})
            on_the_way += self._new_messages(task)
        return self._reply_of(task, on_the_way)

    def _new_messages(self, task: Json) -> list[str]:
        """Return the text of each message of the agent's that the task has gained, in its history or its status."""
        texts = []
        for message in map(as_object, [*as_list(task.get("history")), as_object(task.get("status")).get("message")]):
            key = as_text(message.get("messageId"))
            if "agent" in as_text(message.get("role")).lower() and key not in self._seen_messages:
                self._seen_messages.add(key)
                texts.append(_text(as_list(message.get("parts"))))
        return texts

    def _reply_of(self, task: Json, messages: list[str]) -> str:
        state = _state(task)
        status = _text(as_list(as_object(as_object(task.get("status")).get("message")).get("parts")))
        texts = [_text(self._new_parts(task, as_object(each))) for each in as_list(task.get("artifacts"))]
        earlier = [text for text in messages if text != status]
        reply = "\n".join(filter(None, dict.fromkeys([*earlier, *texts, status])))
        if state not in ("completed", "input_required"):
            self._endpoint.said_before_failing = reply
            raise reported_error(f"its task is {state or 'in no state'}" + (f": {status}" if status else ""))
        waiting = task.get("id") if state == "input_required" else None
        self._continuing = _ids(contextId=task.get("contextId"), taskId=waiting)
        return reply

    def _new_parts(self, task: Json, artifact: Json) -> list[object]:
        """Return what an artifact has gained. A task that goes on comes back with its earlier artifacts."""
        key = (str(task.get("id")), str(artifact.get("artifactId")))
        earlier, parts = self._seen_parts.get(key, []), as_list(artifact.get("parts"))
        self._seen_parts[key] = parts
        return parts[len(earlier) :] if parts[: len(earlier)] == earlier else parts

    async def _rpc_path(self) -> str:
        """Return the path that the agent's card names, if the URL has none of its own. Its host is never followed."""
        own = self._endpoint.url.path
        if own != "/" and not own.endswith(_CARD):
            return own
        try:
            card = as_object(parsed(await self._endpoint.fetch(None, path=_CARD if own == "/" else own)))
        except NoAnswer:
            raise
        except TurnFailed:
            card = {}
        for interface in map(as_object, [*as_list(card.get("supportedInterfaces")), card]):
            if interface.get("protocolBinding", "JSONRPC") == "JSONRPC" and interface.get("url"):
                with suppress(ValueError):
                    return "/" + urlsplit(as_text(interface["url"])).path.lstrip("/")
        return own.removesuffix(_CARD) or "/"

    async def _send(self, text: str) -> Json:
        shape = {"role": "ROLE_USER", "parts": [{"text": text}]}
        if self._is_old:
            shape = {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        message = {"messageId": self._endpoint.new_id(), **shape, **self._continuing}
        try:
            return await self._call("SendMessage", {"message": message})
        except _NoSuchMethod:
            self._is_old = True
            return await self._send(text)

    async def _call(self, method: str, parameters: Json) -> Json:
        name, version = (_OLD_NAMES[method], "0.3") if self._is_old else (method, "1.0")
        request = {"jsonrpc": "2.0", "id": self._endpoint.new_id(), "method": name, "params": parameters}
        response = as_object(parsed(await self._endpoint.fetch(request, {"a2a-version": version}, self._path or "")))
        if error := response.get("error"):
            if as_object(error).get("code") == _METHOD_NOT_FOUND and name == "SendMessage":
                raise _NoSuchMethod
            raise reported_error(error)
        return as_object(response.get("result"))


class _NoSuchMethod(Exception):
    """The service does not know version 1.0."""


def _ids(**given: object) -> Json:
    return {name: value for name, value in given.items() if value}


def _state(task: Json) -> str:
    """Return a task's state in one spelling, such as input_required."""
    return as_text(as_object(task.get("status")).get("state")).lower().removeprefix("task_state_").replace("-", "_")


def _text(parts: list[object]) -> str:
    """Return the text of some parts, with their data as JSON."""
    tables = map(as_object, parts)
    return "".join(
        jsonio.dumps(each["data"]).decode() if "data" in each else as_text(each.get("text")) for each in tables
    )
