"""The only door to the upstream. It holds the real key and enforces the limits."""
