"""The scorecard as a GitHub step summary."""

from qualify.report.model import Report
from qualify.report.render import to_markdown

LIMIT_BYTES = 2**20  # GitHub drops the whole of a step's summary if it is any longer.
_CUT = b"\n\nCut to fit GitHub's limit. The rest is in report.md.\n"
_WORST_FIRST = ("fail", "unknown", "ok")


def append_summary(path: str, report: Report) -> str:
    """Append the scorecard to the summary file. Return why that could not be done, or nothing."""
    try:
        with open(path, "ab") as file:
            used = file.tell() if file.seekable() else 0
            gap = b"\n" if used else b""
            text = _scorecard(report, LIMIT_BYTES - used - len(gap))
            if text:
                file.write(gap + text)
    except OSError as error:
        return str(error.strerror)
    return "" if text else "it is already at GitHub's limit of 1 MiB"


def _scorecard(report: Report, room: int) -> bytes:
    """Return the report as Markdown in at most `room` bytes. If it must be cut, the worst checks come first."""
    report = report.model_copy(update={"content": None})
    if len(whole := to_markdown(report).encode()) <= room:
        return whole
    ran = {f"step.{step.name}" for step in report.steps or [] if step.ran}
    checks = sorted(report.checks, key=lambda check: (_WORST_FIRST.index(check.verdict), check.id not in ran))
    text = to_markdown(report.model_copy(update={"checks": checks})).encode()
    if lines := text[: max(0, room - len(_CUT))].rpartition(b"\n")[0]:
        return lines + _CUT
    headline = text[: text.index(b"\n") + 1]
    return headline if len(headline) <= room else b""
