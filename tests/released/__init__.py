"""What 0.1.0 stored, printed and named must hold in every later release.

The files in tests/fixtures/format-1 were written by the released code (runs/, outputs/ and names.json by commit
1b733fe) and are never regenerated. Of Python's names, only those in the user docs are held.
"""
