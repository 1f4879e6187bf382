"""What a run put to the test, and what it did not. In a suite, one case can make up for another."""

from collections.abc import Iterator

from qualify.checks import Record
from qualify.workloads.scenario.graders import NumberedRule, rule_id
from qualify.workloads.scenario.rules import findings_of, rules_of
from qualify.workloads.scenario.stub_check import every_stub_was_in_place, stubs_in_place


def coverage_of(record: Record) -> Iterator[tuple[str, str, bool]]:
    """Yield the id of a check, a thing that it is about, and whether the run put that to the test."""
    for rule in rules_of(record):
        yield from _of_a_rule(record, rule)
    for name, is_in_place in stubs_in_place(record):
        yield every_stub_was_in_place.id, name, is_in_place


def _of_a_rule(record: Record, rule: NumberedRule) -> Iterator[tuple[str, str, bool]]:
    """A rule that keeps a fact from several places is tested place by place, since one run may visit only some."""
    subject = next((rule.given[key] for key in ("fact", "tool", "agent") if key in rule.given), "")
    findings = findings_of(record, rule)
    for place in rule.given.get("never_reaches", [""]):
        is_tested = all(found.verdict != "unknown" for found in findings if not place or found.place in ("", place))
        yield rule_id(rule.number), f"{subject} at {place}" if place else subject, is_tested
