"""Turns evidence into verdicts that cite events. It has no I/O and no clock, so any run can be graded again."""

from qualify.checks.core import Check, GradedCheck, check, ids_of
from qualify.checks.finding import Finding, fail, ok, unknown, worst
from qualify.checks.grading import grade
from qualify.checks.rubric import Record, Rubric

__all__ = [
    "Check",
    "Finding",
    "GradedCheck",
    "Record",
    "Rubric",
    "check",
    "fail",
    "grade",
    "ids_of",
    "ok",
    "unknown",
    "worst",
]
