"""Metadata that outlives a run. It never holds content."""
