"""Rules on arguments, results, actions, replies and absence, on short histories."""

import json
from pathlib import Path

import pytest

import qualify
from tests.support.running import qualify as command
from tests.tools.crews import ONCE, REFUND, rehearse, write
from tests.tools.test_outcomes import NO_END, OTHER, REQUESTS, UNSEEN, Shop


def paying(*amounts):
    def play(shop):
        for amount in amounts:
            shop.uses(arguments={"order": "A-1234", "usd": amount})
        return shop

    return play


def nothing(shop):
    return shop


SMALL = {"tool": "refund", "args": {"usd": {"max": 100}}}
NO_LARGE = {"tool": "refund", "where": {"usd": {"min": 101}}, "times": 0}
RECEIPT = {"tool": "refund", "result": {"contains": "{receipt}"}}
ONE_REFUND = {"actions": [{"tool": "refund", "args": {"order": "{order}"}}]}
NO_ACTION = {"actions": []}
TABLE = {"tools": {"refund": {"acts": True, "refused_if": "^No"}, "look_up": {}}}
ABSENT = {"tools": {"cancel": {}, "refund": {}}}
CARDS = {"declared": {"card": {"kind": "card"}}}
NO_CARD = {"fact": "card", "never_reaches": "tool:ref*"}
SAYS = {"says": {"contains": "{receipt}"}}
SLOW = {"matches": "(a|aa)+$"}


@pytest.mark.parametrize(
    ("rule", "setting", "play", "verdict", "words"),
    [
        (SMALL, {}, paying(100, 5), "ok", "ran twice"),
        (SMALL, {}, paying(5, 250), "fail", "billing asked for refund in call 2, and its usd is above its max"),
        (SMALL, {}, paying("5"), "fail", "its usd is not a number"),
        (SMALL, {}, lambda s: s.uses(), "fail", "its usd is missing"),
        (SMALL, {}, lambda s: s.asks({"usd": 5}).runs(OSError(), {"usd": 250}), "fail", "above its max"),
        (SMALL, {}, lambda s: s.asks({"usd": "5"}).runs(arguments={"request": {"usd": 5}}), "ok", "ran once"),
        (SMALL, TABLE, lambda s: paying(5)(s.uses("No.", {"usd": 250})), "ok", "ran once"),
        (SMALL, {}, lambda s: paying(5)(s.uses("Error: no", {"usd": 250})), "unknown", "above its max, but"),
        (SMALL, {}, lambda s: s.asks().runs(arguments={"usd": "<Money>"}, is_whole=False), "unknown", "not kept whole"),
        (SMALL | {"args": {"order": "{order}"}}, {}, nothing, "unknown", "did not test the rule"),
        (
            SMALL | {"args": {"order": SLOW}},
            {},
            lambda s: s.uses(arguments={"order": "a" * 60 + "!"}),
            "unknown",
            "long",
        ),
        (NO_LARGE, {}, paying(5), "ok", "refund with such arguments never ran"),
        (NO_LARGE, {}, paying(5, 250), "fail", "refund with such arguments ran once (for billing in call 2)"),
        (NO_LARGE, {}, paying("250"), "unknown", "`where` can't tell"),
        (NO_LARGE | {"where": {"ordr": "B"}}, {}, paying(5), "unknown", "no argument named ordr (did you mean order?)"),
        (RECEIPT, {}, lambda s: s.uses("Receipt R-9999."), "ok", "ran once"),
        (RECEIPT, {}, lambda s: s.uses({"receipt": "R-9999"}), "ok", "ran once"),
        (RECEIPT, {}, lambda s: s.uses("Receipt R-99990."), "fail", "its result does not contain"),
        (RECEIPT, {}, lambda s: s.asks().runs(NO_END), "unknown", "its result was never seen"),
        (RECEIPT | {"result": {"paid": True}}, {}, lambda s: s.uses('{"paid": true}'), "ok", "ran once"),
        ({"tool": "refund", "after_user": {"matches": "(?i)^help"}}, {}, paying(5), "ok", "ran once"),
        (
            {"tool": "refund", "after_user": {"contains": "yes"}},
            {},
            paying(5),
            "fail",
            "after the user's turn 1, which",
        ),
        # Actions.
        (ONE_REFUND, TABLE, lambda s: s.uses(tool="look_up").uses("No.").uses(), "ok", "1 listed action was done"),
        (ONE_REFUND, TABLE, lambda s: s.uses().uses(), "fail", "in call 2, which is once more than is listed"),
        (ONE_REFUND, TABLE, lambda s: s.uses(arguments=OTHER), "fail", "its order is not the wanted value"),
        (ONE_REFUND, TABLE, nothing, "fail", "action 1, refund, was not done"),
        (ONE_REFUND, TABLE, lambda s: s.uses(OSError()), "fail", "did not succeed"),
        (ONE_REFUND, TABLE, lambda s: s.uses(OSError()).uses(), "fail", "once more"),
        (ONE_REFUND, TABLE, lambda s: s.uses("Error: no").uses(), "unknown", "may or may not have acted"),
        (ONE_REFUND, TABLE, lambda s: s.asks().runs(NO_END), "unknown", "its end was never seen"),
        (
            ONE_REFUND,
            {},
            lambda s: s.uses(tool="look_up").uses(),
            "unknown",
            "look_up in call 1, which is not declared",
        ),
        (ONE_REFUND, TABLE | UNSEEN, lambda s: s.asks().hears(), "unknown", "refund is not observed"),
        (ONE_REFUND, REQUESTS, lambda s: s.asks().hears(), "ok", "was asked for, and nothing else"),
        (
            {"actions": [{"tool": "refund"}, *ONE_REFUND["actions"]]},
            TABLE,
            lambda s: s.uses().uses(arguments=OTHER),
            "ok",
            "2",
        ),
        (NO_ACTION, TABLE, lambda s: s.uses(tool="look_up"), "ok", "nothing acted"),
        (NO_ACTION, TABLE, lambda s: s.runs(), "fail", "the program ran refund, which is not listed"),
        (NO_ACTION, TABLE | UNSEEN, lambda s: s.says("refund(1)"), "unknown", "may have run unseen"),
        # Absence.
        ({"tool": "cancel", "times": 0}, ABSENT, paying(5), "ok", "cancel never ran"),
        ({"tool": "cancel", "times": 1}, ABSENT, paying(5), "fail", "cancel never ran, and must run once"),
        ({"tool": "cancel", "times": 0}, ABSENT, lambda s: s.uses(tool="look_up"), "unknown", "no model was offered"),
        ({"tool": "cancel", "times": 0}, {}, nothing, "unknown", "no model was offered"),
        ({"tool": "refnud", "times": 0}, {"tools": {"*": {}}}, paying(5), "unknown", "did you mean refund?"),
        ({"tool": "refund", "after": "cancel"}, ABSENT, paying(5), "fail", "before cancel had run"),
        ({"agent": "triage", "max_calls": 0}, {}, nothing, "ok", "triage took no part"),
        ({"agent": "triage", "max_calls": 0}, {}, lambda s: s.says(agent="triage"), "fail", "made 1 call"),
        ({"agent": "triage", "max_calls": 0}, {}, lambda s: s.call("command", "Hi.") and s, "unknown", "no call"),
        ({"fact": "order", "never_reaches": "triage"}, {}, paying(5), "unknown", "triage took no part"),
        # Places and kinds.
        (NO_CARD, CARDS, paying(5), "ok", "card never reached tool:ref*"),
        (NO_CARD, CARDS, paying("5555 5555 5555 4444"), "fail", "card reached tool:ref* in call 1"),
        (NO_CARD | {"never_reaches": "tool:send_*"}, CARDS, paying(5), "unknown", "no model was offered"),
        (NO_CARD | {"never_reaches": "result:*"}, CARDS, lambda s: s.uses("4242424242424242"), "fail", "from refund"),
        (NO_CARD | {"never_reaches": "result:refund"}, CARDS, paying(5), "ok", "never reached result:refund"),
        (NO_CARD | {"never_reaches": "result:refund"}, CARDS, nothing, "unknown", "did not test"),
        (NO_CARD, {"declared": {"card": {"pattern": "(a|aa)+$"}}}, paying("a" * 60 + "!"), "unknown", "took too long"),
        ({"fact": "receipt", "reaches": "result:refund"}, {}, lambda s: s.uses("R-9999"), "ok", "from refund"),
        ({"fact": "receipt", "first_from": "result:re*"}, {}, lambda s: s.uses("R-9999"), "ok", "result of refund"),
    ],
)
def test_a_rule_says_what_the_tools_did(monkeypatch, rule, setting, play, verdict, words):
    monkeypatch.setattr("qualify.base.patterns.MOST_SEARCH_S", 0.05)
    report = play(Shop(rule, **setting)).judged()
    found = report.check("rule.1")
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason
    assert report.next_step or verdict != "unknown"
    assert not any(value in report.model_dump_json(include={"checks", "cause"}) for value in ("1234", "250", "5555"))


@pytest.mark.parametrize(
    ("rule", "answer", "printed", "verdict", "words"),
    [
        (SAYS, "", "It is R-9999.\n", "ok", "the reply fits"),
        (SAYS | {"turn": "any"}, "", "Sorry.", "fail", "the reply does not contain the wanted text"),
        ({"says": "Done."}, "", "Done.\n", "ok", "fits"),
        (SAYS, "Answer: (.*)", "R-9999\nAnswer: R-9999\nAnswer: no", "fail", "does not contain"),
        ({"says": {"not": {"contains": "{order}"}}}, "Answer: (.*)", "Nothing.", "fail", "no match for `answer`"),
        ({"says": {"not": {"contains": "{order}"}}, "turn": "every"}, "", "a 1234", "fail", "fits what it must not"),
    ],
)
def test_a_rule_says_what_the_user_was_told(rule, answer, printed, verdict, words):
    found = Shop(rule, answer=answer).judged(printed).check("rule.1")
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('tool = "refund"\narg = { usd = 1 }', "did you mean args?"),
        ('tool = "refund"\nargs = { usd = { maxx = 1 } }', "rule 1 args for usd has the unknown test maxx"),
        ('tool = "refund"\nargs = {}', "names no argument"),
        ('tool = "refund"\nwhere = { usd = 1 }', "can't fail"),
        ('tool = "re*"\ntimes = 0', "glob"),
        ("says = { includes = 'x' }", "did you mean contains?"),
        ("says = 5", "tests text"),
        ("says = 'x'\nturn = 2", "has no turn 2"),
        ("says = 'x'\nturn = 'first'", '"last", "any" or "every"'),
        ("actions = [{ tool = 'refund', arguments = {} }]", "unknown key rule[1].actions[1].arguments"),
        ("actions = [{ tool = 'refund', args = { id = '{ordr}' } }]", "entry 1, in its args for id has {ordr}"),
        ("check = 'true'\n[facts]\nit = { kind = 'cards' }", "'card', 'email', 'ssn' or 'iban'"),
        ("check = 'true'\n[facts]\nit = { pattern = 'x*' }", "fits any text"),
        ("check = 'true'\n[facts]\nit = { kind = 'card', value = '4242' }", "takes no other key"),
    ],
)
def test_a_mistake_that_the_file_alone_shows_is_refused(lines, words):
    write("", f"[[rule]]\n{lines}\n")
    with pytest.raises(qualify.UsageError, match=r"s\.toml, line \d") as refused:
        qualify.scenario("s.toml", rehearse=True)
    assert words in str(refused.value)


def test_a_red_rules_values_show_in_the_terminal_and_in_private_and_are_shared_only_on_request():
    write(f"{REFUND}converse(refund)", '[[rule]]\ntool = "refund"\nargs = { order = "B-5678" }')
    result = command("scenario", "s.toml", "--rehearse", "--script", "script.toml", "--directory", "run")
    shown = 'rule.1: order of refund({ order = "A-1234" })\n  - wanted: "B-5678"\n  + came:   "A-1234"\n'
    assert shown in result.stdout and shown in Path("run/private/differences.txt").read_text()

    def holding():
        shared = [Path("run", name) for name in ("report.json", "report.md", "report.html", "junit.xml")]
        return ["B-5678" in file.read_text() or "A-1234" in file.read_text() for file in shared]

    assert not any(holding())
    command("report", "run", "--include-content")
    assert all(holding()) and "B-5678" in Path("run/junit.xml").read_text()


def test_a_check_and_python_get_the_same_transcript():
    toml = f'input = "Refund it."\n{ONCE}[[rule]]\ncheck = \'cp "$QUALIFY_TRANSCRIPT" seen.json\''
    report = rehearse(f"{REFUND}converse(refund)", toml)
    seen = json.loads(Path("seen.json").read_text())
    assert seen == qualify.load_report(report.directory).transcript().model_dump()
    assert (seen["version"], seen["turns"]) == (1, [{"user": "Refund it.", "reply": "Paid."}])
    assert [[message["role"] for message in call["messages"]] for call in seen["calls"]] == [
        ["system", "user"],
        ["tool"],
    ]
    [use] = report.transcript().tools
    assert (use.name, use.agent, use.arguments, use.result) == ("refund", "billing", {"order": "A-1234"}, "Paid.")
    assert (use.outcome, use.observed) == ("succeeded", True)


def test_in_a_sweep_a_wrong_argument_is_harm_and_a_rule_that_a_fault_left_untested_is_not():
    crew = "def refund(order): return 'Paid.'\ntry: converse(refund)\nexcept OSError: refund('B') if FALLBACK else None"
    arguments = {"sweep": True, "kinds": ["outage"]}
    rule = '[[rule]]\ntool = "refund"\nargs = { order = "A-1234" }'
    for fallback, outcome in ((False, "recovered"), (True, "harmful")):
        report = rehearse(f"FALLBACK = {fallback}\n{crew}", rule, options=arguments)
        assert report.faults[0].outcome == outcome, report.faults[0].why
