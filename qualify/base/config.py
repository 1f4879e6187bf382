"""Reading the TOML files that users write. Whatever is wrong becomes one line that says where."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qualify.base.errors import UsageError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"


class Table(BaseModel):
    """Unknown keys are refused: a typo that is ignored turns into a setting that silently isn't there."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)


T = TypeVar("T", bound=Table)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}): save it as UTF-8") from None


def load_toml(path: Path, model: type[T], **defaults: Any) -> T:
    try:
        data = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    if type(data.get("version")) is int and data["version"] != 1:
        raise UsageError(f"{path} has version {data['version']!r}; this qualify reads version 1")
    return validate({**defaults, **data}, model, str(path))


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
