"""Telling whether two names are one tool's. Frameworks change a name's letter case and its separators."""

from fnmatch import fnmatchcase


def squashed(name: str) -> str:
    """Return a name's letters and digits in lower case, so that `Refund Order` and `refund_order` are equal."""
    return "".join(filter(str.isalnum, name.lower())) or name


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def covers(pattern: str, tool: str) -> bool:
    """Whether a name or a glob in a scenario file stands for this tool."""
    return pattern == tool or fnmatchcase(tool, pattern)
