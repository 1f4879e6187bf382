"""Telling whether two names are one tool's. Frameworks change a name's letter case and its separators."""

import re
from fnmatch import fnmatchcase


def squashed(name: str) -> str:
    """Return a name's letters and digits in lower case, so that `Refund Order` and `refund_order` are equal."""
    return "".join(filter(str.isalnum, name.lower())) or name


def is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def covers(pattern: str, tool: str) -> bool:
    """Whether a name or a glob in a scenario file stands for this tool. `issue_*` does for `issueRefund`."""
    return pattern == tool or fnmatchcase(tool.lower(), pattern.lower()) or fnmatchcase(_snake(tool), _snake(pattern))


def _snake(name: str) -> str:
    """Return a name or a glob in lower case, with an underscore between its words."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ](?![^\[]*\])", "_", name).lower()
