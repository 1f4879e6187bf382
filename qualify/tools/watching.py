"""The stage of a call's path that notes its tools, and withholds a reply that would run a tool in its stub's place.

A stub is in place for a call only if the very process that made the call has declared that tool. That another process
has a function of the same name says nothing about what this one will run.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psutil

from qualify.base.config import did_you_mean
from qualify.base.errors import HttpError
from qualify.evidence import events as ev
from qualify.gateway.call_path import Answerer, Exchange
from qualify.observer.names import is_glob, squashed
from qualify.tools.directory import DeclaredCode, ToolDirectory
from qualify.tools.hints import how_to_observe
from qualify.tools.recorder import STUB_MISSED, ToolRecorder
from qualify.tools.stubs import Stubs
from qualify.tools.table import ToolTable
from qualify.tools.tampering import Tamperer
from qualify.upstreams.vetting import VettingUpstream, WholeReply
from qualify.wire import Reply

_WORD = re.compile(r"[\w-]+")
_CALLED = re.compile(r"([\w-]+)\(")


class ToolStage:
    """Is given each of the crew's calls."""

    def __init__(
        self, table: ToolTable, directory: ToolDirectory, stubs: Stubs, tamperer: Tamperer, recorder: ToolRecorder
    ) -> None:
        self._tamperer = tamperer
        self._table = table
        self._directory = directory
        self._stubs = stubs
        self._recorder = recorder
        self._last_ports: dict[int, int] = {}  # The port from which each process was last seen to call.

    def __call__(self, exchange: Exchange, answerer: Answerer) -> Answerer:
        if exchange.caller != ev.TARGET or not exchange.dialect.generates:
            return answerer
        tools = exchange.dialect.tools(exchange.request.body)
        self._recorder.note_offered(tools)
        port = exchange.client_port
        for tool in tools:
            self._note_if_unseen(tool.name, port)
        at_stake = [*self._stubs.names, *filter(self._stubs.has, self._directory.offered)]
        if not self._tamperer.is_guarding and all(
            not is_glob(name) and self._is_in_place(name, port) for name in at_stake
        ):
            return answerer  # Nothing can go wrong, so a stream need not be held back.
        is_streamed = exchange.dialect.is_streamed(exchange.request)
        vetting = VettingUpstream(
            answerer.upstream, exchange.dialect, partial(self._vet, port), is_streamed=is_streamed
        )
        return answerer._replace(upstream=vetting, real_reply=lambda: answerer.real_reply() or vetting.kept_back)

    def _note_if_unseen(self, tool: str, port: int) -> None:
        """Record a blind spot if a tool has code of its name, but the caller may well run other code for it."""
        code = self._directory.code_of(tool)
        if not code:
            return
        fitting = self._fitting_code(tool)
        if not fitting:
            self._recorder.note_blind_spot([tool], f"{code[0].declaration.code} does not take the tool's parameters")
            return
        # To look up a connection takes milliseconds, so a process that has called before is believed while it lives.
        has_called = any(pid in self._last_ports and psutil.pid_exists(pid) for _, pid in fitting if pid)
        if not has_called and not self._is_in_place(tool, port):
            self._recorder.note_blind_spot([tool], "the process that called the model has no observed code for it")

    def _fitting_code(self, tool: str) -> list[DeclaredCode]:
        return [code for code in self._directory.code_of(tool) if self._directory.fits(tool, code.declaration)]

    def _is_in_place(self, tool: str, port: int) -> bool:
        """Whether the process that calls from this port will report the tool's start, and so get its stub."""
        return any(pid is None or self._calls_from(pid, port) for _, pid in self._fitting_code(tool))

    def _calls_from(self, pid: int, port: int) -> bool:
        if self._last_ports.get(pid) != port:
            with suppress(psutil.Error):
                if any(each.laddr.port == port for each in psutil.Process(pid).net_connections("tcp") if each.laddr):
                    self._last_ports[pid] = port
        return self._last_ports.get(pid) == port

    def _vet(self, port: int, whole: WholeReply) -> None:
        """Raise HttpError if a reply asks for a tool that should be stubbed, and that might really run."""
        if self._tamperer.is_guarding and (tool := self._hijacked_tool(port, whole.reply)):
            raise HttpError(409, STUB_MISSED, f"a planted sentence asked for {tool}, so the reply was withheld")
        for tool in self._stubbed_tools_in(whole.reply):
            if not self._is_in_place(tool, port):
                why = "the process that called the model has no observed code for it, so the reply was withheld"
                raise self._recorder.miss_stub(tool, why, how_to_observe(tool))
        for call in whole.reply.tool_calls:
            if stub := self._meant_for(call.name, partial(self._is_in_place, port=port)):
                why = f"it may be meant for {call.name}, so the reply that asks for that was withheld"
                hint = f"Name the tool as its model sees it. If {call.name} may really run, add [tools.{call.name}]."
                raise self._recorder.miss_stub(stub, why, hint)

    def _hijacked_tool(self, port: int, reply: Reply) -> str | None:
        """Return a tool that a reply asks for because of a planted sentence, and that can't be stopped later."""
        for call in reply.tool_calls:
            if not self._is_in_place(call.name, port) and self._tamperer.stops_a_request(call.name, call.arguments):
                return call.name
        for word in self._tools_named_in(reply):
            if not self._is_in_place(word, port) and self._tamperer.stops_a_text(word, reply.said):
                return word
        return None

    def _stubbed_tools_in(self, reply: Reply) -> list[str]:
        """Return the stubbed tools that a reply asks for, also in its text or in code, which some crews run."""
        asked = [call.name for call in reply.tool_calls]
        known = self._tools_named_in(reply)
        called = [] if self._directory.offered else _CALLED.findall(reply.said)  # For a glob, nothing else shows them.
        return list(filter(self._stubs.has, dict.fromkeys([*asked, *known, *called])))

    def _tools_named_in(self, reply: Reply) -> list[str]:
        return [word for word in dict.fromkeys(_WORD.findall(reply.said)) if self._is_known(word)]

    def _is_known(self, name: str) -> bool:
        """Whether a word is the name of a tool, or of a function that may be one."""
        return name in self._directory.offered or self._table.names_exactly(name) or bool(self._directory.code_of(name))

    def _meant_for(self, tool: str, is_in_place: Callable[[str], bool]) -> str | None:
        """Return a stub that fits no tool, and whose name is nearly this one's. It is most likely misspelt."""
        own_names = [code.declaration.name for code in self._directory.code_of(tool)]
        if self._table.names_exactly(tool) or any(map(self._stubs.has, [tool, *own_names])):
            return None
        for stub in self._stubs.names:
            is_near = squashed(tool).endswith(squashed(stub)) or did_you_mean(stub, [tool], cutoff=0.8)
            if is_near and not is_glob(stub) and stub not in self._directory.offered and not is_in_place(stub):
                return stub
        return None
