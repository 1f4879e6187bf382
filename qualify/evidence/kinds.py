"""Finding the class of a stored event."""

from functools import cache
from importlib import import_module
from pathlib import Path

from qualify.evidence.events.core import KINDS, Event

_PACKAGE = Path(__file__).parents[1]


def event_class(kind: str) -> type[Event]:
    """Return the class of that kind of event, whichever package owns it. Raises KeyError if none does."""
    if kind not in KINDS:
        _import_all_events()
    return KINDS[kind]


@cache
def _import_all_events() -> None:
    """Import every `events.py` in the package.

    A class enters KINDS when it is defined, and the reader of a log need not know what wrote it.
    """
    for path in _PACKAGE.rglob("events.py"):
        import_module(".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts))
