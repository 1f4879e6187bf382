"""Which of a sweep's runs stands for each case, over all of its sittings."""

from operator import attrgetter

from qualify.evidence import events as ev

# The ids of the two cases that have no fault. Every other is named for its fault, as in outage@2.
CLEAN = "clean"
CONTROL = "control"


def clean_run(trials: list[ev.TrialEnded]) -> ev.TrialEnded | None:
    """Return the first clean run that has a verdict, or else the latest. A resume makes an unknown one again."""
    clean = [trial for trial in _in_order(trials) if "@" not in trial.case_id and trial.case_id != CONTROL]
    if not clean:
        return None
    return next((trial for trial in clean if trial.verdict != "unknown"), clean[-1])


def latest_by_case(trials: list[ev.TrialEnded]) -> dict[str, ev.TrialEnded]:
    """Return each case's latest run. Only a case that is not settled is ever run again, so no failure is lost."""
    return {trial.case_id: trial for trial in _in_order(trials)}


def is_settled(trial: ev.TrialEnded) -> bool:
    """Whether a resume leaves a case as it is. If the crew failed, a luckier run would not take back what it did."""
    return trial.verdict == "fail" or trial.outcome not in (None, "unknown")


def spoilt_control(trials: list[ev.TrialEnded]) -> ev.TrialEnded | None:
    """Return a control that played out and did not pass. It stands for good: a later one that passes shows nothing."""
    failed = [trial for trial in trials if trial.case_id == CONTROL and trial.verdict == "fail"]
    return min(failed, key=lambda trial: trial.outcome != "harmful", default=None)


def _in_order(trials: list[ev.TrialEnded]) -> list[ev.TrialEnded]:
    return sorted(trials, key=attrgetter("number"))
