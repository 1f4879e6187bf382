"""A world that keeps running until it is stopped."""
