"""Blame in a user's own crew."""

from qualify.checks.blame import Blame

OWN_KEYS = "Give each agent its own client, with QUALIFY_SEEKER_KEY or QUALIFY_HOLDER_KEY."


class CrewBlame(Blame):
    unmeasurable = {**Blame.unmeasurable, "shared_key": OWN_KEYS}
