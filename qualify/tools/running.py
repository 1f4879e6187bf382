"""Having a run observe its crew's tools."""

from collections.abc import Callable, Iterable
from typing import Any

from qualify.base.files import write_private
from qualify.observer.names import is_glob, squashed
from qualify.observer.settings import TOOLS_PATH
from qualify.run.lifecycle import Run
from qualify.run.observing import with_observer_settings
from qualify.tapes.player import TapePlayer
from qualify.tools.directory import ToolDirectory
from qualify.tools.recorder import ToolRecorder
from qualify.tools.stubs import Stubs
from qualify.tools.table import ToolTable
from qualify.tools.tampering import Tamperer
from qualify.tools.watching import ToolStage


class ToolObservation:
    """Makes a run's gateway take reports of its crew's tools, and answer them with the table's stubs."""

    def __init__(
        self,
        run: Run,
        table: ToolTable,
        named: Iterable[str],
        fill: Callable[[Any], Any],
        make_tamperer: Callable[[ToolDirectory], Tamperer],
    ) -> None:
        """Observe the table's tools, and those `named` elsewhere. Raises OSError if the disk is full.

        `fill` puts the run's facts into a stub's value.
        """
        self._functions = {name: keys.get("function", "") for name, keys in table.entries.items()}
        in_the_table = set(map(squashed, filter(table.names_exactly, table.entries)))
        self._functions |= {name: "" for name in named if is_glob(name) or squashed(name) not in in_the_table}
        self._offered_file = None
        if any(map(is_glob, self._functions)):
            self._offered_file = run.directory.private("offered-tools").absolute()
            write_private(self._offered_file, "")

        player = run.gateway.call_path.tape
        tape = player.indexed if isinstance(player, TapePlayer) else None
        stubs = Stubs(table, fill, tape, is_replay=run.setup.replay is not None)
        directory = ToolDirectory(table)
        self.stubs = stubs.names
        self._directory = directory
        tamperer = make_tamperer(directory)
        recorder = ToolRecorder(run, directory, stubs, tamperer, self._offered_file)
        run.gateway.side_doors[TOOLS_PATH] = lambda caller, body: recorder.take(body)
        run.gateway.call_path.tools = ToolStage(table, directory, stubs, tamperer, recorder)

    def stubs_without_code(self) -> list[str]:
        """Return the stubs for which no code has been declared so far."""
        return [name for name in self.stubs if not self._directory.code_of(name)]

    def variables(self, client_variables: dict[str, str], origin: str, key: str) -> dict[str, str]:
        """Return the crew's variables, with those that have it report its tools."""
        settings = {"tools": self._functions, "offered_file": str(self._offered_file or "")}
        for_any_program = {"QUALIFY_TOOLS_URL": origin + TOOLS_PATH, "QUALIFY_TOOLS_KEY": key}
        return with_observer_settings(client_variables, settings) | for_any_program
