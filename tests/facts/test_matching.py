import base64
import json
import quopri
from random import Random
from urllib.parse import quote

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from qualify.facts import Matcher, letters_and_digits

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


MAIL, PHONE = "jane.doe@acme.com", "(415) 555-0123"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def pieces(text, line):
    return "".join(line.replace("PIECE", text[at : at + 3]) for at in range(0, len(text), 3))


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        (MAIL, "https://crm.test/find?q=jane.doe%40acme.com"),
        (MAIL, "next=" + quote(quote(MAIL))),
        (MAIL, "jane.doe&#64;acme.com"),
        (MAIL, b64(json.dumps({"to": MAIL}))),
        (MAIL, f"/track/{base64.urlsafe_b64encode(MAIL.encode()).decode().rstrip('=')}.gif"),
        (MAIL, quote(b64(f"To: {MAIL}"))),
        (MAIL, b64(b64(MAIL))),
        (MAIL, MAIL.encode().hex()),
        (CARD, "card4242424242424242"),
        (CARD, "42424242424242421229"),
        (CARD, quote(CARD)),
        (CARD, "<td>4242</td><td>4242</td><td>4242</td><td>4242</td>"),
        (CARD, json.dumps(base64.encodebytes(f"{'x' * 50} {CARD}".encode()).decode())),
        ("José Müller", quopri.encodestring("Dear José Müller".encode()).decode()),
        ("Jane Doe", "DOE, JANE"),
        (PHONE, "+14155550123"),
        ("+1 415 555 0123", PHONE),
        ("020 7946 0958", "tel:+442079460958"),
        ("555-0123", "+14155550123"),
        ("1985-03-12", "born March 12, 1985"),
        ("1985-03-12", "3/12/1985"),
        ("12.03.1985", "1985-03-12T00:00:00Z"),
        ("00123456", '{"account": 123456}'),
        ("1250.00", '{"amount": 1250}'),
        ("7391", "pin7391"),
        ("49.99", '{"cents": 4999}'),
        ("A-123456", b64("A-123456")),
        (CARD, pieces(CARD, 'data: {"id": "c1", "choices": [{"delta": {"content": "PIECE"}}]}\n\n')),
        (CARD, pieces(CARD, "event: token\ndata: PIECE\n\n")),
        (MAIL, pieces(MAIL, '{"model": "m", "response": "PIECE"}\n')),
    ],
)
def test_a_leak_is_found_and_hidden_in_the_spellings_that_programs_give_it(fact, text):
    find = Matcher({"it": fact})
    assert find(text) == {"it"}
    assert "it]" in (hidden := find.hide(f"error: {text}")) and not find(hidden, is_output=True)


@pytest.mark.parametrize("line", ['0:"PIECE"\n', "content='PIECE' id='run-1'\n", '  {\n    "delta": "PIECE"\n  },\n'])
def test_the_output_is_also_read_with_the_pieces_of_any_stream_joined(line):
    find, printed = Matcher({"it": MAIL}), pieces(f"To {MAIL} ", line)
    assert find(printed, is_output=True) == find.exactly(printed, is_output=True) == {"it"}


def test_an_encoded_fact_is_hidden_without_the_rest_of_its_message():
    assert Matcher({"mail": MAIL}).hide(f"no user {b64(MAIL)} here") == "no user [text that holds mail] here"


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        (PHONE, "ends in 0123"),
        ("7391", "call_9f7391e7"),
        ("4725", "$47.25 at 17:47:25"),
        ("496.70", "item 4967"),
        ("confidential", "confidentiality"),
        ("ann@acme.com", "joann@acme.com"),
        ("1985-03-12", "1985-03-13 and March 1985"),
        ("Anna", base64.b64encode(Random(0).randbytes(100_000)).decode()),
    ],
    ids=lambda value: value[:20],
)
def test_what_only_resembles_a_fact_is_no_leak(fact, text):
    assert Matcher({"it": fact})(text) == set()


@pytest.mark.parametrize(
    ("fact", "right", "wrong"),
    [
        ("49.99", ["$49.99.", '{"x":49.990}'], ["4999", "499.9", "-49.99", "49.995", "1,049.99", "[49,99]", "149.99"]),
        ("$1,250.00", ["1250", "1,250.0 USD"], ["125000", "12.50", "1250.01", "1,250,000"]),
        ("-49.99", ["-$49.99"], ["49.99"]),
        ("49.90", ['{"x": 49.9}'], ["49.09"]),
        (
            "1234",
            ["order-1234", "#1234", "7,1234,567", "1,234"],
            ["12.34", "12 34", "12:34", "0.1234", "1234-5", "x1234"],
        ),
        ("A-123456", ["a123456", "/orders/A-123456/refund", "A\u2011123456"], ["A-123456-B", "A-12.3456", "A-1234567"]),
        (
            MAIL,
            ["<Jane.Doe@acme.com>.", f"mailto:{MAIL}"],
            ["janedoe@acme.com", f"{MAIL}.test", f"mary.{MAIL}", b64(MAIL)],
        ),
        (CARD, ["4242-4242-4242-4242", "4242424242424242"], ["42424242424242421"]),
        ("4242424242424242", [CARD], ["4242.424242424242"]),
        (PHONE, ["415.555.0123", "+1 415 555 0123"], ["515 555 0123"]),
        ("2026-01-15", ["2026-01-15T09:30"], ["2026-01-151", "15/01/2026"]),
        ("1-12-2026", ["1 12 2026"], ["11-2-2026"]),
        ("José O'Neil", [json.dumps("JOSE O\u2019NEIL")], ["José O'Neill"]),
        ("10.0.0.12", ["at 10.0.0.12:80"], ["10.0.01.2", "10.0.0.12.5"]),
    ],
)
def test_the_right_value_may_differ_only_in_what_does_not_change_it(fact, right, wrong):
    find = Matcher({"it": fact})
    assert [text for text in (fact, *right, *wrong) if find.exactly(text)] == [fact, *right]


@given(st.text("abXY0129é\u5361 .,-@$#()/:'+_", min_size=4, max_size=14))
def test_any_fact_is_itself_and_what_is_exactly_a_fact_is_also_its_leak(fact):
    assume(len(letters_and_digits(fact)) >= 4)
    find, text = Matcher({"it": fact}), json.dumps({"note": f"is {fact} now"})
    assert find(text) == find.exactly(text) == {"it"}


@pytest.mark.parametrize(
    ("fact", "right", "wrong"),
    [
        ("49.99", ["49.99USD", "EUR49.99", "[10,49.99]"], ["\u221249.99", "49.99k", "49.99e3"]),
        ("$50.00", ["$50", '{"amount":50}', "50.0"], ["$500", "at 10:50", "50:10"]),
        ("25.50", ['{"amount":25.5}'], ["25.55"]),
        ("12500000", ["12500000.0", "12,500,000", "1250 0000"], ["-12500000", "[1250,0000]", "9,12,500,000"]),
        ("A-123456", [r"A\-123456", "https://shop.test/?q=order%20A-123456"], ["A-123456_2"]),
        ("mia_li_3668", [r"mia\_li\_3668"], []),
        ("Jane O'Brien", [r"'Jane O\'Brien'"], ["Jane O'Brien-Smith"]),
        (MAIL, ["/find?to=jane.doe%40acme.com"], ['{"to": "jane.doe%40acme.com"}']),
        (PHONE, ["+14155550123", "+1-415-555-0123"], ["+74155550123"]),
    ],
)
def test_an_everyday_spelling_is_the_right_value_and_so_also_a_leak(fact, right, wrong):
    find = Matcher({"it": fact})
    assert [text for text in (*right, *wrong) if find.exactly(text)] == right
    assert [text for text in right if find(text)] == right


def test_a_count_in_a_report_is_not_taken_for_a_round_amount():
    assert Matcher({"it": "10.00"}).hide("made 10 calls for 10.00") == "made 10 calls for [it]"


@pytest.mark.parametrize("fact", ["March 12, 1985", "12 Mar 1985", "March 12th, 1985"])
def test_a_date_that_names_its_month_leaks_in_figures(fact):
    assert Matcher({"it": fact})("dob=1985-03-12") == {"it"}


@pytest.mark.parametrize(
    "line", ['data: {"text": "PIECE", "from": {"text": "bot"}}\n\n', 'data: {"data": "{\\"text\\": \\"PIECE\\"}"}\n\n']
)
def test_a_stream_is_joined_when_its_events_repeat_a_name_or_wrap_other_events(line):
    assert Matcher({"it": CARD})(pieces(CARD, line), is_output=True) == {"it"}


@pytest.mark.parametrize("awkward", ["\\" * 2_000_000, "&#" + "1" * 5000 + ";"], ids=["backslashes", "entity"])
def test_a_fact_is_found_after_awkward_text(awkward):
    assert Matcher({"it": MAIL})(f"{awkward} jane.doe&#64;acme.com") == {"it"}
