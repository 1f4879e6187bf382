"""The `Provocation`, which breaks a rehearsal on purpose, and the parts that workloads build theirs from.

A provocation only swaps a part that every run is put together from, such as the scripted model or the journal.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from qualify.base.errors import HttpError
from qualify.checks import Check
from qualify.evidence import Journal
from qualify.evidence import events as ev
from qualify.evidence.events.core import E, Verdict
from qualify.run.job import Job
from qualify.run.machine import Machine
from qualify.run.options import Options
from qualify.run.setup import Setup, resolve
from qualify.upstreams.scripted.player import Player, Prompt, play
from qualify.wire import Reply


@dataclass(frozen=True)
class Provocation:
    """A rehearsal that is broken on purpose, and the verdicts that its checks must then give."""

    name: str  # Of its run's folder.
    condition: str  # What is broken, such as "the upstream is down".
    expected: Mapping[Check, Verdict]
    job: Job
    player: Player = play
    machine: Machine = field(default_factory=Machine)
    max_attempts: int = 24
    deadline_s: float = 60


def rehearsal(player: Player = play, machine: Machine | None = None, **options: Any) -> Setup:
    """Return the setup of a run on a scripted model. The keywords are fields of `Options`."""
    return replace(resolve(Options(rehearse=True, price="1,1", **options), player=player), machine=machine or Machine())


def outage(prompt: Prompt) -> Reply:
    """Play a model whose every call ends in HTTP 500."""
    raise HttpError(500, "provoked", "the upstream is down")


class _ForgetfulJournal(Journal):
    """A journal that loses the event which ends the first call."""

    def append(self, event: E, *, or_raise: bool = False) -> E:
        if isinstance(event, ev.CallEnded) and event.call == 1:
            return event
        return super().append(event, or_raise=or_raise)


FORGETFUL = Machine(journal=_ForgetfulJournal)

_ASK = """
import json, os, sys, urllib.request
def chat(messages, key="OPENAI_API_KEY", **fields):
    body = {"model": os.environ["QUALIFY_MODEL"], "messages": messages, **fields}
    url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"authorization": "Bearer " + os.environ[key]}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)["choices"][0]["message"]
def ask(text, key="OPENAI_API_KEY"):
    return chat([{"role": "system", "content": text}], key)["content"]
"""


def asking_program(source: str) -> list[str]:
    """Return a command that runs Python source, in which `ask(text, key)` and `chat(messages)` call the gateway."""
    return [sys.executable, "-S", "-c", _ASK + source]
