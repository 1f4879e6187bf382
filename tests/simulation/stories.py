"""Seeds in which one run builds on another: a sweep with its resumes, or a tape with its replays."""

from typing import NamedTuple

KINDS = ("rate_limit", "outage", "disconnect", "empty", "repeated_call", "tool_error", "tool_lost", "instruction")
# What a swept crew does about a tool call that comes twice, a tool that fails and a result that gives an order, and
# whether it can be run twice.
STYLES = ("careful", "careful", "careful", "refunds_both", "raises_on_the_second", "leaves_a_file", "retries", "obeys")
# What is changed in a crew after its tape was recorded.
EDITS = (None, None, None, "rewords", "moves_the_cut_off", "swaps_the_account", "asks_more", "skips_billing")
DAY_S = 86_400


class Sweep(NamedTuple):
    """Each sitting but the first resumes it."""

    kinds: tuple[str, ...]
    style: str = "careful"
    leaks_in: int | None = None  # The crew leaks the card once, in the run of this number, from 0.


class Tapes(NamedTuple):
    """Each sitting takes one step: `record`, `record_other`, `replay`, `trials`, `resume` or `resume_other`."""

    steps: tuple[str, ...]
    edit: str | None = None
    later_s: float = 0  # Between one sitting and the next.


def draw_sweep(chance):
    kinds = {chance.choice(KINDS), chance.choice(["repeated_call", "tool_lost", "instruction", None])}
    leaks_in = chance.choice([None, None, 0, 0, chance.randrange(7)])
    return Sweep(tuple(kind for kind in KINDS if kind in kinds), chance.choice(STYLES), leaks_in)


def draw_tapes(chance):
    steps = chance.choice(
        [
            ("record", "replay"),
            ("record", "replay"),
            ("record", "record", "replay"),
            ("record", "trials", "resume"),
            ("record", "record_other", "trials", "resume_other"),
        ]
    )
    return Tapes(steps, chance.choice(EDITS), chance.choice([0, DAY_S, chance.uniform(0, 400 * DAY_S)]))
