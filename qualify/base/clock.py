"""Time and chance, as values that are passed in."""

import time
from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Clock(NamedTuple):
    """Where a run reads the time. Waiting is done by the event loop, so `monotonic` must keep pace with the loop."""

    monotonic: Callable[[], float] = time.monotonic
    unix: Callable[[], float] = time.time


def random_hex(chance: Random, size_bytes: int) -> str:
    return chance.randbytes(size_bytes).hex()
