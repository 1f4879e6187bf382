"""Answering calls from a tape: what an earlier run asked, and what it was told."""
