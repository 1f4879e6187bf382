"""The hashes by which the ledger knows an item and an answer without holding either. They must never change."""

import re

from qualify.base import jsonio
from qualify.workloads.benchmark.first_grader import first_grader_spelling
from qualify.workloads.benchmark.spelling import unified

# As in 10² or 1½, which the first grader's spelling alone would turn into 102 and 11/2.
_SMALL_DIGIT_AFTER_A_NUMBER = re.compile(r"\d[^\w\s]?[²³¹⁰-₉¼-¾]")


def content_hash(question: str, expected: str, *also: str) -> str:
    """Hash an item's question and its accepted answers, whatever their order."""
    return jsonio.digest([" ".join(question.split()), *sorted(map(_hashed_form, (expected, *also)))])[:32]


def answer_hash(answer: str) -> str:
    return jsonio.digest(_hashed_form(answer))[:32]


def _hashed_form(answer: str) -> str:
    if _SMALL_DIGIT_AFTER_A_NUMBER.search(answer):
        answer = unified(answer)
    return first_grader_spelling(answer)
