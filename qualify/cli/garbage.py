"""When the garbage collector runs in the command's process. By default, it would take a sixth of start-up."""

import gc


def put_off_collecting() -> None:
    """Keep the collector from scanning the libraries' objects while they are imported. They are seldom garbage."""
    gc.set_threshold(500_000, 5, 5)


def start_collecting() -> None:
    """Have the collector look at whatever is made from now on, and never at what has been imported so far."""
    gc.freeze()
    gc.set_threshold(20_000, 1, 1)  # A trial that is over is old garbage, which only a full collection frees.
