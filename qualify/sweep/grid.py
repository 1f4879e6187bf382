"""A sweep's faults as a grid of calls against kinds, and its failures in groups."""

import re
from typing import NamedTuple

from qualify.report.model import Fault, Report


class Grid(NamedTuple):
    kinds: list[str]
    rows: dict[str, dict[str, Fault]]  # By the call and its agent, and then by the kind.


def grid_of(report: Report) -> Grid | None:
    if not report.faults or not any(fault.command for fault in report.faults):
        return None
    rows: dict[str, dict[str, Fault]] = {}
    for fault in report.faults:
        rows.setdefault(f"{fault.call} {fault.agent}", {})[fault.kind] = fault
    longest_first = sorted(rows.values(), key=len, reverse=True)
    return Grid(list(dict.fromkeys(kind for row in longest_first for kind in row)), rows)


def like_failures(report: Report) -> list[list[Fault]]:
    """Those that differ only in their numbers are alike. Failures come before what is unknown."""
    groups: dict[tuple[str, str, str], list[Fault]] = {}
    for fault in report.faults or []:
        if fault.verdict != "ok":
            why = re.sub(rf"\d+|\b{fault.kind}\b", "", fault.why)
            groups.setdefault((fault.verdict, fault.outcome, why), []).append(fault)
    return [groups[key] for key in sorted(groups, key=lambda key: key[:2])]


def names(group: list[Fault], most: int = 6) -> str:
    more = f" and {len(group) - most} more" * (len(group) > most)
    return ", ".join(f"{fault.kind}@{fault.call}" for fault in group[:most]) + more
