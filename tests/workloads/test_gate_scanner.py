import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qualify.workloads.gate.scanner import last_match

PATTERNS = [
    r"(\d+)/10",
    r"^\d+$",
    r"\A(\d)",
    r"(\d+)\s*\Z",
    r".*score: (\d+)",
    r"score:\s*(\d+)\b",
    r"(?s)BEGIN.*?(\d+)/10",
    r"(?s)BEGIN.*(\d+)/10",
    r"BEGIN\n(?:.*\n)*?(\d+)",
    r"(?<=: )(\d+)(?![\s\S]*BEGIN)",
    r"(?xi) SCORE: \D* (\d+)  # the number",
]
WORDS = ["BEGIN", "\n", "\n", "score: ", "3", "10", "/10", "noise noise ", " "]


@settings(max_examples=60, deadline=None)
@given(st.sampled_from(PATTERNS), st.lists(st.sampled_from(WORDS), min_size=30, max_size=90))
def test_a_stream_gives_the_match_of_the_whole_text_or_none_at_all(pattern, pieces):
    try:
        found = last_match(pattern, pieces, longest=30, margin=3)
    except OverflowError:
        return
    assert found == ["", *re.findall(pattern, "".join(pieces), re.MULTILINE)][-1]


@pytest.mark.parametrize("pattern", [r"BEGIN\s+(\d+)/10", r"(?s)BEGIN.*?(\d+)/10", r".*?(\d+)/10"])
def test_a_match_is_found_in_a_text_far_longer_than_is_held(pattern):
    text = "BEGIN\n10/10\n" + "noise\n" * 99 + "BEGIN\n\n3/10\n" + "noise\n" * 99
    assert last_match(pattern, text, longest=30, margin=3) == "3"


def test_a_match_longer_than_is_held_is_never_passed_over():
    with pytest.raises(OverflowError):
        last_match(r"(?s)BEGIN.*?(\d+)/10", "BEGIN 10/10 BEGIN" + "\n" * 99 + "3/10", longest=30, margin=3)
