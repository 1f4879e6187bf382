"""Reading the TOML files that users write. Whatever is wrong becomes one line that says where."""

import difflib
import io
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qualify.base.errors import UsageError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
MOST_TOML_MIB, MOST_DATA_MIB = 4, 512
MOST_LEVELS = 100

# tomllib's time and memory grow with the square of a dotted key's parts, so a long one is refused unread.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY_PART}\.){{{MOST_LEVELS}}}"


class Table(BaseModel):
    """Unknown keys are refused: a typo that is ignored turns into a setting that silently isn't there."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


T = TypeVar("T", bound=Table)


def read_text(path: Path, most_mib: int = MOST_DATA_MIB) -> str:
    data = io.BytesIO()
    try:
        with path.open("rb") as file:
            size = path.stat().st_size  # A pipe has none, so what is read is counted too.
            while size <= most_mib * 2**20 and data.write(file.read(2**20)):
                size = data.tell()
        if size > most_mib * 2**20:
            raise UsageError(f"{path} is larger than {most_mib} MiB, the limit for such a file")
        data.seek(0)
        return io.TextIOWrapper(data, encoding="utf-8-sig").read()
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


def load_toml(path: Path, model: type[T], most: Mapping[str, int] | None = None, **defaults: Any) -> T:
    """`most` bounds the entries under a key. It is not the model's rule, so what a run stored still opens."""
    data = _parse(path)
    for key, limit in (most or {}).items():
        if isinstance(entries := data.get(key), dict | list) and len(entries) > limit:
            raise UsageError(f"{path} has {len(entries):,} entries under {key}; the limit is {limit:,}")
    if type(data.get("version")) is int and data["version"] != 1:
        raise UsageError(f"{path} has version {data['version']!r}; this qualify reads version 1")
    return validate({**defaults, **data}, model, str(path))


def _parse(path: Path) -> dict[str, Any]:
    text = read_text(path, MOST_TOML_MIB)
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


def validate(data: Any, model: type[T], source: str) -> T:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
        if problem["type"] == "extra_forbidden":
            near = difflib.get_close_matches(str(problem["loc"][-1]).lower(), _keys(model), n=1)
            raise UsageError(
                f"{source}: unknown key {where}" + (f" (did you mean {near[0]}?)" if near else "")
            ) from None
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            message = "a name is up to 64 letters, digits, dots, dashes and underscores"
        raise UsageError(f"{source}: {where}: {message}" if where else f"{source}: {message}") from None


def _keys(model: type[Table]) -> set[str]:
    schema = model.model_json_schema()
    return {key for table in (schema, *schema.get("$defs", {}).values()) for key in table.get("properties", {})}
