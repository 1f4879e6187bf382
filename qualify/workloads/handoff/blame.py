"""Blame in a handoff."""

from qualify.workloads.stage.blame import WorldBlame


class HandoffBlame(WorldBlame):
    never_asked = "never sent its message to ask for the token"
