"""The table of rule keys, and what is derived from it. `tests/provoke` runs the provocations."""

from qualify.workloads.scenario.provocations import provocations
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.rule_keys import RULE_KEYS, RULE_KINDS
from qualify.workloads.scenario.rule_spec import Rule
from tests.support.running import ROOT


def of_rules():
    return [each for each in provocations() if each.name.startswith("rule-")]


def test_a_rule_has_no_field_beside_the_tables():
    assert list(Rule.model_fields) == ["name", "always", *RULE_KEYS]
    assert {key.kind for key in RULE_KEYS.values()} == set(RULE_KINDS)


def test_each_key_is_a_check_that_is_provoked():
    labels = {f"{key}:rule.*" for key in RULE_KEYS}
    assert labels <= {check.label for check in ScenarioRubric.checks}
    assert labels == {check.label for provocation in of_rules() for check in provocation.expected}


def test_a_key_is_provoked_by_a_rule_that_no_other_key_can_fail():
    for key in RULE_KEYS.values():
        if key.starts_a_kind or not key.can_fail(1):
            assert all(key.name in broken.rule for broken in key.provocations)
        else:
            assert any(each.verdict == "fail" and set(each.rule) == {key.kind, key.name} for each in key.provocations)


def test_each_provoked_check_looks_at_its_own_rule_alone():
    for provocation in of_rules():
        covered = [list(filter(check.covers, provocation.job.check_ids)) for check in provocation.expected]
        assert covered == [[rule] for rule in provocation.job.rules]


def test_each_key_is_documented():
    manual = (ROOT / "docs/rules.md").read_text()
    assert [key for key in RULE_KEYS if f"`{key}`" not in manual] == []
