"""The ledger: one database with rows about every run, which outlive its directory.

It never holds prompts or answers.
"""
