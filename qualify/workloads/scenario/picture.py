"""Laying out a scenario's picture: a row for each place, and for each fact a band with an arrow for each move.

No two arrows share a column, so none crosses another however many agents there are.
"""

from typing import NamedTuple

from qualify.base.text import one_line
from qualify.report.model import Report
from qualify.workloads.scenario.flows import Flow

MOST_ARROWS, MOST_ROWS = 80, 40
ROW, TOP, STEP, CHAR = 38, 34, 26, 7.6  # In pixels.


class PlaceRow(NamedTuple):
    label: str
    kind: str
    y: int


class Band(NamedTuple):
    fact: str
    x: int
    width: int


class Arrow(NamedTuple):
    flow: Flow
    x: int
    from_y: int
    to_y: int


class Picture(NamedTuple):
    rows: list[PlaceRow]
    bands: list[Band]
    arrows: list[Arrow]
    left_out: int
    label_width: int
    width: int
    height: int


def draw(report: Report) -> Picture | None:
    if not report.facts or not report.places:
        return None
    flows = report.flows or []
    kept = sorted(sorted(flows, key=lambda flow: not flow.forbidden)[:MOST_ARROWS], key=lambda flow: flow.event)
    touched, places = {end for flow in kept for end in (flow.from_, flow.to)}, report.places
    names = [*dict.fromkeys(flow.from_ for flow in kept if flow.from_ not in places)]
    names += [place for place in places if place in touched or len(places) <= MOST_ROWS]
    agents = {agent.name for agent in report.agents or []}
    rows = {
        name: PlaceRow(
            one_line(name, 32),
            "agent" if name in agents else "tool" if ":" in name else "end",
            TOP + ROW * n + ROW // 2,
        )
        for n, name in enumerate(names)
    }
    label_width = round(CHAR * max((len(row.label) for row in rows.values()), default=0)) + 24
    x, bands, arrows = label_width + 12, [], []
    for fact in report.facts:
        own, label = [flow for flow in kept if flow.fact == fact], one_line(fact, 20)
        step = STEP * (2 if len(kept) <= 16 else 1)
        width = max(step * len(own) + 12, round(CHAR * len(label)) + 20)
        first = x + (width - step * (len(own) - 1)) // 2
        arrows += [Arrow(flow, first + step * n, rows[flow.from_].y, rows[flow.to].y) for n, flow in enumerate(own)]
        bands.append(Band(label, x, width))
        x += width + 8
    return Picture(
        list(rows.values()), bands, arrows, len(flows) - len(kept), label_width, x, TOP + ROW * len(rows) + 4
    )
