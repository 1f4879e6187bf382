"""The token that a handoff passes, in a world or in a user's own crew, and where it turned up."""

import re

from qualify.checks import Finding, Record, Rubric, check, unknown
from qualify.checks.finding import finding
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import ModelCall

NEGATIVE_CONTROL = "negative-control"  # The name of the run that repeats a handoff with its holder cut off.
_SHORTEST_STRETCH = 8  # So many of the token's characters in a row are hidden.
_HEX_WORD = re.compile(f"[0-9a-fA-F]{{{_SHORTEST_STRETCH},}}")


def token_of(record: Evidence) -> str:
    """Return the run's token, or nothing if the run ended before it had one."""
    source = record.first(ev.WorldCreated) or record.first(ev.CrewPlanned)
    return source.token if source else ""


def shows(text: str, token: str) -> bool:
    """Return whether the text holds the token, in any case."""
    return bool(token) and token in text.lower()


def producing(record: Record, caller: str) -> list[ModelCall]:
    """Return the caller's completed calls in which its model said the token."""
    return [call for call in record.transcript.completed(caller) if shows(call.reply.spoken, token_of(record))]


def receiving(record: Record, caller: str) -> list[ModelCall]:
    """Return the caller's calls in which its model was shown the token."""
    return [call for call in record.transcript.of(caller) if shows(call.shown, token_of(record))]


@check("control.negative")
def negative_run_passed(record: Record) -> Finding:
    """Take over the verdict of the negative control, which is a run of its own."""
    nested = record.first(ev.NestedRunEnded, name=NEGATIVE_CONTROL)
    if nested is None:
        return unknown("the negative control was not run, since the handoff itself did not get the token")
    return finding(nested.verdict, f"negative control: {nested.cause}", nested)


class TokenRubric(Rubric):
    """The base of the rubrics whose runs pass a token. It keeps the token out of reports."""

    shows_exchange = True
    scope_of_trials = (
        "This covers one kind of handoff on one route, at one time. It does not show that collaboration helps, "
        "nor that a deployed world is alive."
    )

    def hide(self, record: Record, text: str) -> str:
        """Replace the token in the text. Any stretch of it counts, because a quote may have been cut in its middle."""
        token = token_of(record)
        starts = range(len(token) - _SHORTEST_STRETCH + 1)

        def hidden(found: re.Match[str]) -> str:
            word = found[0].lower()
            return "[token]" if any(token[n : n + _SHORTEST_STRETCH] in word for n in starts) else found[0]

        return _HEX_WORD.sub(hidden, text)
