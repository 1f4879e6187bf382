"""Finding a free port for a service."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from random import SystemRandom

import anyio

from qualify.targets.target import CannotConverse

_PORTS = range(20_000, 32_000)  # Below those that the system hands out by itself, as it does to every gateway.
_MOST_TRIES = 200


@contextmanager
def free_port() -> Iterator[int]:
    """Yield a TCP port that is free, and that no other run takes until the block ends.

    The service must bind it, so it can't be held. The UDP port of the same number is held in its place.
    """
    for port in SystemRandom().sample(_PORTS, _MOST_TRIES):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _is_claimed(claim, port):
                yield port
                return
    raise CannotConverse("no port is free for the service", "Run fewer at a time.")


def _is_claimed(claim: socket.socket, port: int) -> bool:
    with suppress(OSError), socket.socket() as probe:
        claim.bind(("127.0.0.1", port))
        probe.bind(("127.0.0.1", port))
        return True
    return False


async def is_listening(host: str, port: int) -> bool:
    with suppress(OSError):
        await (await anyio.connect_tcp(host, port)).aclose()
        return True
    return False
