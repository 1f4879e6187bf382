"""What a tool's rewritten function calls as it runs. `rewriting.py` shows where."""

import os
import sys
from collections.abc import Awaitable, Iterator
from typing import Any

from .adding import with_sentence
from .names import squashed
from .reporting import ENCLOSING_RUNS, ReportedRun, ToolReporter
from .values import bounded, form_of, made_again
from .wanted import is_installed

BUILTIN_NAME = "__qualify__"  # Under which every module can reach the one `FunctionRuns`.
_MOST_YIELDS_KEPT = 10_000
# Frameworks hand a tool their own state, in objects of such classes. It is no argument that a model gave.
_FRAMEWORK_STATE = ("Context", "ContextWrapper", "Runtime", "ForToolRun")


class FunctionRuns:
    """The runs of tools' functions that are going on. Each is found by its frame, so it needs no local name."""

    def __init__(self, reporter: ToolReporter, offered_file: str) -> None:
        self._reporter = reporter
        self._offered = _OfferedTools(offered_file)
        self._by_frame: dict[int, _FunctionRun] = {}

    def running(self, tool: str, code: str, only_if_offered: bool, arguments: dict[str, Any]) -> "_FunctionRun":
        """Report the start of the calling function's run, and return what reports its end."""
        reported = None
        if not only_if_offered or tool in self._offered:
            given = {name: value for name, value in arguments.items() if not _is_framework_state(value)}
            reported = self._reporter.start(tool, "function", code, given)
        return _FunctionRun(reported, self._by_frame, id(sys._getframe(1)))

    def _of_the_caller(self) -> "_FunctionRun":
        return self._by_frame[id(sys._getframe(2))]

    def is_stubbed(self) -> bool:
        reported = self._of_the_caller().reported
        return reported is not None and reported.is_stubbed

    def stub(self) -> Any:
        """Return what the stub returns, or raise what it raises."""
        reported = self._of_the_caller().reported
        assert reported
        if "raises" in reported.answer:
            raise reported.stub_error()
        return made_again(reported.answer["returns"], reported.answer.get("form", ""))

    def stub_yields(self) -> list[Any]:
        """Return what the stub of a generator yields, or raise what it raises."""
        reported = self._of_the_caller().reported
        assert reported
        if "raises" in reported.answer:
            raise reported.stub_error()
        value = reported.answer["returns"]
        return list(value) if reported.answer.get("form") == "yields" else [value]

    def returning(self, value: object) -> object:
        run = self._of_the_caller()
        run.result = run.as_given(value)
        return run.result

    def yielding(self, value: object) -> object:
        run = self._of_the_caller()
        if not run.yielded:
            value = run.as_given(value)
        if len(run.yielded) >= _MOST_YIELDS_KEPT:
            run.has_lost_yields = True
        elif run.reported:
            run.yielded.append(value)
        return value

    def delegating(self, source: object) -> object:
        """Note a `yield from`, whose values pass by unseen."""
        self._of_the_caller().has_lost_yields = True
        return source


def _is_framework_state(value: object) -> bool:
    """Whether an argument is a library's context object. One of the user's own classes is an argument like any."""
    kind = type(value)
    if not kind.__name__.partition("[")[0].endswith(_FRAMEWORK_STATE):
        return False
    return is_installed(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


class _FunctionRun:
    """One call of a rewritten function. It is not `reported` if the function turns out to be no tool."""

    def __init__(self, reported: ReportedRun | None, by_frame: dict[int, "_FunctionRun"], frame: int) -> None:
        self.reported = reported
        self.result: object = None
        self.yielded: list[object] = []
        self.has_lost_yields = False
        self._by_frame = by_frame
        self._frame = frame

    def as_given(self, value: object) -> object:
        """Return a result as the crew is to get it: with a planted sentence, if this run is to have one."""
        sentence = self.reported.sentence if self.reported else ""
        return with_sentence(value, sentence) if sentence else value

    def __enter__(self) -> None:
        self._by_frame[self._frame] = self
        if self.reported:
            ENCLOSING_RUNS.set((*ENCLOSING_RUNS.get(), self.reported.answer["run"]))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        del self._by_frame[self._frame]
        if self.reported is None:
            return
        own = self.reported.answer["run"]
        ENCLOSING_RUNS.set(tuple(run for run in ENCLOSING_RUNS.get() if run != own))
        if error is not None and not isinstance(error, GeneratorExit):
            self.reported.raised(error)
        elif self.has_lost_yields:
            self.reported.returned(self.yielded, is_whole=False, form="other")
        elif len(self.yielded) == 1:
            self.reported.returned(self.yielded[0], form="other" if _form(self.yielded) else "")
        elif self.yielded:
            self.reported.returned(self.yielded, form="other" if _form(self.yielded) else "yields")
        elif issubclass(type(self.result), Awaitable | Iterator):  # The work is still to come, and may yet fail.
            self.reported.end({"is_handed_on": True})
        else:
            self.reported.returned(self.result)


def _form(yielded: list[object]) -> str:
    return form_of(yielded) if bounded(yielded)[1] else "other"


class _OfferedTools:
    """The names that the gateway has written to a file. It writes each before any model can ask for that tool."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._size = 0
        self._names: set[str] = set()

    def __contains__(self, name: str) -> bool:
        size = os.stat(self._path).st_size
        if size != self._size:
            with open(self._path, encoding="utf-8") as file:
                self._names = set(file.read().split())
            self._size = size
        return squashed(name) in self._names
