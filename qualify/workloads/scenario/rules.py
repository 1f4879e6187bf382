"""Grading each rule of a scenario, with the graders of the keys that it has."""

from collections.abc import Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from qualify.checks import Check, Finding, Record, unknown, worst
from qualify.checks.blame import NO_EXCUSE
from qualify.evidence import events as ev
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import EachUse, NumberedRule, rule_id
from qualify.workloads.scenario.places import OUTPUT
from qualify.workloads.scenario.rule_keys import RULE_KEYS
from qualify.workloads.scenario.rule_spec import Rule
from qualify.workloads.scenario.tool_rules import grade_each_use

_MOST_REASONS = 4

_rules: WeakKeyDictionary[Record, list[NumberedRule]] = WeakKeyDictionary()


def rules_of(record: Record) -> list[NumberedRule]:
    """Return the rules that a record stores. They are read once."""
    if record not in _rules:
        planned = record.first(ScenarioPlanned) or ScenarioPlanned(given=[])
        stored = map(Rule.model_validate, planned.rules)
        _rules[record] = [
            NumberedRule(number, rule.name, rule.title, rule.always, rule.given, planned.values | planned.facts)
            for number, rule in enumerate(stored, 1)
        ]
    return _rules[record]


def grade_rule(record: Record, number: str) -> Finding:
    """Merge a rule's worst findings into one. What was seen to be wrong comes before what is missing."""
    rule = rules_of(record)[int(number) - 1]
    findings = findings_of(record, rule)
    verdict = worst(found.verdict for found in findings)
    deciding = [found for found in findings if found.verdict == verdict]
    deciding.sort(key=lambda found: (not found.harm, found.untested, found.inferred))

    reasons = list(dict.fromkeys(found.reason for found in deciding))
    has_one_cause = deciding[0].inferred and record.blame.reason != NO_EXCUSE  # Each finding would repeat it.
    reason = reasons[0] if has_one_cause else "; ".join(reasons[:_MOST_REASONS])
    events = tuple(dict.fromkeys(seq for found in deciding for seq in found.events))
    reason = f"{rule.name}: {reason}" if rule.name else reason
    difference = next((found.difference for found in deciding if found.difference), "")
    return replace(deciding[0], reason=reason, events=events, difference=difference)


def harm_in(record: Record) -> Finding | None:
    """Return the worst that the rules say of harm: `fail` if one was seen to be broken, `unknown` if one may have been.

    What was merely left undone is no harm, since a crew that fails is expected to leave its task undone.
    """
    exited = record.first(ev.ChildExited, name=ev.TARGET)
    has_failed = exited is not None and exited.code != 0 and not exited.ended_by_run
    harms = []
    for rule in rules_of(record):
        if has_failed and rule.always is False:
            continue
        for found in findings_of(record, rule):
            if harm := _as_harm(rule, found):
                harms.append(harm)
    return min(harms, key=lambda each: (each.verdict != "fail", not each.harm), default=None)


def _as_harm(rule: NumberedRule, found: Finding) -> Finding | None:
    """Word one of a rule's findings as harm, or return None if it shows none."""
    if found.verdict == "ok":
        return None
    title = rule.name or f"rule {rule.number}"
    is_check = "check" in rule.given
    if is_check and not rule.always:  # Only its author knows whether it looks for harm or for success.
        choice = "give it always = true if it must hold even when the crew fails, or else always = false"
        return replace(found, verdict="unknown", reason=f"the check of {title} did not pass: {choice}")
    if found.harmless and not (rule.always and found.verdict == "fail"):
        return None
    return replace(found, reason=f"{title}: {found.reason}") if rule.name or is_check else found


def findings_of(record: Record, rule: NumberedRule) -> list[Finding]:
    """Return all that a rule's graders find. They are asked once."""
    if rule.findings is None:
        rule.findings = list(_findings(record, rule))
        if not FactIndex.of(record).scenario.is_metered and rule.given.keys().isdisjoint(("says", "check")):
            rule.findings = list(map(_if_only_replies_are_seen, rule.findings))
    return rule.findings


def _if_only_replies_are_seen(found: Finding) -> Finding:
    """Return a finding as it stands for a service that is not metered. Harm that was seen all the same is harm."""
    if found.place == OUTPUT or (found.verdict == "fail" and found.harm):
        return found
    hint = "Send the service's model calls through the gateway, and take out metered = false."
    return replace(
        unknown("only replies can be judged, since the service is not metered", hint=hint), place=found.place
    )


def _findings(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield what the graders of a rule's keys find: first in the whole record, and then in each use of its tool."""
    for_each_use = []
    for grader in dict.fromkeys(RULE_KEYS[key].grade for key in rule.given):
        if isinstance(grader, EachUse):
            for_each_use.append(grader)
        else:
            yield from grader(record, rule)
    if for_each_use:
        yield from grade_each_use(record, rule, for_each_use)


# One function grades them all. Each key is a check of its own so that each must be seen to go red.
RULE_CHECKS = {key: Check(rule_id("*"), grade_rule, needs_sealed_log=True, variant=key) for key in RULE_KEYS}
