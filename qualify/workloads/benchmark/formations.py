"""Formations: fixed ways to put one question to a model, such as three calls that vote."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.wire import Reply

Complete = Callable[[str, str], Awaitable[Reply]]  # Calls the model, given a step's name and a prompt.


class Formation(NamedTuple):
    """How a question is put to the model, and how many calls that takes."""

    ask: Callable[[Complete, str], Awaitable[list[Reply]]]  # Returns the replies that are graded.
    calls: int


def parse_formation(name: str | None) -> Formation:
    """Return the formation that `--formation` names. With no name, it is one call to the bare model."""
    if name is None:
        return Formation(_ask_once, 1)
    if name == "review":
        return Formation(_draft_and_review, 2)
    if found := re.fullmatch(r"vote:([1-9]\d?)", name):
        voters = int(found[1])
        return Formation(partial(_vote, voters), voters)
    raise UsageError(f"--formation must be vote:N (N up to 99) or review; got {name!r}")


async def _ask_once(complete: Complete, question: str) -> list[Reply]:
    return [await complete("answer", question)]


async def _draft_and_review(complete: Complete, question: str) -> list[Reply]:
    draft = await complete("draft", question)
    return [await complete("review", f"{question}\n\nA first answer, which may be wrong: {draft.final}")]


async def _vote(voters: int, complete: Complete, question: str) -> list[Reply]:
    return [await complete(f"voter-{n}", question) for n in range(1, voters + 1)]
