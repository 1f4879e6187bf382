"""A team's release steps, each ending ok, fail or unknown."""
