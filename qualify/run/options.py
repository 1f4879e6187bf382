"""What a user may set for any run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of every command that starts a run.

    In the route's fields, None means: take the environment's value, then the world file's, then the default.
    """

    directory: Path | str | None = flag(
        None, "A new or empty directory for the run. Default: one in reports/.", "DIR", Path, affects_result=False
    )
    rehearse: bool = flag(False, "Use the scripted model: no key, no network, no cost.")
    script: Path | str | None = flag(None, "Replies for the scripted model, under --rehearse.", "FILE", Path)
    model: str | None = flag(None, "The model to call. Default: QUALIFY_MODEL, else gpt-6-luna.", "NAME")
    base_url: str | None = flag(
        None, "The provider's URL. Default: OPENAI_BASE_URL or the like, else the vendor's.", "URL"
    )
    api: str | None = flag(None, "The provider's API: chat (default), responses, anthropic or gemini.", "NAME")
    api_key_env: str | None = flag(
        None, "The variable that holds the key. Default: OPENAI_API_KEY or the like.", "NAME", affects_result=False
    )
    budget_usd: float = flag(0.30, "The most that the run may spend, in dollars.", "USD", float, affects_result=False)
    max_attempts: int | None = flag(24, "The most requests that may be sent, retries included.", "N", int)
    deadline: float | None = flag(180, "Seconds until the run is ended.", "SECONDS", float)
    max_output_tokens: int | None = flag(None, "The output cap of each call. Default: 2000.", "N", int)
    price: str | tuple[float, float] | None = flag(
        None, "Dollars per million tokens. Default: the highest listed rates.", "IN,OUT"
    )
    model_price: Sequence[str] = flag((), "The price of one model, in dollars per million tokens.", "NAME=IN,OUT")
    allow_model: Sequence[str] = flag((), "Other models that may be called, as a glob.", "PATTERN")
    cap_field: str | None = flag(None, "The cap's field: max_completion_tokens (default) or max_tokens.", "FIELD")
    extra_body: str | dict[str, Any] | None = flag(None, "Fields to set in every request; null removes one.", "JSON")
    model_alias: Sequence[str] = flag((), "Another name that the upstream may give a model.", "[MODEL=]NAME")
    allow_field: Sequence[str] = flag((), "A request field to let through, at your own risk.", "FIELD")
    watch: Sequence[Path | str] = flag(
        (), "A file or folder that must not change during the run.", "PATH", affects_result=False
    )
    watch_pid: Sequence[int | str] = flag(
        (), "A pid or pid file whose process must not restart.", "PID", affects_result=False
    )
    ledger: Path | str | None = flag(
        None,
        "The database of past runs. Default: QUALIFY_LEDGER, else in your state folder.",
        "FILE",
        Path,
        affects_result=False,
    )
    include_content: bool = flag(
        False, "Put prompts, replies and the token in the output. Keep it private.", affects_result=False
    )
