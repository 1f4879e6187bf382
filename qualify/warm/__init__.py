"""Warm starts, as a campaign sees them. The part that runs in the crew's Python is in `observer/warm`."""
