"""Worlds: their files, their state as a pure function of actions, and their HTTP face."""
