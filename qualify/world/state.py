"""A world's state, and the actions that ask to change it.

The state holds only what is open, so a world that serves for months stays small. What is finished lives in the
evidence, and leaves a trace in `history`.
"""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.world.spec import TOKEN, World


@dataclass(frozen=True)
class Episode:
    """All that is fixed for one episode. Every id derives from the seed."""

    spec: World
    episode_id: str
    seed: str
    token: str

    def trace_id(self, request: str) -> str:
        return hashlib.sha256(f"{self.seed}/{request}".encode()).hexdigest()[:32]

    def fill(self, text: str) -> str:
        """Put the token in place of each `{token}` in the text."""
        return text.replace(TOKEN, self.token)


class Action(NamedTuple):
    """What an actor asks the world to do, such as `join` or `tell`."""

    actor: str
    name: str
    input: Json


class Letter(NamedTuple):
    """A request or a message that waits for its recipient's next turn."""

    id: str
    sender: str
    to: str
    text: str
    requests: tuple[str, ...]  # Those that it serves.
    hops: int  # Its place in its chain of messages. A request has 0.


class Turn(NamedTuple):
    """An open turn: whose it is, which requests it serves, and how many messages led to it."""

    resident: str
    requests: tuple[str, ...]
    hops: int


class State(NamedTuple):
    """All that is open in a world. It is never changed in place."""

    turns: dict[str, Turn]
    turns_taken: dict[str, int]
    joined: tuple[str, ...] = ()
    exited: tuple[str, ...] = ()
    open_requests: tuple[str, ...] = ()
    inbox: tuple[Letter, ...] = ()
    spoke: tuple[tuple[str, str], ...] = ()  # The pairs of residents between whom a message has passed.
    request_count: int = 0
    message_count: int = 0
    history: str = ""  # A digest of every letter and answer so far.

    def digest(self) -> str:
        return jsonio.digest(self)[:32]

    def ready(self, resident: str) -> list[Letter]:
        """Return the letters that a resident's next turn could take.

        A resident has one turn at a time on each request, so that order is kept.
        """
        busy = {
            request for turn in self.turns.values() if turn.resident == resident for request in turn.requests or [""]
        }
        return [item for item in self.inbox if item.to == resident and busy.isdisjoint(item.requests or [""])]

    def stranded(self) -> list[str]:
        """Return the open requests that nothing can advance: no turn serves them, and no living resident will."""
        served = {request for turn in self.turns.values() for request in turn.requests}
        served |= {request for item in self.inbox if item.to not in self.exited for request in item.requests}
        return [request for request in self.open_requests if request not in served]


class Snapshot(NamedTuple):
    """A state, with its digest and its time."""

    state: State
    digest: str
    time: int  # Logical: the number of steps so far.


def initial() -> Snapshot:
    """Return the snapshot of a world in which nothing has happened."""
    state = State(turns={}, turns_taken={})
    return Snapshot(state, state.digest(), 0)
