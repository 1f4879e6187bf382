"""Trials in other processes, under the one budget. Each task is a lease: some trials, and the money for them."""
