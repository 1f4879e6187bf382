"""What 0.1.0 stored, printed and named must hold in every later release.

The files in tests/fixtures/format-1 were written by the released code (runs/, outputs/ and names.json by commit
1b733fe) and are never regenerated. These tests use only the command line and the names in `qualify.__all__`.
"""
