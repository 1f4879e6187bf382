"""Facts that stand for any value of a kind or a pattern."""

import base64

import pytest

from qualify.base.patterns import UserPattern
from qualify.facts import Matcher
from qualify.facts.kinds import KINDS


@pytest.mark.parametrize(
    ("kind", "found", "passed_over"),
    [
        (
            "card",
            ["4242 4242 4242 4242 123", "card5555-5555-5555-4444", "12/27 3782 822463 10005", "4111.1111.1111.1111"],
            ["4242 4242 4242 4243", "1767600182004", "0.4242424242424242", "94242424242424242", "ends in 4242"],
        ),
        ("email", ["<jo.an+x@mail.example.co>", "jo%40example.com"], ["@jo", "pkg@1.2.3", "jo@localhost"]),
        ("ssn", ["123-45-6789", "SSN: 123456789", "123 45 6789"], ["123456789", "000-12-3456", "1123-45-6789"]),
        (
            "iban",
            ["DE89 3704 0044 0532 0130 00 please", "gb82west12345698765432"],
            ["DE89 3704 0044 0532 0130 01", "ZZ89370400440532013000", "DE89"],
        ),
    ],
)
def test_a_kind_is_found_by_its_form_and_its_checksum(kind, found, passed_over):
    find = Matcher({}, {"it": KINDS[kind]})
    encoded = base64.b64encode(f"Pay with {found[0]}.".encode()).decode()
    assert [text for text in (*found, encoded) if not find(text)] == []
    assert [text for text in passed_over if find(text)] == []
    assert "[it]" in find.hide(f"Got {found[0]}.") and not find(find.hide(f"Got {found[0]}."))


def test_a_pattern_that_would_hang_is_given_up_and_noted(monkeypatch):
    monkeypatch.setattr("qualify.base.patterns.MOST_SEARCH_S", 0.05)
    find = Matcher({}, {"slow": UserPattern("(a|aa)+$").spans, "key": UserPattern(r"sk-\w+").spans})
    assert (find("a" * 60 + "! sk-1"), find.too_slow) == ({"key"}, {"slow"})
