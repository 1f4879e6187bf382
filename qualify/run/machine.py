"""All that a run takes from the machine that it is on, so that a test or a simulation can give it another."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from random import Random, SystemRandom

from qualify.base.clock import Clock, random_hex
from qualify.base.process import Child
from qualify.evidence import Journal
from qualify.run.fingerprint import SystemWatcher
from qualify.run.network import Listening, Network, listen_on_socket


@dataclass(frozen=True)
class Machine:
    """A run's clock and chance, and the makers of its journal, network, servers, children and watcher."""

    clock: Clock = field(default_factory=Clock)
    chance: Random = field(default_factory=SystemRandom)  # Tokens and keys come from here.
    journal: Callable[..., Journal] = Journal
    network: Callable[[], Network] = Network
    listen: Callable[..., Awaitable[Listening]] = listen_on_socket  # For an app that children must reach.
    child: Callable[..., Child] = Child
    watcher: Callable[..., SystemWatcher] = SystemWatcher

    def new_run_id(self) -> str:
        return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(self.clock.unix()))}-{random_hex(self.chance, 4)}"
