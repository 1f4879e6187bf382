"""Results in the terminal. Text is printed as it is, never read as markup."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qualify.base import echo
from qualify.base.errors import EXIT_CODES
from qualify.base.text import count, dollars, one_line

if TYPE_CHECKING:
    from qualify.report.model import Report
    from qualify.report.parts import TerminalBlock
    from qualify.report.timeline import RunStory

_COLOURS = {"ok": "32", "fail": "31", "unknown": "33"}
MOST_LISTED = 10


def paint(text: str, verdict: str) -> str:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and verdict in _COLOURS
    return f"\x1b[1;{_COLOURS[verdict]}m{text}\x1b[0m" if coloured else text


def say(line: str = "", end: str = "\n") -> None:
    """A reader that has gone, or a terminal that can't show a character, never changes the exit code."""
    encoding = sys.stdout.encoding
    try:
        print(line.encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _say_all(parts: Iterator[str]) -> None:
    while some := list(islice(parts, 1000)):
        say("".join(some), end="")


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2))


def table(rows: Iterable[Sequence[object]], *, indent: str = "") -> None:
    cells = [[one_line(str(cell), 400) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (paint(cell, cell) + " " * (width - len(cell)) for cell, width in zip(row, widths, strict=True))
        say(indent + "  ".join(padded).rstrip())


def show_report(report: "Report", as_json: bool) -> int:
    from qualify.report.wording import score_line, spending_tables, yes_no

    private = [line for part in report.parts for line in part.private_lines(report)]
    if not as_json:
        echo.flush(5)  # What a command printed comes first.
    else:
        echo.echo(2, "".join(f"{line.start}\n" for line in private).encode(errors="replace"))
        echo.flush(1)
        parts = report.json_parts()
        _say_all(parts if sys.stdout.encoding.lower() == "utf-8" else map(_escaped, parts))
        return report.exit_code
    rows: list[tuple[str, ...]] = [(c.verdict, c.id, _short(c.reason, report.cause)) for c in report.checks]
    if provoked := any(check.seen is not None for check in report.checks):
        rows = [(c.verdict, c.id, f"seen: {', '.join(c.seen or [])}", c.reason) for c in report.checks]
    table([*rows, *(("not run", each.id, each.reason) for each in report.not_run)], indent="  ")
    if line := score_line(report):
        _show_block(line)
    for part in report.parts:
        for block in part.terminal(report):
            _show_block(block)
    for spending in spending_tables(report, MOST_LISTED):
        _show_block(spending)

    unfinished = [call for call in report.calls if call.outcome != "completed"]
    if unfinished:
        say(f"\n{count(len(unfinished), 'call')} did not complete:")
        table(
            ((f"#{c.call}", c.agent or c.resident, c.outcome, c.error) for c in unfinished[:MOST_LISTED]), indent="  "
        )
    budget = report.budget
    say()
    if report.calls or not (provoked or any(part.hides_idle_budget for part in report.parts)):
        say(", ".join(f"{name}: {yes_no(value)}" for name, value in report.ladder if value is not None))
        spent = f"{dollars(budget.committed_usd)} of {dollars(budget.limit_usd)}"
        say(f"{spent} committed, {count(budget.attempts, 'attempt')}")
    say(f"{report.scope}\n")
    for coloured in private:
        say(paint(coloured.start, coloured.verdict))
    for text in report.notes:
        say(f"Note: {text}")
    for text in report.stale_builds:
        say(f"{paint('Stale build', 'unknown')}: {text}")
    say(f"{paint(report.headline, report.verdict)}: {report.cause.removeprefix('CONTAMINATED: ')}")
    if report.next_step:
        say(f"Try next: {report.next_step.replace(' DIR', f' {one_line(report.directory)}')}")
    if report.directory and (page := Path(report.directory, "report.html")).exists():
        say(f"Report: {one_line(str(page), 1000)}")
    return report.exit_code


def _show_block(block: "TerminalBlock") -> None:
    """Print one piece of what a report's part shows."""
    from qualify.report.parts import Coloured, Rows, TextTable
    from qualify.report.wording import aligned

    if isinstance(block, Rows):
        table(block.cells, indent="  ")
    elif isinstance(block, TextTable):
        say("".join(f"\n  {line}" for line in aligned(block)))
    elif isinstance(block, Coloured):
        say(f"\n{paint(block.start, block.verdict)}{block.rest}")
    else:
        say(f"\n{block}")


def _escaped(json_text: str) -> str:
    return re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], json_text)


def _short(reason: str, cause: str) -> str:
    """The cause is printed once, below."""
    return reason.removesuffix(f": {cause}")


def show_verdict(result: dict[str, Any], as_json: bool) -> int:
    """For a command whose result is not a run's report."""
    if as_json:
        say_json(result)
    else:
        say(f"{paint(result['verdict'].upper(), result['verdict'])}: {one_line(result['cause'], 1000)}")
    return EXIT_CODES[result["verdict"]]


def show_timeline(story: "RunStory") -> None:
    def who(source: str, target: str) -> str:
        return source if source == target else f"{source} -> {target}"

    def lines() -> Iterator[str]:
        width = max((len(who(*pair)) for pair in story.parties()), default=0)
        for moment in story:
            label = paint(moment.label, "fail") if moment.tone == "bad" else moment.label
            flag = paint("  <== first step that went wrong", "fail") if moment.seq == story.first_wrong else ""
            parties = one_line(who(moment.source, moment.target))
            yield f"{moment.t:9.3f} s  {f'#{moment.seq}':>5}  {parties:{width}}  {label}{flag}\n"
            yield from (f"{'':20}| {line}\n" for line in moment.content.splitlines())

    _say_all(lines())
    say()
