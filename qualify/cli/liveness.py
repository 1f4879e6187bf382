"""The `qualify liveness` command."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from qualify.base.errors import UsageError
from qualify.base.text import dollars, one_line
from qualify.cli.flags import JsonFlag
from qualify.cli.running import run_with_progress, stop_on_signal
from qualify.cli.show import say, show_table, show_verdict

FOLLOW_S = 2  # The wait between two tables of --follow.
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def liveness(
    context: typer.Context,
    directory: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A run's directory, finished or not.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="A served world or a receiver. Uses QUALIFY_OPERATOR_KEY."),
    ] = None,
    otlp: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="OTLP traces: a file, a folder or -. Repeatable.")
    ] = None,
    listen: Annotated[
        int | None, typer.Option(metavar="PORT", help="Take traces over OTLP/HTTP, and serve /metrics.")
    ] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Where to listen. Default: loopback.")] = None,
    window: Annotated[str, typer.Option(metavar="TIME", help="How far back a call counts.")] = "15m",
    stall_after: Annotated[str, typer.Option(metavar="TIME", help="How long work may stay open.")] = "2m",
    loop_after: Annotated[int, typer.Option(metavar="N", help="How many equal tool calls make a loop.")] = 10,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The moment to ask about. Default: now.")] = None,
    expect: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A resident that should be there.")] = None,
    ping: Annotated[bool, typer.Option("--ping", help="Send a challenge through --url. This spends.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Keep a live table, until interrupted.")] = False,
    as_json: JsonFlag = False,
) -> int:
    """Say whether each agent is alive, with the evidence."""
    from qualify.traces.liveness import Liveness

    if listen is not None:
        from qualify.traces.liveness.receiver import receive

        if directory or url or otlp or at or ping or follow:
            raise UsageError("--listen is a source of its own, and takes no other, nor --at, --ping or --follow")
        terms = host or "127.0.0.1", listen, window, stall_after, loop_after, expect or ()
        result = run_with_progress(context, lambda supervisor: receive(supervisor, *terms), live=False)
        if not as_json:
            _show_residents(result)
        return show_verdict(result, as_json)
    stop_on_signal(context)
    if host:
        raise UsageError("--host says where --listen listens, so it needs that")
    if follow and (ping or at):
        raise UsageError("--follow watches the present for free, so it takes neither --at nor --ping")
    if follow and Path("-") in (otlp or ()):
        raise UsageError("--follow reads its source again and again, so it can't take standard input")
    question = Liveness(
        directory=directory,
        url=url,
        otlp=otlp or None,
        at=at,
        window=window,
        stall_after=stall_after,
        loop_after=loop_after,
        expect=expect or (),
        ping=ping,
    )
    while True:
        result = question.ask()
        if not as_json:
            if follow:
                say((_CLEAR_SCREEN if sys.stdout.isatty() else "\n") + one_line(result["at"]))
            _show_residents(result)
        code = show_verdict(result, as_json)
        if not follow:
            return code
        time.sleep(FOLLOW_S)


def _work_cells(done: dict[str, Any]) -> tuple[object, ...]:
    """Return a resident's cells from "calls" on. A world served by an earlier version gives no failures or tokens."""
    rate = done.get("failure_rate")
    cost, each = ("-" if usd is None else dollars(usd) for usd in (done["cost_usd"], done["cost_per_request_usd"]))
    return (
        done["calls_completed"] + done.get("calls_failed", 0),
        "-" if rate is None else f"{rate:.0%}",
        _failed_share(done.get("turns_failed", 0), done.get("turns_finished", 0)),
        _failed_share(done.get("tool_runs_failed", 0), done.get("tool_runs_succeeded", 0)),
        f"{done.get('input_tokens', 0) + done.get('output_tokens', 0):,}",
        cost,
        done["requests_served"],
        each,
    )


def _failed_share(failed: int, good: int) -> str:
    """Return "failed/all", or a dash if there were none of either."""
    return f"{failed}/{failed + good}" if failed or good else "-"


def _show_residents(result: dict[str, Any]) -> None:
    """Print a row for each resident, then what is wrong with any, then the notes."""
    from qualify.traces.liveness.model import duration_text

    def age(moment: dict[str, float] | None) -> str:
        return duration_text(moment["age_s"]) if moment else "-"

    head = (
        "resident",
        "state",
        "last call",
        "last turn",
        "oldest message",
        "turns request/peer/self",
        "calls",
        "failed",
        "failed turns",
        "failed tools",
        "tokens",
        "cost",
        "served",
        "each",
    )
    rows = [
        (
            each["name"],
            each["state"],
            *(age(each[name]) for name in ("last_completed_call", "last_finished_turn", "oldest_unanswered_message")),
            "/".join(map(str, each["autonomy"].values())),
            *_work_cells(each["productivity"]),
        )
        for each in result["residents"]
    ]
    if rows:
        show_table([head, *rows])
    say()
    for each in result["residents"]:
        if each["verdict"] != "ok":
            say(one_line(f"{each['name']}: {each['reason']}", 400))
        for failure in each["recent_failures"]:
            say(one_line(f"{each['name']}: a {failure['what']} failed {age(failure)} ago: {failure['error']}", 400))
    notes = list(result["notes"])
    if result["mode"] == "rehearsal":
        notes.append("This is a rehearsal with a scripted model.")
    if "ping" in result:
        notes.append(result["ping"]["cause"])
    for note in notes:
        say(one_line(f"Note: {note}", 600))
