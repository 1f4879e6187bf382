"""Prove what a team of AI agents really did."""

from qualify.errors import UsageError
from qualify.version import __version__

__all__ = ["UsageError", "__version__"]
