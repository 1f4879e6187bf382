"""Reading the files that users write. Whatever is wrong becomes one line that says where."""

import difflib
import io
import math
import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qualify.base.errors import UsageError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MOST_TOML_MIB, MOST_DATA_MIB = 4, 512
MOST_LEVELS = 100
UNICODE = ("utf_8", "utf_16")  # The encodings that a file's own bytes show it to be in.
UNAMBIGUOUS = (*UNICODE, "cp1252", "cp1250")  # These two agree on é, ü, € and curly quotes, and differ on è or č.
_MOST_CHARS_FOR_A_LINE = 100_000  # In a longer file, a mistake is named by its keys alone.

# tomllib's time and memory grow with the square of a dotted key's parts, so a long one is refused unread.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY_PART}\.){{{MOST_LEVELS}}}"


class ConfigTable(BaseModel):
    """Unknown keys are refused: a typo that is ignored turns into a setting that silently isn't there."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


T = TypeVar("T", bound=ConfigTable)
KeyPath = Sequence[str | int]  # The keys and indexes that lead to a value.


class ConfigMistake(Exception):
    """For a validator that knows better than its model where the mistake is."""

    def __init__(self, message: str, *where: str | int) -> None:
        super().__init__(message)
        self.where = where


def did_you_mean(word: str, known: Iterable[str]) -> str:
    by_letters = {name.lower(): name for name in known}
    near = difflib.get_close_matches(word.lower(), by_letters, n=1)
    return f" (did you mean {by_letters[near[0]]}?)" if near else ""


def read_bytes(path: Path, most_mib: int = MOST_DATA_MIB) -> bytes:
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
    """Prose that an editor saved. Any 8-bit encoding is read as Windows-1252, so it is not for graded text."""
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
    """For a format that is UTF-8 by its own specification."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, most_mib)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


def load_toml(path: Path, model: type[T], most: Mapping[str, int] | None = None, **defaults: Any) -> T:
    """`most` bounds the entries under a key. It is not the model's rule, so what a run stored still opens."""
    text = read_utf8(path, MOST_TOML_MIB)
    data = _parse(path, text)
    for key, limit in (most or {}).items():
        if isinstance(entries := data.get(key), dict | list) and len(entries) > limit:
            raise UsageError(f"{path} has {len(entries):,} entries under {key}; the limit is {limit:,}")
    if type(data.get("version")) is int and data["version"] != 1:
        raise UsageError(f"{path} has version {data['version']!r}; this qualify reads version 1")
    return validate({**defaults, **data}, model, str(path), text)


def _parse(path: Path, text: str) -> dict[str, Any]:
    too_deep = UsageError(f"{path} is nested more than {MOST_LEVELS} levels deep")
    if re.search(_DEEP_KEY, text):
        raise too_deep
    try:
        data = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    level: list[Any] = [data]
    for _ in range(MOST_LEVELS):
        values = [value for node in level for value in (node.values() if isinstance(node, dict) else node)]
        if any(isinstance(value, int) and value.bit_length() > 64 for value in values):
            raise UsageError(f"{path} is not valid TOML: a whole number has more than 64 bits")
        if not (level := [value for value in values if isinstance(value, dict | list)]):
            return data
    raise too_deep


def validate(data: Any, model: type[T], source: str, toml: str = "") -> T:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        where: KeyPath = problem["loc"]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            message = "a name is up to 64 letters, digits, dots, dashes and underscores"
        message = f"{_spelt(where)}: {message}" if where else message
        if problem["type"] == "extra_forbidden":
            message = f"unknown key {_spelt(where)}{did_you_mean(str(where[-1]), _keys(model))}"
        elif problem["type"] == "missing":
            message = f"the key {_spelt(where)} is missing"
    except ConfigMistake as mistake:
        where, message = mistake.where, str(mistake)
    line = _line_of(toml, where)
    raise UsageError(f"{source}{f', line {line}' if line else ''}: {message}")


def _spelt(where: KeyPath) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in where)[1:]


def _line_of(toml: str, where: KeyPath) -> int | None:
    """tomllib keeps no lines, so this looks for the shortest start of the file that leads as far as all of it does."""
    lines = toml.split("\n")

    def depth(count: int) -> int:
        for end in range(count, count + 30):  # The line may be inside a value that goes on.
            with suppress(ValueError):
                return _depth(tomllib.loads("\n".join(lines[:end])), where)
        return 0

    deepest = depth(len(lines)) if len(toml) <= _MOST_CHARS_FOR_A_LINE else 0
    return bisect_left(range(len(lines)), deepest, key=depth) if deepest else None


def _depth(node: Any, where: KeyPath) -> int:
    try:
        return 1 + _depth(node[where[0]], where[1:])
    except (LookupError, TypeError):
        return 0


def _keys(model: type[ConfigTable]) -> set[str]:
    schema = model.model_json_schema()
    return {key for table in (schema, *schema.get("$defs", {}).values()) for key in table.get("properties", {})}
