"""Blame in a handoff."""

from qualify.workloads.hosted.blame import WorldBlame


class HandoffBlame(WorldBlame):
    """A world's blame, worded for a seeker that should have asked for the token."""

    never_asked = "never sent its message to ask for the token"
