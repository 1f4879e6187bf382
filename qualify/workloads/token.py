"""The token that a handoff passes, in a world or in a user's own crew, and where it turned up."""

import re

from qualify.checks import Record, Rubric
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.transcript.calls import ModelCall


def token_of(run: Evidence) -> str:
    source = run.first(ev.WorldCreated) or run.first(ev.CrewPlanned)
    return source.token if source else ""


def shows(text: str, token: str) -> bool:
    return bool(token) and token in text.lower()


def producing(run: Record, caller: str) -> list[ModelCall]:
    """The caller's completed calls in which its model said the token."""
    return [call for call in run.transcript.completed(caller) if shows(call.reply.spoken, token_of(run))]


def receiving(run: Record, caller: str) -> list[ModelCall]:
    return [call for call in run.transcript.of(caller) if shows(call.shown, token_of(run))]


class TokenRubric(Rubric):
    def hide(self, run: Record, text: str) -> str:
        """Every stretch of the token counts, because a quote may have been cut in the middle of it."""
        token = token_of(run)

        def hide(found: re.Match[str]) -> str:
            word = found[0].lower()
            return "[token]" if any(token[n : n + 8] in word for n in range(len(token) - 7)) else found[0]

        return re.sub("[0-9a-fA-F]{8,}", hide, text)
