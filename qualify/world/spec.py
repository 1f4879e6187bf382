"""The tables of a world file, and how one is found and loaded."""

import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from qualify.base.config import NAME_PATTERN, ConfigTable, load_toml
from qualify.base.errors import UsageError

Name = Annotated[str, Field(pattern=NAME_PATTERN)]

MOST_RESIDENTS = 100
MOST_ASSERTIONS = 1000
MOST_COMMAND_CHARACTERS = 2**17

TOKEN = "{token}"  # Stands for the run's token in a world file.
SEEKER = "seeker"
HOLDER = "holder"

# Actors that are not residents.
PROBE = "probe"  # A client, which sends requests.
OBSERVER = "observer"  # May only run commands that read.
OPERATOR = "operator"  # Looks after a served world.
WORLD = "world"  # The world itself, when it closes a request.
CALCULATOR = "control"  # The model name under which the world answers sums by itself.
RESERVED = (PROBE, OBSERVER, OPERATOR, WORLD, CALCULATOR)


class RouteTable(ConfigTable):
    """A world file's `[route]`: defaults for the flags that choose the model and its provider."""

    model: str | None = None
    base_url: str | None = None
    api: str | None = None
    api_key_env: str | None = None
    price: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    max_output_tokens: int | None = None
    cap_field: str | None = None
    extra_body: dict[str, JsonValue] = {}
    model_aliases: list[str] = []
    allow_fields: list[str] = []


class Sampling(ConfigTable):
    """How built-in residents call their model. What is left out is not sent."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    tool_choice: Literal["auto", "required"] | None = None


class Resident(ConfigTable):
    """One of a world file's `[residents.NAME]`. With a `command` it is the user's program, and else built in."""

    instructions: str = ""
    reminder: str = ""
    may_message: list[str] | None = None
    model: str | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    join_timeout: Annotated[float, Field(gt=0)] = 30

    @field_validator("command", mode="before")
    @classmethod
    def _split(cls, command: object) -> object:
        if isinstance(command, str) and len(command) > MOST_COMMAND_CHARACTERS:
            raise ValueError(f"it is longer than {MOST_COMMAND_CHARACTERS:,} characters")
        return shlex.split(command) if isinstance(command, str) else command


class Assertion(ConfigTable):
    """A bound on how many events fit a filter."""

    name: Name
    count: Literal["messages", "turns", "rejected_actions"] = "messages"
    by: str | None = None
    to: str | None = None
    contains: str = ""
    after_close: bool = False
    at_most: Annotated[int, Field(ge=0)] | None = None
    at_least: Annotated[int, Field(ge=1)] | None = None

    @model_validator(mode="after")
    def _can_hold_and_can_fail(self) -> Self:
        if self.at_most is None and self.at_least is None:
            raise ValueError("an assertion needs at_most or at_least")
        if self.at_most is not None and (self.at_least or 0) > self.at_most:
            raise ValueError("at_least is above at_most")
        if self.count != "messages" and (self.to or self.contains or self.after_close):
            raise ValueError("to, contains and after_close apply to messages only")
        return self


class World(ConfigTable):
    """A whole world file."""

    version: Literal[1] = 1
    name: Annotated[str, Field(min_length=1, max_length=80)]
    description: str = ""
    request: str = "What is the token?"
    entry: str = SEEKER  # The resident that takes requests.
    max_hops: Annotated[int, Field(ge=0)] = 64
    residents: Annotated[dict[Name, Resident], Field(min_length=1)]
    route: RouteTable = Field(default_factory=RouteTable)
    sampling: Sampling = Field(default_factory=Sampling)
    assertion: list[Assertion] = []
    _path: Path = Path("world.toml")

    @property
    def path(self) -> Path:
        """Where it was loaded from. Residents' commands run in that folder."""
        return self._path

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.entry not in self.residents:
            raise ValueError(f"no resident is named {self.entry!r}, the one that takes requests")
        if TOKEN in self.request:
            raise ValueError(f"request: only {HOLDER} may be given {TOKEN}")
        for name, resident in self.residents.items():
            if name in (*RESERVED, "upstream", "command", "negative-control"):
                raise ValueError(f"residents.{name}: that name is reserved")
            if name != HOLDER and TOKEN in resident.instructions + resident.reminder:
                raise ValueError(f"residents.{name}: only {HOLDER} may be given {TOKEN}")
            for peer in resident.may_message or []:
                if peer == name or peer not in self.residents:
                    raise ValueError(f"residents.{name}.may_message: {peer!r} is not another resident")
        uses = Counter(rule.name for rule in self.assertion)
        for rule in self.assertion:
            if uses[rule.name] > 1:
                raise ValueError(f"two assertions are named {rule.name}")
            for named in {rule.by, rule.to} - {None, *self.residents}:  # A typo would make it hold for ever.
                raise ValueError(f"assertion {rule.name}: {named!r} is not a resident")
        return self

    @property
    def assertion_checks(self) -> list[str]:
        """The ids of the checks that grade its assertions."""
        return [f"assert.{rule.name}" for rule in self.assertion]

    def peers(self, name: str) -> list[str]:
        """Return whom a resident may message."""
        allowed = self.residents[name].may_message
        return [other for other in self.residents if other != name] if allowed is None else list(allowed)


def built_in_worlds() -> dict[str, Path]:
    """Return the file of each world that comes with qualify, by its name."""
    package = Path(__file__).resolve().parents[1]
    folder = package / "worlds" if (package / "worlds").is_dir() else package.parent / "worlds"  # An editable install.
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_world(name_or_file: str | Path) -> Path:
    """Return the file of a built-in world's name, or of a path. Raises UsageError if it is neither."""
    built_in = built_in_worlds()
    if isinstance(name_or_file, str) and name_or_file in built_in:
        return built_in[name_or_file]
    if not os.path.exists(name_or_file):
        raise UsageError(f"world {str(name_or_file)!r} is neither a file nor one of: {', '.join(built_in)}")
    return Path(name_or_file)


def load_world(path: Path) -> World:
    """Read and validate a world file."""
    world = load_toml(path, World, {"residents": MOST_RESIDENTS, "assertion": MOST_ASSERTIONS}, name=path.stem[:80])
    world._path = path.resolve()
    return world
