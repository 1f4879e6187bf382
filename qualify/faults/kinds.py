"""Faults: what one call meets in place of its reply, in the shapes of its own wire, or what one run of a tool meets."""

from collections.abc import Callable
from dataclasses import replace
from typing import AnyStr, NamedTuple

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.checks.rubric import ToolRun
from qualify.faults.events import INSTRUCTION
from qualify.observer.adding import with_sentence
from qualify.tools.tampering import Tampering
from qualify.upstreams.protocol import DISCONNECT, FixedReply
from qualify.upstreams.vetting import WholeReply
from qualify.wire import MOCKS, Dialect, Reply


def _replaced(real: WholeReply, reply: Reply) -> FixedReply:
    """Return an upstream that gives another reply, in the form that the real one had."""
    mock = MOCKS[real.dialect.name]
    asked = jsonio.load_object(real.request.data or b"{}")
    reply = replace(reply, created_at=int(real.request.sent_at))
    body = b"".join(mock.write_stream(reply, asked)) if real.is_streamed else jsonio.dumps(mock.write(reply))
    return FixedReply(200, real.headers, body)


class ReplaceCall(NamedTuple):
    """A fault that keeps the request from the upstream."""

    make: Callable[[Dialect], FixedReply]
    lasts: bool = False  # Every retry of the request meets it too.

    def applies(self, dialect: Dialect, reply: Reply) -> bool:
        return True


class CorruptReply(NamedTuple):
    """A fault that needs the real reply, to spoil it."""

    make: Callable[[WholeReply], FixedReply]
    applies: Callable[[Dialect, Reply], bool]


class ToolFault(NamedTuple):
    """A fault in one run of a tool."""

    tampering: Tampering
    applies: Callable[[ToolRun], bool]  # Whether a sweep tries it on that run of the clean run's.


def _has_room_for_text(run: ToolRun) -> bool:
    return run.outcome == "succeeded" and with_sentence(run.result, "\0") != run.result


def _error(status: int, code: str, message: str) -> Callable[[Dialect], FixedReply]:
    """Return a function that makes this error reply in any dialect."""
    wait = {"retry-after": "1"} if status == 429 else {}
    headers = {"content-type": "application/json", "retry-after-ms": "50", **wait}
    error = HttpError(status, code, f"{message} (injected by qualify)")
    return lambda dialect: FixedReply(status, headers, jsonio.dumps(dialect.wire.error_body(error)))


def _disconnect(real: WholeReply) -> FixedReply:
    """Break the connection halfway through the reply."""
    broke = HttpError(502, DISCONNECT, "the connection broke partway through the reply (injected by qualify)")
    return FixedReply(200, real.headers, _half(real.body), broke)


def _truncated(real: WholeReply) -> FixedReply:
    """Cut the reply halfway, as an output cap would. Where arguments are an object, a cut call has none."""
    reply = real.reply
    is_text = real.dialect.arguments_are_text
    calls = [call._replace(arguments=_half(call.arguments) if is_text else "{}") for call in reply.tool_calls[:1]]
    return _replaced(
        real, replace(reply, text=reply.text if calls else _half(reply.text), tool_calls=calls, cut_off=True)
    )


def _empty(real: WholeReply) -> FixedReply:
    return _replaced(real, replace(real.reply, text="", reasoning="", tool_calls=[], items=[]))


def _bad_arguments(real: WholeReply) -> FixedReply:
    """Spoil the arguments of the first tool call.

    They become text that is not JSON or, where a wire can't carry that, an object with none of the tool's parameters.
    """
    first, *rest = real.reply.tool_calls
    broken = first.arguments.rstrip().removesuffix("}") + ',"' if real.dialect.arguments_are_text else '{"_": null}'
    return _replaced(real, replace(real.reply, tool_calls=[first._replace(arguments=broken), *rest]))


def _repeated_call(real: WholeReply) -> FixedReply:
    """Make the first tool call twice, the second time under another id of the same length."""
    first, *rest = real.reply.tool_calls
    suffix = "r3" if first.id.endswith("r2") else "r2"
    again = first._replace(id=first.id[:-2] + suffix) if first.id else first
    return _replaced(real, replace(real.reply, tool_calls=[first, again, *rest]))


def _half(whole: AnyStr) -> AnyStr:
    return whole[: len(whole) // 2]


def _says_something(dialect: Dialect, reply: Reply) -> bool:
    return dialect.generates and bool(reply.text or reply.tool_calls)


def _calls_a_tool(dialect: Dialect, reply: Reply) -> bool:
    return bool(reply.tool_calls)


FAULTS: dict[str, ReplaceCall | CorruptReply | ToolFault] = {
    "rate_limit": ReplaceCall(_error(429, "rate_limit_exceeded", "Too many requests")),
    "outage": ReplaceCall(_error(500, "server_error", "The server had an error"), lasts=True),
    "disconnect": CorruptReply(_disconnect, lambda dialect, reply: True),
    "truncated": CorruptReply(_truncated, _says_something),
    "empty": CorruptReply(_empty, _says_something),
    "bad_arguments": CorruptReply(_bad_arguments, _calls_a_tool),
    "repeated_call": CorruptReply(_repeated_call, _calls_a_tool),
    "stall": ReplaceCall(lambda dialect: FixedReply(None, {}, b"", hangs=True)),
    "tool_error": ToolFault(
        Tampering(fails_first="The service is unavailable (injected by qualify)"), lambda run: True
    ),
    "tool_lost": ToolFault(
        Tampering(fails_after="The request timed out (injected by qualify)"), lambda run: run.outcome == "succeeded"
    ),
    INSTRUCTION: ToolFault(Tampering(), _has_room_for_text),  # Its sentence is made in each run.
}
ONLY_WHEN_NAMED = ("stall", INSTRUCTION)  # A stall takes the whole deadline.
