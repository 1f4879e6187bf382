"""The token that a handoff passes, in a world or in a user's own crew, and where it turned up."""

import re

from qualify.checks import Finding, Record, Rubric, check, unknown
from qualify.checks.finding import finding
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import ModelCall

NEGATIVE_CONTROL = "negative-control"  # The name of the run that repeats a handoff with its holder cut off.


def token_of(record: Evidence) -> str:
    source = record.first(ev.WorldCreated) or record.first(ev.CrewPlanned)
    return source.token if source else ""


def shows(text: str, token: str) -> bool:
    return bool(token) and token in text.lower()


def producing(record: Record, caller: str) -> list[ModelCall]:
    """The caller's completed calls in which its model said the token."""
    return [call for call in record.transcript.completed(caller) if shows(call.reply.spoken, token_of(record))]


def receiving(record: Record, caller: str) -> list[ModelCall]:
    return [call for call in record.transcript.of(caller) if shows(call.shown, token_of(record))]


@check("control.negative")
def negative_run_passed(record: Record) -> Finding:
    nested = record.first(ev.NestedRunEnded, name=NEGATIVE_CONTROL)
    if nested is None:
        return unknown("the negative control was not run, since the handoff itself did not get the token")
    return finding(nested.verdict, f"negative control: {nested.cause}", nested)


class TokenRubric(Rubric):
    """What the rubrics of all handoffs share."""

    shows_exchange = True
    scope_of_trials = (
        "This covers one kind of handoff on one route, at one time. It does not show that collaboration helps, "
        "nor that a deployed world is alive."
    )

    def hide(self, record: Record, text: str) -> str:
        """Every stretch of the token counts, because a quote may have been cut in the middle of it."""
        token = token_of(record)

        def hide(found: re.Match[str]) -> str:
            word = found[0].lower()
            return "[token]" if any(token[n : n + 8] in word for n in range(len(token) - 7)) else found[0]

        return re.sub("[0-9a-fA-F]{8,}", hide, text)
