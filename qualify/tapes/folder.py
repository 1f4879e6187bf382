"""A folder with a tape for each of several tests or cases."""

import re
from collections.abc import Iterable

from qualify.base import jsonio
from qualify.tapes.tape import TapeTerms


def tape_name(owner: str) -> str:
    """Return the file name of a test's or a case's tape. Any id makes a safe name, and no two make the same one."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", owner.replace(".py::", "-"))[-100:].strip("-")
    return f"{readable}-{jsonio.digest(owner)[:6]}.tape"


def joint_terms(of_each_tape: Iterable[TapeTerms]) -> TapeTerms:
    """Return the first tape's terms, widened to admit the calls of all the others."""
    each = list(of_each_tape)
    caps = [terms.max_attempts for terms in each]
    widened = {
        "model_alias": sorted({alias for terms in each for alias in terms.model_alias}),
        "allow_field": sorted({name for terms in each for name in terms.allow_field}),
        "max_attempts": None if None in caps else max(cap or 0 for cap in caps),
    }
    return each[0].model_copy(update=widened)
