"""What a user may set for any run, declared once. The CLI, the Python API and the pytest plugin all read it here.

`--help` and every start of pytest load this module, so it imports nothing of qualify's.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Flag(NamedTuple):
    help: str
    metavar: str | None  # None for a switch.
    parse: type


def _flag(default: T, help_: str, metavar: str | None = None, parse: type = str) -> T:
    """One whose default is a tuple may be repeated."""
    return field(default=default, metadata={"flag": Flag(help_, metavar, parse)})


@dataclass(frozen=True, kw_only=True)
class Options:
    """In the route's fields, None means: the environment, then the world file, then the default."""

    directory: Path | str | None = _flag(
        None, "A new or empty directory for the run. Default: one in reports/.", "DIR", Path
    )
    rehearse: bool = _flag(False, "Use the scripted model: no key, no network, no cost.")
    script: Path | str | None = _flag(None, "Replies for the scripted model, under --rehearse.", "FILE", Path)
    model: str | None = _flag(None, "The model to call. Default: QUALIFY_MODEL, else gpt-6-luna.", "NAME")
    base_url: str | None = _flag(
        None, "The provider's URL. Default: OPENAI_BASE_URL or the like, else the vendor's.", "URL"
    )
    api: str | None = _flag(None, "The provider's API: chat (default), responses, anthropic or gemini.", "NAME")
    api_key_env: str | None = _flag(
        None, "The variable that holds the key. Default: OPENAI_API_KEY or the like.", "NAME"
    )
    budget_usd: float = _flag(0.30, "The most that the run may spend, in dollars.", "USD", float)
    max_attempts: int | None = _flag(24, "The most requests that may be sent, retries included.", "N", int)
    deadline: float | None = _flag(180, "Seconds until the run is ended.", "SECONDS", float)
    max_output_tokens: int | None = _flag(None, "The output cap of each call. Default: 2000.", "N", int)
    price: str | tuple[float, float] | None = _flag(
        None, "Dollars per million tokens. Default: the highest listed rates.", "IN,OUT"
    )
    model_price: Sequence[str] = _flag((), "The price of one model, in dollars per million tokens.", "NAME=IN,OUT")
    allow_model: Sequence[str] = _flag((), "Other models that may be called, as a glob.", "PATTERN")
    cap_field: str | None = _flag(None, "The cap's field: max_completion_tokens (default) or max_tokens.", "FIELD")
    extra_body: str | dict[str, Any] | None = _flag(None, "Fields to set in every request; null removes one.", "JSON")
    model_alias: Sequence[str] = _flag((), "Another name that the upstream may give a model.", "[MODEL=]NAME")
    allow_field: Sequence[str] = _flag((), "A request field to let through, at your own risk.", "FIELD")
    watch: Sequence[Path | str] = _flag((), "A file or folder that must not change during the run.", "PATH")
    watch_pid: Sequence[int | str] = _flag((), "A pid or pid file whose process must not restart.", "PID")
    ledger: Path | str | None = _flag(
        None, "The database of past runs. Default: QUALIFY_LEDGER, else in your state folder.", "FILE", Path
    )
    include_content: bool = _flag(False, "Put prompts, replies and the token in the output. Keep it private.")


@dataclass(frozen=True, kw_only=True)
class TapeOptions:
    """For the runs of a user's own command."""

    record: Path | str | None = _flag(None, "Write the calls to a tape. It holds content.", "TAPE", Path)
    replay: Path | str | None = _flag(
        None, "Answer from a tape or a run's directory: no key, no cost.", "TAPE|DIR", Path
    )
    live_after_drift: bool = _flag(False, "Send what is not on the tape upstream, and don't fail for it.")
    ignore: Sequence[str] = _flag((), "Text that may differ from the tape's, beside the time and new ids.", "REGEX")


@dataclass(frozen=True, kw_only=True)
class FaultOptions:
    inject: Sequence[str] = _flag((), "A fault for call N to meet, such as outage@2.", "KIND@N")


FLAGS: dict[str, Flag] = {
    each.name: each.metadata["flag"] for each in (*fields(Options), *fields(TapeOptions), *fields(FaultOptions))
}
DEFAULTS: dict[str, Any] = vars(Options()) | vars(TapeOptions()) | vars(FaultOptions())


def gathered(kind: type[T], given: dict[str, Any]) -> T:
    """Takes a dataclass's own fields out of what was given."""
    return kind(**{name: given.pop(name) for name in vars(kind()) if name in given})


def only(kind: type[T], given: T) -> T:
    """Without what a subclass has added."""
    return gathered(kind, dict(vars(given)))


def repeated(used: Iterable[str]) -> list[str]:
    """A warning for each one-value flag that was used more than once. Values may be private, so none is shown."""
    return [f"{flag} was given {n} times; the last one counts" for flag, n in Counter(used).items() if n > 1]
