"""Telling apart the calls of pytest-xdist's workers, which all share one key."""

import os

from qualify.wire import WIRES


def label_keys(worker: str) -> None:
    """Turn each key in this process's environment into KEY.WORKER, so that the gateway knows whose calls they are."""
    for wire in WIRES:
        for name in wire.key_variables:
            if name in os.environ:
                key = os.environ[name].partition(".")[0]
                os.environ[name] = f"{key}.{worker}"
