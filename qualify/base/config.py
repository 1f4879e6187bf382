"""Reading the files that users write. Whatever is wrong becomes one line that says where."""

import difflib
import io
import json
import math
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qualify.base.errors import UsageError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MOST_TOML_MIB = 4
MOST_DATA_MIB = 512
MOST_LEVELS = 100
UNICODE = ("utf_8", "utf_16")  # The encodings that a file's own bytes show it to be in.
UNAMBIGUOUS = (*UNICODE, "cp1252", "cp1250")  # These two agree on é, ü, € and curly quotes, and differ on è or č.
_MOST_CHARS_FOR_A_LINE = 100_000  # In a longer file, a mistake is named by its keys alone.
_MOST_LINES_IN_A_VALUE = 30  # How far to look for the end of a value when finding a mistake's line.

# tomllib's time and memory grow with the square of a dotted key's parts, so a long one is refused unread.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY_PART}\.){{{MOST_LEVELS}}}"


class ConfigTable(BaseModel):
    """The base of every table in a user's file.

    Unknown keys are refused, so that a typo can't silently drop a setting.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


T = TypeVar("T", bound=ConfigTable)
KeyPath = Sequence[str | int]  # The keys and indexes that lead to a value.


class ConfigMistake(Exception):
    """A mistake in a file, with the keys that lead to it.

    A validator raises it to name a more exact place than its model would.
    """

    def __init__(self, message: str, *where: str | int) -> None:
        super().__init__(message)
        self.where = where


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " (did you mean X?)" for the nearest known word, or nothing if none is near."""
    by_letters = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_letters, n=1, cutoff=cutoff)
    return f" (did you mean {by_letters[near[0]]}?)" if near else ""


def as_json(value: Any) -> Any:
    """Return a TOML value as JSON can hold it: a date or a time becomes text. Raises ValueError for nan and inf."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=lambda moment: moment.isoformat()))
    except ValueError:
        raise ValueError("nan and inf are no numbers here") from None


def read_bytes(path: Path, most_mib: int = MOST_DATA_MIB) -> bytes:
    """Return a file's or a pipe's content. Raise UsageError if it is unreadable or too large."""
    data = io.BytesIO()
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # A pipe has none, so what is read is counted too.
            while size <= most_mib * 2**20 and data.write(file.read(2**20)):
                size = data.tell()
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    if size > most_mib * 2**20:
        raise UsageError(f"{path} is larger than {most_mib} MiB, the limit for such a file")
    return data.getvalue()


def read_text(path: Path, most_mib: int = MOST_DATA_MIB) -> str:
    """Read prose that an editor saved. Any 8-bit encoding is read as Windows-1252, so don't use it for graded text."""
    refusal = f"{path} is not text in UTF-8, UTF-16 or Windows-1252"
    return decoded(read_bytes(path, most_mib), [*UNICODE, "cp1252"], refusal)


def decoded(data: bytes, encodings: Sequence[str], refusal: str) -> str:
    """Return the text in one of these encodings. If none fits, or two read it differently, raise `refusal`."""
    from charset_normalizer import from_bytes

    # Its scoring is turned off, so the first encoding that fits is taken: it rates mojibake above some valid UTF-8.
    found = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=list(encodings), preemptive_behaviour=False
    ).best()
    eight_bit = set(encodings) - set(UNICODE)
    if found is None or (found.encoding in eight_bit and not eight_bit <= set(found.could_be_from_charset)):
        raise UsageError(refusal)
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


def read_utf8(path: Path, most_mib: int = MOST_DATA_MIB) -> str:
    """Read a file whose format is UTF-8 by its own specification, such as TOML."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, most_mib)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


class TomlFile(NamedTuple):
    """A TOML file that has been read, and not yet checked."""

    path: Path
    text: str
    data: dict[str, Any]

    def place_of(self, where: KeyPath) -> str:
        """Name the file, and the line on which a key is set if that can be found."""
        line = _line_of(self.text, where)
        return f"{self.path}, line {line}" if line else str(self.path)


def read_toml(path: Path) -> TomlFile:
    """Read a TOML file of version 1, or raise UsageError."""
    text = read_utf8(path, MOST_TOML_MIB)
    data = _parse_toml(path, text)
    if type(data.get("version")) is int and data["version"] != 1:
        raise UsageError(f"{path} has version {data['version']!r}; this qualify reads version 1")
    return TomlFile(path, text, data)


def check_entries(path: Path, data: Mapping[str, Any], most: Mapping[str, int]) -> None:
    """Refuse more entries under a key than its limit. No model checks this, so that what a run has stored opens."""
    for key, limit in most.items():
        if isinstance(entries := data.get(key), dict | list) and len(entries) > limit:
            raise UsageError(f"{path} has {len(entries):,} entries under {key}; the limit is {limit:,}")


def load_toml(path: Path, model: type[T], most: Mapping[str, int] = {}, **defaults: Any) -> T:
    """Read a TOML file into a model, or raise UsageError. `most` limits the number of entries under a key."""
    file = read_toml(path)
    check_entries(path, file.data, most)
    try:
        return as_model({**defaults, **file.data}, model)
    except ConfigMistake as mistake:
        raise UsageError(f"{file.place_of(mistake.where)}: {mistake}") from None


def _parse_toml(path: Path, text: str) -> dict[str, Any]:
    """Parse TOML, refusing deep nesting and integers beyond 64 bits."""
    too_deep = UsageError(f"{path} is nested more than {MOST_LEVELS} levels deep")
    if re.search(_DEEP_KEY, text):
        raise too_deep
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        unseen = "; it has a no-break space, which TOML takes only inside quotes" if "\xa0" in text else ""
        raise UsageError(f"{path} is not valid TOML: {error}{unseen}") from None
    level: list[Any] = [data]
    for _ in range(MOST_LEVELS):
        values = [value for node in level for value in (node.values() if isinstance(node, dict) else node)]
        if any(isinstance(value, int) and value.bit_length() > 64 for value in values):
            raise UsageError(f"{path} is not valid TOML: a whole number has more than 64 bits")
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return data
    raise too_deep


def as_model(data: Any, model: type[T]) -> T:
    """Make a model from data, or raise ConfigMistake."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        where, message = _first_problem(error, model)
        raise ConfigMistake(message, *where) from None


def _first_problem(error: ValidationError, model: type[ConfigTable]) -> tuple[KeyPath, str]:
    """Return where the mistake to report is, and how to word it."""
    # A misspelt key is also a missing one, and the misspelling is the cause.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    where = problem["loc"]
    if problem["type"] == "extra_forbidden":
        return where, f"unknown key {_dotted(where)}{did_you_mean(str(where[-1]), _known_keys(model))}"
    if problem["type"] == "missing":
        return where, f"the key {_dotted(where)} is missing"
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "string_pattern_mismatch":
        message = "a name is up to 64 letters, digits, dots, dashes and underscores"
    return where, f"{_dotted(where)}: {message}" if where else message


def _dotted(where: KeyPath) -> str:
    """Spell a path as users count: ("rule", 0, "fact") is rule[1].fact."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in where)[1:]


def _line_of(toml: str, where: KeyPath) -> int | None:
    """Return the line on which a key is set, if it can be found.

    tomllib keeps no line numbers, so this finds the shortest start of the file that follows the path as far as the
    whole file does.
    """
    lines = toml.split("\n")

    def depth(count: int) -> int:
        for end in range(count, count + _MOST_LINES_IN_A_VALUE):  # The line may be inside a value that goes on.
            with suppress(ValueError):
                return depth_in(tomllib.loads("\n".join(lines[:end])), where)
        return 0

    deepest = depth(len(lines)) if len(toml) <= _MOST_CHARS_FOR_A_LINE else 0
    return bisect_left(range(len(lines)), deepest, key=depth) if deepest else None


def depth_in(node: Any, where: KeyPath) -> int:
    """Return how many steps of the path exist under the node."""
    try:
        return 1 + depth_in(node[where[0]], where[1:])
    except (LookupError, TypeError):
        return 0


def _known_keys(model: type[ConfigTable]) -> set[str]:
    """Return the keys of the model and of all the tables inside it."""
    schema = model.model_json_schema()
    return {key for table in (schema, *schema.get("$defs", {}).values()) for key in table.get("properties", {})}
