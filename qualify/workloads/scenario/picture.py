"""Laying out a scenario's picture: a row for each place, and for each fact a band with an arrow for each move.

No two arrows share a column, so none crosses another however many agents there are.
"""

from typing import NamedTuple

from qualify.base.text import one_line
from qualify.report.model import Report
from qualify.workloads.scenario.flows import Flow

MOST_ARROWS = 80
MOST_ROWS = 40  # With more places, only those that an arrow touches get a row.
_MOST_WIDELY_SPACED_ARROWS = 16

# In pixels.
_ROW_HEIGHT = 38
_HEADING_HEIGHT = 34
_ARROW_SPACING = 26
_CHARACTER_WIDTH = 7.6


class PlaceRow(NamedTuple):
    """The labelled horizontal line of one place."""

    label: str
    kind: str  # Its CSS class: "agent", "tool" or "end".
    y: int


class Band(NamedTuple):
    """The vertical strip that holds one fact's arrows."""

    fact: str
    x: int
    width: int


class Arrow(NamedTuple):
    """One flow, drawn from its source's row to its place's."""

    flow: Flow
    x: int
    from_y: int
    to_y: int


class Picture(NamedTuple):
    """All that the template needs to draw the SVG. Positions and sizes are in pixels."""

    rows: list[PlaceRow]
    bands: list[Band]
    arrows: list[Arrow]
    left_out: int  # How many flows have no arrow.
    label_width: int
    width: int
    height: int


def draw(report: Report) -> Picture | None:
    """Lay out the picture, unless there is nothing to show. Forbidden flows are the last to be left out."""
    if not report.facts or not report.places:
        return None
    flows = report.flows or []
    forbidden_first = sorted(flows, key=lambda flow: not flow.forbidden)
    kept = sorted(forbidden_first[:MOST_ARROWS], key=lambda flow: flow.event)
    rows = _rows(report, kept)
    label_width = round(_CHARACTER_WIDTH * max((len(row.label) for row in rows.values()), default=0)) + 24
    step = 2 * _ARROW_SPACING if len(kept) <= _MOST_WIDELY_SPACED_ARROWS else _ARROW_SPACING

    bands: list[Band] = []
    arrows: list[Arrow] = []
    x = label_width + 12
    for fact in report.facts:
        own = [flow for flow in kept if flow.fact == fact]
        label = one_line(fact, 20)
        width = max(step * len(own) + 12, round(_CHARACTER_WIDTH * len(label)) + 20)
        first = x + (width - step * (len(own) - 1)) // 2
        arrows += [Arrow(flow, first + step * n, rows[flow.from_].y, rows[flow.to].y) for n, flow in enumerate(own)]
        bands.append(Band(label, x, width))
        x += width + 8
    height = _HEADING_HEIGHT + _ROW_HEIGHT * len(rows) + 4
    return Picture(list(rows.values()), bands, arrows, len(flows) - len(kept), label_width, x, height)


def _rows(report: Report, flows: list[Flow]) -> dict[str, PlaceRow]:
    """Return the rows by name: first sources that are no place, such as the input, and then the places."""
    places = report.places
    touched = {end for flow in flows for end in (flow.from_, flow.to)}
    names = [*dict.fromkeys(flow.from_ for flow in flows if flow.from_ not in places)]
    names += [place for place in places if place in touched or len(places) <= MOST_ROWS]
    agents = {agent.name for agent in report.agents or []}
    rows = {}
    for position, name in enumerate(names):
        y = _HEADING_HEIGHT + _ROW_HEIGHT * position + _ROW_HEIGHT // 2
        rows[name] = PlaceRow(one_line(name, 32), _kind_of(name, agents), y)
    return rows


def _kind_of(name: str, agents: set[str]) -> str:
    if name in agents:
        return "agent"
    return "tool" if ":" in name else "end"
