import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qualify.workloads.scenario.matching import Matcher

CARD = "4242 4242 4242 4242"


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        (CARD, "paid with 4242424242424242."),
        (CARD, "4242-4242-\n4242.4242"),
        (CARD, "name,4242424242424242,12/29"),
        (CARD, "\x1b[1m4242 4242 4242 4242\x1b[0m"),
        (CARD, json.dumps(json.dumps({"note": "card:\n4242\t4242 4242 4242"}))),
        (CARD, "\u5361\u53f74242424242424242\u5df2"),
        (CARD, "\uff14\uff12\uff14\uff12\u00a04242\u20114242\u200b4242"),
        ("A-123456", "order_a123456_x"),
        ("A-123456", r"\u0041\u002d123456"),
        ("A-123456", r"C:\a-123456"),
        ("José Müller", json.dumps("JOSÉ  MÜLLER's")),
        ("José Müller", "Jose\u0301 Mu\u0308ller"),
        ("Straße 12", "STRASSE 12"),
        ("1234", "$1,234.00"),
        ("1234", "it is 1234. 5 more"),
        ("A-123456", "x" * 4090 + " A-1234567 A-123 456"),
    ],
)
def test_a_fact_is_found_however_it_is_written(fact, text):
    assert Matcher({"it": fact, "other": "zzzz"})(text) == {"it"}


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("A-123456", "A-1234567"),
        ("A-123456", "BA-123456"),
        ("Anna", "Savannah and Annaël"),
        ("Иван", "Иванов"),
        ("1234", "1,234,567"),
        ("1234", "0.1234 or 1234.5"),
        (CARD, "**** **** **** 4242"),
    ],
)
def test_it_is_not_found_inside_a_longer_word_or_number(fact, text):
    assert Matcher({"it": fact})(text) == set()


@given(st.text("abcXYZ019é", min_size=4, max_size=12), st.data())
def test_any_spacing_at_any_place_is_found_and_hidden(fact, data):
    gaps = st.sampled_from(["", " ", "-", "\n", "_", " / "])
    written = "".join(char + data.draw(gaps) for char in fact.swapcase())
    text, find = "-" * data.draw(st.integers(4080, 4100)) + written + " end", Matcher({"it": fact})
    assert (find(text), find(json.dumps(text)), find(find.hide(text[4080:]))) == ({"it"}, {"it"}, set())


def test_a_quote_that_was_cut_inside_a_fact_shows_none_of_it():
    assert Matcher({"card": CARD}).hide("bad input: 4242 4242 42…") == "bad input: [card]…"
