"""What an observer may ask a world. No answer holds an instruction or the text of a message."""

from collections.abc import Callable
from itertools import combinations

from qualify.base.jsonio import Json
from qualify.world.spec import World
from qualify.world.state import State


def status(spec: World, state: State) -> Json:
    """Count the world's requests, turns and messages."""
    return {
        "world": spec.name,
        "open_requests": len(state.open_requests),
        "open_turns": len(state.turns),
        "undelivered": len(state.inbox),
        "requests": state.request_count,
        "messages": state.message_count,
    }


def who(spec: World, state: State) -> Json:
    """List the residents, with the state of each and whom it may message."""
    return {
        "residents": [
            {
                "name": name,
                "joined": name in state.joined,
                "exited": name in state.exited,
                "turns": state.turns_taken.get(name, 0),
                "may_message": spec.peers(name),
            }
            for name in spec.residents
        ]
    }


def novelty(spec: World, state: State) -> Json:
    """List what the world has not yet exercised."""
    pairs = (pair for pair in combinations(sorted(spec.residents), 2) if pair not in state.spoke)
    return {
        "residents_without_a_turn": sorted(name for name in spec.residents if name not in state.turns_taken),
        "pairs_that_never_spoke": [[a, b] for a, b in pairs if b in spec.peers(a) or a in spec.peers(b)],
    }


def help_(spec: World, state: State) -> Json:
    return {"commands": list(COMMANDS)}


COMMANDS: dict[str, Callable[[World, State], Json]] = {"help": help_, "status": status, "who": who, "novelty": novelty}
