"""Looking at worlds without running them."""

from pathlib import Path

from qualify.base.jsonio import Json
from qualify.run.options import Options
from qualify.workloads.handoff.job import load_handoff_world
from qualify.workloads.hosted.hosting import resolve_for_world
from qualify.world.spec import HOLDER, built_in_worlds, find_world, load_world


def check_world(name_or_file: str | Path) -> Json:
    """Validate a world and describe it.

    Raises UsageError for whatever would stop a run of it, apart from a missing key or price, which flags can give.
    """
    spec = load_world(find_world(name_or_file))
    if HOLDER in spec.residents:
        load_handoff_world(name_or_file)
    resolve_for_world(Options(rehearse=True, price=None if spec.route.price else "0,0"), spec)
    return {
        "name": spec.name,
        "description": spec.description,
        "residents": list(spec.residents),
        "handoff": HOLDER in spec.residents,
    }


def list_worlds() -> list[Json]:
    return [check_world(name) for name in built_in_worlds()]
