"""Reporting tools to the gateway: which there are, and each run's start and end."""

import os
from contextlib import suppress
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from .link import GatewayLink, StoppedByQualify
from .settings import TOOLS_PATH
from .values import bounded, form_of, loaded_class

_MOST_ERROR_CHARS = 10_000
# The numbers of the runs whose code this thread or task is inside, the outermost first.
ENCLOSING_RUNS: ContextVar[tuple[int, ...]] = ContextVar("qualify_runs", default=())


def follow_into_thread_pools(pools: Any) -> None:
    """Have work that a tool gives to a ThreadPoolExecutor count as inside that tool's run. Other work is untouched."""
    submit = pools.ThreadPoolExecutor.submit

    def inside(runs: tuple[int, ...], work: Any, /, *arguments: Any, **keywords: Any) -> Any:
        token = ENCLOSING_RUNS.set(runs)
        try:
            return work(*arguments, **keywords)
        finally:
            ENCLOSING_RUNS.reset(token)

    @wraps(submit)
    def submit_with_its_runs(pool: Any, work: Any, /, *arguments: Any, **keywords: Any) -> Any:
        runs = ENCLOSING_RUNS.get()
        return submit(pool, partial(inside, runs, work) if runs else work, *arguments, **keywords)

    pools.ThreadPoolExecutor.submit = submit_with_its_runs


class ToolReporter:
    """Tells the gateway of this process's tools."""

    def __init__(self, link: GatewayLink) -> None:
        self._link = link
        self._declared: list[dict[str, Any]] = []
        os.register_at_fork(after_in_child=self._declare_again)

    def declare(self, tools: list[dict[str, Any]]) -> None:
        """Say that these tools are observed in this process, so that a stub can stand in for each."""
        new = [tool for tool in tools if tool not in self._declared]
        if new:
            self._link.post(TOOLS_PATH, {"tools": new, "pid": os.getpid()})
            self._declared += new

    def _declare_again(self) -> None:
        """A fork has all of its parent's tools."""
        tools, self._declared = self._declared, []
        with suppress(StoppedByQualify):
            self.declare(tools)

    def note_blind_spot(self, what: str, tools: list[str]) -> None:
        """Say that these tools can now run unseen. Raises StoppedByQualify if one of them has a stub."""
        self._link.post(TOOLS_PATH, {"blind_spot": what, "of": tools})

    @property
    def declared(self) -> list[str]:
        return [tool["name"] for tool in self._declared]

    def start(self, tool: str, source: str, code: str, arguments: dict[str, Any]) -> "ReportedRun":
        """Report that a tool is about to act, and wait until that is recorded. If it can't be, this raises."""
        value, is_whole = bounded(arguments)
        report = {"start": tool, "source": source, "code": code, "arguments": value, "is_whole": is_whole}
        return ReportedRun(self._link, self._link.post(TOOLS_PATH, report | {"inside": ENCLOSING_RUNS.get()}))


class ReportedRun:
    """One run of a tool, whose start the gateway has answered."""

    def __init__(self, link: GatewayLink, answer: dict[str, Any]) -> None:
        self._link = link
        self.answer = answer
        self.is_stubbed = "returns" in answer or "raises" in answer
        self.sentence: str = answer.get("adds", "")  # For its result.

    def stub_error(self) -> Exception:
        """Return the error that the stub raises. A recorded one has its class again, or one of the same name."""
        message = self.answer["raises"]
        error_type = self.answer.get("error_type") or "builtins:RuntimeError"
        known = loaded_class(error_type)
        if known and issubclass(known, Exception):
            with suppress(Exception):
                error = known(message)
                if str(error) == message:
                    return error  # type: ignore[no-any-return]
        return type(error_type.partition(":")[2], (Exception,), {})(message)  # type: ignore[no-any-return]

    def returned(self, result: object, **more: Any) -> None:
        value, is_whole = bounded(result)
        self.end({"result": value, "is_whole": is_whole, "form": form_of(result) if is_whole else "other", **more})

    def raised(self, error: BaseException) -> None:
        kind = type(error)
        try:
            message = str(error)[:_MOST_ERROR_CHARS]
        except Exception:  # It is the crew's class.
            message = ""
        self.end({"error": message, "error_type": f"{kind.__module__}:{kind.__name__}"})

    def end(self, fields: dict[str, Any]) -> None:
        """Report the end, and raise if a fault takes the result away.

        The tool has acted by now, so the crew gets its result even if the report is lost.
        """
        if not self.is_stubbed:
            with suppress(StoppedByQualify):
                self.answer |= self._link.post(TOOLS_PATH, {"end": self.answer["run"], **fields})
            if "raises" in self.answer:
                raise self.stub_error()
