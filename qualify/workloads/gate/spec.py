"""The tables of a gate file, and the order in which its steps run."""

import heapq
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qualify.base.config import ConfigTable, load_toml
from qualify.base.text import printable

MOST_STEPS = 10_000


class StepSpec(ConfigTable):
    """One `[[step]]` of a gate file: a shell command, and what it must show to pass."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    run: str
    needs: list[str] = []
    static: bool = False
    live: bool = False
    timeout: Annotated[float, Field(gt=0)] = 600
    provoke: str | None = None
    junit: str | None = None
    pattern: str | None = None
    floor: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if printable(self.name) != self.name or "\n" in self.name:
            raise ValueError("a name must be one line of text")
        if not self.run.strip() or not (self.provoke or "unset").strip():
            raise ValueError("an empty command would pass without doing anything")
        if (self.pattern is None) != (self.floor is None):
            raise ValueError("pattern and floor go together")
        try:
            groups = re.compile(self.pattern or "").groups
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from None
        if groups > 1:
            raise ValueError("pattern may have one group at most, around the number")
        return self


class Gate(ConfigTable):
    """A whole gate file."""

    version: Literal[1] = 1
    step: list[StepSpec] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = Counter(step.name for step in self.step)
        if not names:
            raise ValueError("there are no steps: add a [[step]] table")
        if len(self.step) > MOST_STEPS:
            raise ValueError(f"there are {len(self.step):,} steps, and the limit is {MOST_STEPS:,}")
        for step in self.step:
            if names[step.name] > 1:
                raise ValueError(f"the name {step.name!r} is a duplicate")
            for need in step.needs:
                if need not in names:
                    raise ValueError(f"step {step.name!r} needs {need!r}, which is not a step")
        try:
            TopologicalSorter({step.name: step.needs for step in self.step}).prepare()
        except CycleError as error:
            raise ValueError(f"there is a cycle in needs: {' -> '.join(error.args[1])}") from None
        return self

    def in_order(self) -> list[StepSpec]:
        """Return the steps in the file's order, except that each comes after those that it needs."""
        places = {step.name: place for place, step in enumerate(self.step)}
        sorter = TopologicalSorter({places[step.name]: [places[need] for need in step.needs] for step in self.step})
        sorter.prepare()
        ready: list[int] = []
        ordered = []
        while sorter.is_active():
            for place in sorter.get_ready():
                heapq.heappush(ready, place)
            ordered.append(self.step[ready[0]])
            sorter.done(heapq.heappop(ready))
        return ordered


def load_gate(path: Path) -> Gate:
    return load_toml(path, Gate)
