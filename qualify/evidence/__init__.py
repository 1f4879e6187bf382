"""A run's append-only event log: the only thing that checks read."""

from qualify.evidence.journal import FILE_NAME, Journal, JournalError
from qualify.evidence.reader import Evidence, Reader

__all__ = ["FILE_NAME", "Evidence", "Journal", "JournalError", "Reader"]
