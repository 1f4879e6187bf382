"""Results in the terminal. Text is printed as it is, never read as markup."""

import json
import os
import re
import shlex
import shutil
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
    from qualify.report.parts import Coloured, TerminalBlock
    from qualify.report.timeline import RunStory

_COLOURS = {"ok": "32", "fail": "31", "unknown": "33"}
_COMMAND = re.compile(r"(?:(?<=: )|(?<=\n  ))qualify(?= [a-z]+ )")
MOST_LISTED = 10
_PARTS_PER_WRITE = 1000


def paint(text: str, verdict: str) -> str:
    """Return text in a verdict's colour, or as it is if that is no verdict or stdout shows no colours."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and verdict in _COLOURS
    return f"\x1b[1;{_COLOURS[verdict]}m{text}\x1b[0m" if coloured else text


def say(line: str = "", end: str = "\n") -> None:
    """Print a line on stdout.

    A reader that has gone, or a terminal that can't show a character, never changes the exit code.
    """
    encoding = sys.stdout.encoding
    try:
        print(line.encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _say_all(parts: Iterator[str]) -> None:
    """Print a long text that comes in many parts, without holding all of it."""
    while some := list(islice(parts, _PARTS_PER_WRITE)):
        say("".join(some), end="")


def say_json(value: Any) -> None:
    say(json.dumps(value, indent=2))


def show_table(rows: Iterable[Sequence[object]], *, indent: str = "") -> None:
    """Print rows in aligned columns. A cell that is a verdict gets its colour."""
    cells = [[one_line(str(cell), 400) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (paint(cell, cell) + " " * (width - len(cell)) for cell, width in zip(row, widths, strict=True))
        say(indent + "  ".join(padded).rstrip())


def show_report(report: "Report", as_json: bool) -> int:
    """Print a run's report, as text or as JSON, and return the run's exit code."""
    if as_json:
        _show_report_json(report)
    else:
        _show_report_text(report)
    return report.exit_code


def _private_lines(report: "Report") -> list["Coloured"]:
    """Return the lines that only the terminal shows, and no report file holds."""
    return [line for part in report.parts for line in part.private_lines(report)]


def _show_report_json(report: "Report") -> None:
    echo.echo(2, "".join(f"{line.start}\n" for line in _private_lines(report)).encode(errors="replace"))
    echo.flush(1)
    parts = report.json_parts()
    _say_all(parts if sys.stdout.encoding.lower() == "utf-8" else map(_ascii_json, parts))


def _show_report_text(report: "Report") -> None:
    from qualify.report.wording import score_line, spending_tables

    echo.flush(5)  # What a command printed comes first.
    provoked = any(check.seen is not None for check in report.checks)
    _show_checks(report, provoked=provoked)
    if line := score_line(report):
        _show_block(line)
    for part in report.parts:
        for block in part.terminal(report):
            _show_block(block)
    for spending in spending_tables(report, MOST_LISTED):
        _show_block(spending)
    _show_unfinished_calls(report)
    say()
    if report.calls or not (provoked or any(part.hides_idle_budget for part in report.parts)):
        _show_ladder_and_budget(report)
    _show_conclusion(report)


def _show_checks(report: "Report", *, provoked: bool) -> None:
    """Print the user's rules and then the other checks. The routine ones that passed share a row.

    After provocations, each has a row with the verdicts that it was seen to give.
    """
    rows: list[tuple[str, ...]]
    if provoked:
        rows = [(c.verdict, c.id, f"seen: {', '.join(c.seen or [])}", c.reason) for c in report.checks]
    else:
        routine = [check for check in report.checks if check.is_routine and check.verdict == "ok"]
        listed = [check for check in report.checks if not (check.is_routine and check.verdict == "ok")]
        listed.sort(key=lambda check: check.title is None)
        rows = [(c.verdict, c.id, _without_cause(c.reason, report.cause)) for c in listed]
        if routine:
            rows.append(("ok", "built-in", f"{count(len(routine), 'more check')} passed"))
    rows += [("not run", each.id, each.reason) for each in report.not_run]
    show_table(rows, indent="  ")


def _show_unfinished_calls(report: "Report") -> None:
    unfinished = [call for call in report.calls if call.outcome != "completed"]
    if unfinished:
        say(f"\n{count(len(unfinished), 'call')} did not complete:")
        rows = [(f"#{c.call}", c.agent or c.resident, c.outcome, c.error) for c in unfinished[:MOST_LISTED]]
        show_table(rows, indent="  ")


def _show_ladder_and_budget(report: "Report") -> None:
    """Print how far the run got, unless that is all the way, and what it committed."""
    from qualify.report.wording import yes_no

    if any(value is False for _, value in report.ladder):
        say(", ".join(f"{name}: {yes_no(value)}" for name, value in report.ladder if value is not None))
    budget = report.budget
    spent = f"{dollars(budget.committed_usd)} of {dollars(budget.limit_usd)}"
    say(f"{spent} committed, {count(budget.attempts, 'attempt')}")


def _show_conclusion(report: "Report") -> None:
    """Print the notes, the verdict with its cause, what to try next, and where the report's page is."""
    for line in _private_lines(report):
        say(paint(line.start, line.verdict))
    for text in report.notes:
        say(f"Note: {text}")
    for text in report.stale_builds:
        say(f"{paint('Stale build', 'unknown')}: {text}")
    say(f"{paint(report.headline, report.verdict)}: {report.cause.removeprefix('CONTAMINATED: ')}")
    if report.next_step:
        directory = one_line(shlex.quote(report.directory), 1000)
        say(_pasteable(f"Try next: {report.next_step.replace(' DIR', f' {directory}')}"))
    if report.directory and (page := Path(report.directory, "report.html")).exists():
        say(f"Report: {one_line(str(page), 1000)}")
    folder = None if report.ok else next(filter(None, (part.run_to_read(report) for part in report.parts)), None)
    if folder and (page := Path(report.directory, folder, "private/conversation.html")).exists():
        say(f"Conversation: {one_line(str(page), 1000)}")


def _pasteable(text: str) -> str:
    """Return text in which each command starts qualify as the user did, if it is not on their PATH."""
    if shutil.which("qualify"):
        return text
    is_a_script = Path(sys.argv[0]).name == "qualify"
    program = shlex.join(sys.argv[:1] if is_a_script else [sys.executable, "-m", "qualify"])
    return _COMMAND.sub(lambda _: program, text)


def _show_block(block: "TerminalBlock") -> None:
    """Print one piece of what a report's part shows."""
    from qualify.report.parts import Coloured, Rows, TextTable
    from qualify.report.wording import aligned

    if isinstance(block, Rows):
        show_table(block.cells, indent="  ")
    elif isinstance(block, TextTable):
        say("".join(f"\n  {line}" for line in aligned(block)))
    elif isinstance(block, Coloured):
        say(f"\n{paint(block.start, block.verdict)}{_pasteable(block.rest)}")
    else:
        say(f"\n{block}")


def _ascii_json(json_text: str) -> str:
    """Return JSON text with each character beyond ASCII as an escape."""
    return re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], json_text)


def _without_cause(reason: str, cause: str) -> str:
    """Return a check's reason without the run's cause, which is printed once, further down."""
    return reason.removesuffix(f": {cause}")


def show_verdict(result: dict[str, Any], as_json: bool) -> int:
    """Print the verdict of a command whose result is not a run's report, and return its exit code."""
    if as_json:
        say_json(result)
    else:
        say(f"{paint(result['verdict'].upper(), result['verdict'])}: {one_line(result['cause'], 1000)}")
    return EXIT_CODES[result["verdict"]]


def show_timeline(story: "RunStory") -> None:
    """Print a run step by step, and mark the first step that went wrong."""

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
