"""What the workloads that run a world share: setting it up, and judging its residents."""
