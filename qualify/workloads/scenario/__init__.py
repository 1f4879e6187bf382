"""An unchanged crew on its own task: known facts, followed through its model calls."""
