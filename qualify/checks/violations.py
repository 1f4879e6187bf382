"""The two ways in which an upstream can break the deal that a reservation rests on."""

from qualify.base.text import dollars, one_line
from qualify.checks.finding import Finding, fail
from qualify.evidence import Evidence
from qualify.wire.shapes import names_model


def wrong_model(record: Evidence) -> Finding | None:
    """Return a failure if a reply named another model than its call asked for."""
    for attempt in record.attempts:
        asked, aliases = attempt.admitted.model, attempt.admitted.aliases
        seen = attempt.ended or attempt.broken
        if seen is None:
            continue
        for name in seen.reported_models:
            if not names_model(name, asked, aliases):
                hint = "If that is the same model under another name, declare it with --model-alias."
                return fail(f"the upstream answered as {one_line(name, 80)!r}, not {asked!r}", seen, hint=hint)
    return None


def overbilled(record: Evidence) -> Finding | None:
    """Return a failure if a call was billed for more than was reserved for it."""
    for attempt in record.attempts:
        billed, reserved = attempt.committed_nanousd, attempt.admitted.reserved_nanousd
        if billed > reserved:
            reason = f"the upstream billed {dollars(billed / 1e9)} for a call reserved at {dollars(reserved / 1e9)}"
            hint = "It may ignore the output cap: try --cap-field max_tokens."
            return fail(reason, attempt.admitted, attempt.ended or attempt.broken, hint=hint)
    return None
