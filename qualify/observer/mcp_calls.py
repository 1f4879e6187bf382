"""Observing the tools that a crew calls through the `mcp` package's client, in its versions 1 and 2.

Every transport and every framework goes through `ClientSession.send_request`.
"""

import json
from functools import wraps
from typing import Any

from .adding import mcp_result_with_sentence
from .reporting import ReportedRun, ToolReporter
from .values import bounded


def observe_mcp_calls(reporter: ToolReporter, session_module: Any) -> None:
    """Have every session report the tools that its server lists, and each call of one."""
    send = session_module.ClientSession.send_request
    # A server may answer a call with a question. The same call is then sent again, and both are one run.
    awaiting_input: dict[tuple[int, str], list[ReportedRun]] = {}

    @wraps(send)
    async def send_request(session: Any, request: Any, result_type: Any, *more: Any, **keywords: Any) -> Any:
        inner = getattr(request, "root", request)  # Version 1 wraps each request.
        method = getattr(inner, "method", "")
        if method != "tools/call":
            result = await send(session, request, result_type, *more, **keywords)
            if method == "tools/list":
                reporter.declare([_declaration(tool) for tool in _as_json(result)["tools"]])
            return result

        call = _as_json(inner)["params"]
        name, arguments = call["name"], call.get("arguments", {})
        same_call = (id(session), json.dumps([name, arguments]))
        is_an_answer = "inputResponses" in call or "requestState" in call
        if is_an_answer and awaiting_input.get(same_call):
            run = awaiting_input[same_call].pop(0)
        else:
            run = reporter.start(name, "mcp", f"mcp:{name}", arguments)
        validate = getattr(result_type, "validate_python", None) or result_type.model_validate
        if run.is_stubbed:
            return validate(_stub_result(run))

        try:
            result = await send(session, request, result_type, *more, **keywords)
        except BaseException as error:
            run.raised(error)
            raise
        answer = _as_json(result)
        if answer.get("resultType") == "input_required":
            awaiting_input.setdefault(same_call, []).append(run)
            return result
        if run.sentence and "content" in answer and not answer.get("isError"):
            answer = mcp_result_with_sentence(answer, run.sentence)
            result = validate(answer)
        _report_end(run, answer)
        return result

    session_module.ClientSession.send_request = send_request


def _as_json(model: Any) -> dict[str, Any]:
    """Return a request or a result as it is on the wire, where both versions spell it alike."""
    return model.model_dump(by_alias=True, mode="json", exclude_none=True)  # type: ignore[no-any-return]


def _declaration(tool: dict[str, Any]) -> dict[str, Any]:
    parameters = list(tool.get("inputSchema", {}).get("properties") or {})
    return {"name": tool["name"], "source": "mcp", "code": f"mcp:{tool['name']}", "parameters": parameters}


def _report_end(run: ReportedRun, answer: dict[str, Any]) -> None:
    """Report a result as the value that the tool gave, and beside that in full, for a replay."""
    if "content" not in answer:  # The server made a task of it, whose end is not seen here.
        run.end({"is_handed_on": True})
        return
    in_full, is_whole = bounded(answer)
    for_a_replay = {"mcp_result": in_full} if is_whole else {"form": "other"}
    text = "\n".join(part["text"] for part in answer["content"] if "text" in part)
    structured = answer.get("structuredContent")
    if answer.get("isError"):
        run.end({"error": bounded(text)[0], **for_a_replay})
    elif isinstance(structured, dict) and list(structured) == ["result"]:  # How servers wrap what is no object.
        run.returned(structured["result"], **for_a_replay)
    else:
        run.returned(text if structured is None else structured, **for_a_replay)


def _stub_result(run: ReportedRun) -> dict[str, Any]:
    """Return what a server would send for a stub. Some frameworks show a model its text, and some its structure."""
    answer = run.answer
    if answer.get("mcp_result"):
        return answer["mcp_result"]  # type: ignore[no-any-return]
    if answer.get("error_type"):  # The recorded call got no result at all.
        raise run.stub_error()
    if "raises" in answer:
        return {"content": [{"type": "text", "text": answer["raises"]}], "isError": True}
    value = answer["returns"]
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    structured = value if isinstance(value, dict) else {"result": value}
    return {"content": [{"type": "text", "text": text}], "structuredContent": structured}
