"""Blame in a handoff."""

from qualify.workloads.hosted.blame import WorldBlame


class HandoffBlame(WorldBlame):
    never_asked = "never sent its message to ask for the token"
