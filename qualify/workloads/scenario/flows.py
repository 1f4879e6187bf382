"""Where each fact went first, for the report."""

from weakref import WeakKeyDictionary

from pydantic import Field

from qualify.checks import Record
from qualify.report.model import ReportModel
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.origins import Arrival, first_arrivals
from qualify.workloads.scenario.places import OUTPUT, TOOL
from qualify.workloads.scenario.rules import rules_of


class Flow(ReportModel):
    """A fact's first arrival at a place."""

    fact: str
    from_: str = Field(alias="from")
    to: str
    event: int
    forbidden: bool


_flows: WeakKeyDictionary[Record, list[Flow]] = WeakKeyDictionary()


def flows(record: Record) -> list[Flow]:
    """Return each fact's first arrival at each place, earliest first. They are worked out once."""
    if record not in _flows:
        index = FactIndex.of(record)
        _flows[record] = [_flow(record, each) for each in first_arrivals(index, places_of(record))]
    return _flows[record]


def places_of(record: Record) -> list[str]:
    """Return the places to report on.

    Agents and tools that took part come first, in the order in which they did. Then come those that are only declared
    or named in a rule, and last the output.
    """
    index = FactIndex.of(record)
    seen = [(call.admitted.seq, index.agent(call).name) for call in index.calls]
    seen += [
        (use.events[0].seq, TOOL + use.tool) for use in index.tools.all if use.started or use.tool in index.offered
    ]
    places = [place for _, place in sorted(seen)]
    places += index.scenario.agents
    for rule in rules_of(record):
        places += rule.given.get("reaches", []) + rule.given.get("never_reaches", [])
    return [*(place for place in dict.fromkeys(places) if place != OUTPUT), OUTPUT]


def _flow(record: Record, arrival: Arrival) -> Flow:
    rules = (rule for rule in rules_of(record) if rule.given.get("fact") == arrival.fact)
    return Flow.model_validate(
        {
            "fact": arrival.fact,
            "from": record.scrub(arrival.origin.source),
            "to": record.scrub(arrival.place),
            "event": arrival.sighting.event.seq,
            "forbidden": any(arrival.place in rule.given.get("never_reaches", []) for rule in rules),
        }
    )
