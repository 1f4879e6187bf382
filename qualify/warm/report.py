"""What a report says of warm starts."""

import re
from collections.abc import Iterator

from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.checks import GradedCheck, Record
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.report.parts import ReportPart, TerminalBlock
from qualify.warm.events import CrewStarted

_STARTS_PYTHON = re.compile(r"python|\.py\b|\b(?:uv|poetry) run\b")
_FEWEST_RUNS = 5
_SLOW_S = 10


class WarmPart(ReportPart):
    """Says how many runs were warm."""

    def fields(self, record: Record, graded: list[GradedCheck]) -> Json:
        return {"warm_runs": len(record.all(CrewStarted, is_warm=True)) + len(record.all(ev.TrialEnded, is_warm=True))}

    def terminal(self, report: Report) -> Iterator[TerminalBlock]:
        if report.warm_runs:
            yield f"{count(report.warm_runs, 'run')} started warm"


def advice_to_warm(campaign: Record) -> list[str]:
    """Return a note if most of a slow campaign's time went into starting Python."""
    trials = campaign.all(ev.TrialEnded)
    share = sum(trial.cold_start_s for trial in trials) / (sum(trial.duration_s for trial in trials) or 1)
    if len(trials) < _FEWEST_RUNS or campaign.events[-1].t < _SLOW_S or share < 0.5:
        return []
    return ["most of each run's time went into starting the crew; --warm imports its libraries only once"]


def warm_notes(record: Record) -> list[str]:
    return [f"--warm: {record.scrub(each.remark)}" for each in record.all(CrewStarted) if each.remark]


def cold_start_s(record: Record) -> float:
    """Return how long a Python crew took to make its first call, if --warm was not tried on it."""
    started = record.first(ev.ChildStarted, name=ev.TARGET) or record.first(ev.ChildStarted, name=ev.CREW)
    first_call = record.first(ev.CallAdmitted, caller=ev.TARGET)
    if not (started and first_call) or record.first(CrewStarted) or not _STARTS_PYTHON.search(" ".join(started.argv)):
        return 0
    return round(first_call.t - started.t, 3)
