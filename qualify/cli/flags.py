"""The flags that several commands share, declared once so that they are the same everywhere."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from qualify.run.control import Control

T = TypeVar("T")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else on stdout.")]
ContentFlag = Annotated[
    bool, typer.Option("--include-content", help="Put prompts, replies and the token in the output. Keep it private.")
]
CommandArgument = Annotated[list[str], typer.Argument(metavar="-- CMD", help="The command to run.")]
LedgerFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The ledger. Default: QUALIFY_LEDGER, else in your state folder.")
]
ConcurrencyFlag = Annotated[int, typer.Option(metavar="N", min=1, help="How many trials or items run at a time.")]
WorldFlag = Annotated[str | None, typer.Option(metavar="NAME|FILE", help="A built-in world or a world file.")]
AgentFlag = Annotated[
    list[str] | None, typer.Option(metavar="NAME[=MODEL]", help="Add an agent, or give one its own model. Repeatable.")
]


def _flag(kind: Any, help_: str, metavar: str | None = None, *names: str) -> Any:
    return Annotated[kind, typer.Option(*names, help=help_, metavar=metavar)]


_RUN_FLAGS: dict[str, tuple[Any, Any]] = {
    "directory": (_flag(Path | None, "A new or empty directory for the run. Default: one in reports/.", "DIR"), None),
    "rehearse": (_flag(bool, "Use the scripted model: no key, no network, no cost.", None, "--rehearse"), False),
    "script": (_flag(Path | None, "Replies for the scripted model, under --rehearse.", "FILE"), None),
    "model": (
        _flag(
            str | None, "The one model that may be called. Default: QUALIFY_MODEL, else gpt-6-luna.", "NAME", "--model"
        ),
        None,
    ),
    "base_url": (_flag(str | None, "The upstream. Default: OPENAI_BASE_URL, else OpenAI.", "URL"), None),
    "api": (_flag(str | None, "The API that built-in residents use. Default: chat.", "chat|responses"), None),
    "api_key_env": (_flag(str | None, "The variable that holds the key. Default: OPENAI_API_KEY.", "NAME"), None),
    "budget_usd": (_flag(float, "The most that may be committed.", "USD"), 0.30),
    "max_attempts": (_flag(int | None, "The most requests that may be sent, retries included.", "N"), 24),
    "deadline": (_flag(float | None, "Seconds until the run is ended.", "SECONDS"), 180),
    "max_output_tokens": (_flag(int | None, "The output cap of each call. Default: 2000.", "N"), None),
    "price": (_flag(str | None, "Dollars per million tokens. Default: the highest listed rates.", "IN,OUT"), None),
    "cap_field": (_flag(str | None, "The cap's field: max_completion_tokens (default) or max_tokens.", "FIELD"), None),
    "extra_body": (_flag(str | None, "Fields to set in every request; null removes one.", "JSON"), None),
    "model_alias": (_flag(list[str], "Another name that the upstream may give the model. Repeatable.", "NAME"), []),
    "allow_field": (_flag(list[str], "A request field to let through, at your own risk. Repeatable.", "FIELD"), []),
    "watch": (_flag(list[str], "A file or folder that must not change during the run. Repeatable.", "PATH"), []),
    "watch_pid": (_flag(list[str], "A pid or pid file whose process must not restart. Repeatable.", "PID"), []),
    "ledger": (LedgerFlag, None),
    "include_content": (ContentFlag, False),
}


def run_flags(*without: str, **defaults: Any) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Give a command the route, limit and directory flags, gathered in its `options` argument."""
    flags = {name: flag for name, flag in _RUN_FLAGS.items() if name not in without}

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> int:
            from qualify.run.options import Options

            return command(options=Options(**{name: arguments.pop(name) for name in flags}), **arguments)

        own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"]
        shared = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=defaults.get(name, default), annotation=kind
            )
            for name, (kind, default) in flags.items()
        ]
        wrapper.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *shared]}
        return wrapper

    return decorate


def interruptible(context: typer.Context) -> Control:
    """For a command that has no run to shut down: a signal simply ends it."""

    def stop() -> None:
        raise KeyboardInterrupt

    control: Control = context.obj
    control.on_signal.append(stop)
    if control.signal:
        stop()
    return control


def drive(context: typer.Context, job: Callable[[Control], Coroutine[Any, Any, T]], *, live: bool = True) -> T:
    """Run a job with its progress on stderr. `live` is off where a child shares the terminal."""
    import asyncio

    import uvloop

    from qualify.cli.progress import showing

    control: Control = context.obj
    control.stdout_fd = 2 if context.params.get("as_json") else 1
    with showing(control, live=live):
        # Never closed: that would wait for any DNS lookup that hangs.
        return asyncio.Runner(loop_factory=uvloop.new_event_loop).run(job(control))
