"""The language of tests, on short values."""

import itertools
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qualify.base.pairing import as_bits, pair_up
from qualify.value_tests import compile_test, mistake_in_a_test

VALUES = {"order": "A-1234", "limit": "1,250.00", "id": "007", "flag": "TRUE", "odd": "a.c("}


def written(text):
    return tomllib.loads(f"test = {text}")["test"]


@pytest.mark.parametrize(
    ("test", "fitting", "others"),
    [
        ("100", [100, 100.0], [101, "100", True, None, [100]]),
        ("true", [True], [1, "true"]),
        ('"{order}"', ["A-1234"], ["a-1234", "A-12345"]),
        ('"{limit}"', [1250, "1,250.00"], [125000]),
        ('"{id}"', ["007"], [7]),
        ('"{flag}"', [True], [1, False]),
        ('"1250"', ["1250"], [1250]),
        ('"{{order}}"', ["{order}"], ["A-1234"]),
        ("{ a = 1, b = { c = 2 } }", [{"a": 1, "b": {"c": 2, "d": 3}, "e": 4}], [{"a": 1}, {"a": 1, "b": 2}, 1]),
        ("[1, { min = 2 }]", [[1, 2]], [[2, 1], [1, 2, 3], [1], "12"]),
        ("{ equals = { max = 1 } }", [{"max": 1}], [1]),
        ('{ min = 1, max = "{limit}" }', [1, 1250.0], [0.99, 1250.01, "5", True, None, float("nan")]),
        ('{ one_of = ["a", { min = 5 }] }', ["a", 6], ["b", 4]),
        ('{ contains = "{order}" }', ["for a1234.", 'is \\"A-1234\\"'], ["A-12345", "QS0xMjM0", ["A-1234"], 1234]),
        ('{ contains = "4" }', ["You have 4 bags.", "$4.00"], ["14 bags", "4.5", "B4"]),
        ("{ contains = 481.5 }", ["$481.50"], ["4815"]),
        ('{ contains = "no" }', ["No."], ["know"]),
        ('{ contains = "?" }', ["Why?"], ["Why"]),
        ('{ not = { contains = "hunter2-secret" } }', ["fine"], ["HUNTER2 secret", "aHVudGVyMi1zZWNyZXQ=", 5]),
        ("{ matches = '^{odd}$' }", ["a.c("], ["abc(", 5]),
        ("{ any_order = [{ min = 1 }, 1] }", [[1, 2], [2, 1]], [[2, 2], [1], [1, 1, 1]]),
        ("{ not = { min = 100 } }", [99], [100, "250", None]),
        ("{ not = 123 }", [124, "abc"], [123, "123", [123]]),
        ('{ not = { one_of = [123, "x"] } }', ["y"], ["x", "123"]),
    ],
)
def test_a_test_tells_the_values_that_fit(test, fitting, others):
    assert mistake_in_a_test(written(test), VALUES) == ""
    differs = compile_test(written(test), VALUES)
    assert [value for value in fitting if differs(value)] == []
    assert [value for value in others if not differs(value)] == []


def test_a_difference_says_where_and_keeps_the_values_apart_from_its_words():
    found = compile_test(written("{ legs = [{}, { seats = { max = 2 } }] }"), {})({"legs": [{}, {"seats": 9}]})
    assert found[:4] == ("is above its max", {"max": 2}, 9, ("legs", 1, "seats"))


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("{ maxx = 1 }", "unknown test maxx (did you mean max?)"),
        ("{ min = 1, Maximum = 2 }", "did you mean max?"),
        ("{ a = [{ not = { contain = 'x' } }] }", "did you mean contains?"),
        ("{ min = 2, max = 1 }", "can't pass"),
        ("{ max = '100' }", "not a number"),
        ("{ max = '{order}' }", "not a number"),
        ("{ one_of = [] }", "needs a list"),
        ("{ contains = '' }", "not one text"),
        ("{ contains = ['a', 'b'] }", "not one text"),
        ("{ matches = '(' }", "no regular expression"),
        ("{ matches = 'yes|' }", "fits any text"),
        ("'{ordre}'", "did you mean order?"),
        (f"{{ any_order = {[1] * 1001} }}", "the limit is 1,000"),
    ],
)
def test_a_mistake_is_named(test, words):
    assert words in mistake_in_a_test(written(test), VALUES)


@pytest.mark.parametrize("test", ["{ note = 'x' }", "{ max = 1, currency = 'USD' }", "{ matches = '^(?!.*x)' }"])
def test_an_ordinary_key_is_no_misspelling(test):
    assert mistake_in_a_test(written(test), VALUES) == ""


scalars = st.one_of(st.integers(0, 3), st.booleans(), st.sampled_from(["a", "b"]))
keys = st.sampled_from("xy")
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=5)


def _tests(inner):
    lists = st.lists(inner, max_size=3)
    operators = {"min": st.integers(0, 3), "max": st.integers(0, 3), "any_order": lists, "one_of": lists.filter(len)}
    return lists | st.dictionaries(keys, inner) | st.one_of(st.fixed_dictionaries({k: v}) for k, v in operators.items())


def fits(test, value):
    """The same language, by brute force."""
    match test:
        case {"min": least}:
            return type(value) is int and value >= least
        case {"max": most}:
            return type(value) is int and value <= most
        case {"one_of": tests}:
            return any(fits(each, value) for each in tests)
        case {"any_order": tests}:
            return any(fits(list(order), value) for order in itertools.permutations(tests))
        case dict():
            return isinstance(value, dict) and all(key in value and fits(test[key], value[key]) for key in test)
        case list():
            return isinstance(value, list) and len(value) == len(test) and all(map(fits, test, value))
    return type(test) is type(value) and test == value


@given(st.recursive(scalars, _tests, max_leaves=5), values)
def test_it_agrees_with_brute_force_and_no_value_fits_both_a_test_and_its_opposite(test, value):
    is_fit = compile_test(test, {})(value) is None
    assert is_fit == fits(test, value)
    assert not (is_fit and compile_test({"not": test}, {})(value) is None)
    assert compile_test(value, {})(value) is None


@given(st.lists(st.lists(st.booleans(), min_size=5, max_size=5), max_size=5))
def test_as_many_are_paired_as_can_be(rows):
    pairs = pair_up(list(map(as_bits, rows)))
    most = max(sum(row[at] for row, at in zip(rows, order, strict=False)) for order in itertools.permutations(range(5)))
    assert len(pairs) == len(set(pairs.values())) == most
    assert all(rows[item][partner] for item, partner in pairs.items())
