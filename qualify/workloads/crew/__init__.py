"""A handoff by the user's own program, with its own framework and its own messaging."""
