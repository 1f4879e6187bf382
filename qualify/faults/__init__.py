"""Making a run's model calls fail on purpose, and judging what came of it."""
