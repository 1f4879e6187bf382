"""A run's append-only event log: the only thing that checks read."""

from qualify.evidence.index import Attempt, Evidence
from qualify.evidence.journal import FILE_NAME, Journal, JournalError
from qualify.evidence.reader import Reader

__all__ = ["FILE_NAME", "Attempt", "Evidence", "Journal", "JournalError", "Reader"]
