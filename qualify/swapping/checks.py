"""Whether the models that were to be tried were called."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from qualify.checks import Finding, Record, check, ok, unknown
from qualify.evidence import events as ev
from qualify.swapping.events import SwapsPlanned


def swap_for(swaps: dict[str, str], model: str, *, generates: bool) -> str | None:
    """Return the first glob that fits a model. One that only embeds is swapped by its exact name alone."""
    return next((old for old in swaps if old == model or (generates and fnmatchcase(model, old))), None)


def swaps_used(record: Record) -> Iterator[tuple[str, ev.CallAdmitted | None]]:
    """Yield each glob, with the first completed call that it swapped."""
    for planned in record.all(SwapsPlanned):
        first: dict[str | None, ev.CallAdmitted] = {}
        for call in record.transcript.of(ev.TARGET):
            for rewrite in call.admitted.rewrites if call.completed else ():
                if rewrite["field"] == "model":
                    old = swap_for(planned.swaps, rewrite["from"], generates=call.dialect.generates)
                    first.setdefault(old, call.admitted)
        yield from ((old, first.get(old)) for old in planned.swaps)


@check("model.swapped")
def every_swap_was_used(record: Record) -> Finding:
    """Check that each swap met a call. If none did, the run says nothing of the model that was to be tried."""
    used = dict(swaps_used(record))
    missed = next((old for old, call in used.items() if call is None), None)
    if missed is None:
        return ok(", ".join(f"{call.model} stood in for {old}" for old, call in used.items() if call), *used.values())
    reason = f"no completed call asked for {missed}, so --swap-model changed nothing there"
    if record.blame.verdict == "unknown":
        return record.absent(reason)
    asked = ", ".join(dict.fromkeys(call.admitted.model for call in record.transcript.of(ev.TARGET))) or "no model"
    found = unknown(reason, hint=f"Name a model that the crew asks for. These calls went to {asked}.")
    return replace(found, harmless=True, untested=True)
