"""Benchmark outcomes, kept together with who produced them."""
