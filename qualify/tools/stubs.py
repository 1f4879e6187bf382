"""What stands in for a tool: a fixed result, a fixed error, or what the tool gave when it was recorded."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.observer.names import squashed
from qualify.tapes.player import IndexedTape
from qualify.tapes.tape import TapedTool
from qualify.tools.table import ToolEntry, ToolTable


class Stub(NamedTuple):
    """What one run gives in place of running."""

    kind: Literal["returns", "raises", "replay"]
    result: Any = None
    error: str | None = None
    error_type: str = ""
    mcp_result: Json | None = None
    form: str = ""

    def answer(self) -> Json:
        """Return the fields that tell the program of it."""
        given = {"returns": self.result} if self.error is None else {"raises": self.error}
        more = {"error_type": self.error_type, "mcp_result": self.mcp_result, "form": self.form}
        return given | {name: value for name, value in more.items() if value}


class NoRecordedResult(Exception):
    """A tool is to be replayed, and the tape can't give its result. The message says why."""


class Stubs:
    """The stubs of one run."""

    def __init__(
        self, table: ToolTable, fill: Callable[[Any], Any], tape: IndexedTape | None, *, is_replay: bool
    ) -> None:
        """`fill` puts the run's facts into a value. A replay has no `tape` if that is an outer run's."""
        self._table = table
        self._fill = fill
        self._tape = tape
        self._is_replay = is_replay
        self.names = [name for name, keys in table.entries.items() if self._is_stubbed(ToolEntry(**keys))]
        self._recorded: dict[tuple[str, str], deque[TapedTool]] = defaultdict(deque)
        for run in tape.tape.tools if tape and self.names else ():
            self._recorded[self._key(run.tool, run.arguments)].append(run)

    def _is_stubbed(self, entry: ToolEntry) -> bool:
        return entry.has_a_fixed_stub or (entry.replay and self._is_replay)

    def has(self, tool: str) -> bool:
        """Whether the real tool must not run."""
        return self._is_stubbed(self._table.entry(tool))

    def for_a_run(self, names: Iterable[str], arguments: Json) -> Stub | None:
        """Return the stub for a run of the tool that has these names, if it has one. Raises NoRecordedResult."""
        names = list(names)
        entry = next((self._table.entry(name) for name in names if self.has(name)), None)
        if entry is None:
            return None
        if entry.replay and self._is_replay:
            try:
                return self._replayed(names, arguments)
            except NoRecordedResult:
                if not entry.has_a_fixed_stub:
                    raise
        if entry.raises is not None:
            return Stub("raises", error=self._fill(entry.raises))
        return Stub("returns", self._fill(entry.returns))

    def _replayed(self, names: list[str], arguments: Json) -> Stub:
        """Return the next recorded result for these arguments. The last one serves again if they come again."""
        waiting = next(filter(None, (self._recorded.get(self._key(name, arguments)) for name in names)), None)
        if not waiting:
            raise NoRecordedResult("the tape has no run of it with these arguments")
        # Runs that differ only in a date share a key, and may come in any order.
        run = next((each for each in waiting if each.arguments == arguments), waiting[0])
        if len(waiting) > 1:
            waiting.remove(run)
        if not run.is_whole:
            raise NoRecordedResult(
                "its recorded result can't be made again, since it was too long, or an object that JSON can't hold"
            )
        return Stub("replay", run.result, run.error, run.error_type, run.mcp_result, run.form)

    def _key(self, tool: str, arguments: Json) -> tuple[str, str]:
        """Return what a run shares with its recording, which a new date or UUID does not change."""
        if self._tape is None:
            return tool, ""
        as_text = json.dumps(self._tape.revealer.value(arguments), sort_keys=True, ensure_ascii=False)
        return squashed(tool), jsonio.digest(self._tape.mask.text(as_text).value)
