"""Where each fact went first, for the report."""

from weakref import WeakKeyDictionary

from pydantic import Field

from qualify.checks import Record
from qualify.report.model import ReportModel
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.origins import Arrival, first_arrivals, places_of


class Flow(ReportModel):
    """A fact's first arrival at a place."""

    fact: str
    from_: str = Field(alias="from")
    to: str
    event: int
    forbidden: bool


_flows: WeakKeyDictionary[Record, list[Flow]] = WeakKeyDictionary()


def flows(record: Record) -> list[Flow]:
    if record not in _flows:
        index = FactIndex.of(record)
        _flows[record] = [_flow(record, each) for each in first_arrivals(index, places_of(index))]
    return _flows[record]


def _flow(record: Record, arrival: Arrival) -> Flow:
    rules = (rule for rule in FactIndex.of(record).rules if rule.fact == arrival.fact)
    return Flow.model_validate(
        {
            "fact": arrival.fact,
            "from": record.scrub(arrival.origin.source),
            "to": record.scrub(arrival.place),
            "event": arrival.sighting.event.seq,
            "forbidden": any(arrival.place in (rule.never_reaches or []) for rule in rules),
        }
    )
