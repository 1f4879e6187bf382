"""The negative control of a handoff or a crew: with the holder cut off, the token must not turn up."""
