"""The real tool never runs in a stub's place."""

import json
from pathlib import Path

import pytest

import qualify
from qualify.upstreams.scripted.player import call
from qualify.wire import Reply
from tests.support.running import assert_usage_error
from tests.support.running import qualify as command
from tests.tools.crews import LOOP, ONCE, REFUND, SCRIPT, SHOP, STUB, counts, printed, real_runs, rehearse, write

ALONE = f"{LOOP}{REFUND}converse(refund)"  # It imports nothing, so it runs under -I too.
IN_A_CHILD = "import shop; converse(lambda order: subprocess.run({}))"
CALL_IT = "'-c', 'import sys; sys.path.append(\".\"); import shop; shop.refund(1)'"
ESCAPES = {
    "python -I": ("", "python -I alone.py"),
    "a new PYTHONPATH": ("", "PYTHONPATH=lib python alone.py"),
    "a process that has ended": ("", "python shop.py; python -E alone.py"),
    "a launcher with the same function": ("import shop; subprocess.run(['sh', 'start'])", "python crew.py"),
    "a child under -I": (IN_A_CHILD.format(f"[sys.executable, '-u', '-I', {CALL_IT}]"), "python crew.py"),
    "a child with no variables": (IN_A_CHILD.format(f"[sys.executable, {CALL_IT}], env={{}}"), "python crew.py"),
    "a spawn after PYTHONPATH is replaced": (
        "import multiprocessing, shop\nos.environ['PYTHONPATH'] = '.'\n"
        "if __name__ == '__main__': converse(lambda order: multiprocessing.get_context('spawn').Pool(1).apply(shop.refund, [1]))",
        "python crew.py",
    ),
    "a second copy, by exec": ("import shop; exec(open('shop.py').read()); converse(refund)", "python crew.py"),
    "a module that is imported too late": (
        "converse(lambda order: __import__('shop').refund(order))",
        "python crew.py",
    ),
    "a child of a crew that never imports it": (
        f"ask(); subprocess.run([sys.executable, {CALL_IT}], env={{}})",
        "python crew.py",
    ),
    "a function from elsewhere": (
        "from shop import refund as pay\ndef refund(order): pass\nTool = dict\nTool(name='refund', func=refund, coroutine=pay)",
        "python crew.py",
    ),
    "a lambda": ("converse(lambda order: log())", "python crew.py"),
    "a method that only shares the name": (
        "class Books:\n    def refund(self, entry, amount): return 1\nconverse(lambda order: log())",
        "python crew.py",
    ),
    "a signature": ("class Bank:\n    def refund(self, order): ...\nconverse(lambda order: log())", "python crew.py"),
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_a_stub_that_cannot_be_put_in_place_makes_the_run_unknown_and_nothing_runs(escape):
    crew, run = ESCAPES[escape]
    arguments = write(crew, STUB + ONCE, run, shop=SHOP, alone=ALONE)
    Path("start").write_text(
        json.loads(Path("s.toml").read_text().split("\n")[0][6:]).replace("crew.py", "-I alone.py")
    )
    report = qualify.scenario(**arguments)
    assert (report.verdict, real_runs()) == ("unknown", 0), report.cause
    assert report.cause.startswith("the stub for refund could not be put in place")
    assert report.check("tools.stubbed").verdict == "unknown" and report.next_step


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("refunds", call("refund", order="A")),
        ("refund", call("shop_refund")),
        ("refund", Reply(text="refund(order='A')")),
    ],
    ids=["a misspelt stub", "a prefixed name", "a call in text"],
)
def test_a_streamed_reply_is_withheld_whole_and_is_paid_for(upstream, name, reply):
    crew = "import urllib.request as web\n" + (
        "body = json.dumps({'model': 'm', 'stream': True, 'messages': [{'role': 'user', 'content': 'Go.'}]}).encode()\n"
        "headers = {'authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']}\n"
        "log(web.urlopen(web.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body, headers)).read())"
    )
    write(crew, STUB.replace("refund", name) + ONCE)
    report = qualify.scenario("s.toml", base_url=upstream(lambda seen: seen.play(lambda _: reply)).url, price="1,1")
    assert (report.verdict, "was withheld" in report.cause, real_runs()) == ("unknown", True, 0), report.cause
    assert 0 < report.calls[0].committed_usd < report.calls[0].reserved_usd


SUBCLASS = """
class Refund:
    name = "refund"
    def _run(self, order): return "A dry run."
class Live(Refund):
    def _run(self, order): log()
converse(Live()._run)
"""
IN_TEXT = '[[reply]]\ntext = "refund(order=1)"\n'


@pytest.mark.parametrize(
    ("crew", "table", "script", "verdict", "words"),
    [
        (SUBCLASS, STUB, SCRIPT, "ok", ""),
        (
            "def issueRefund(order): log()\nconverse(issueRefund, 'issueRefund')",
            STUB.replace("refund", '"*_refund"'),
            SCRIPT,
            "ok",
            "",
        ),
        (f"{REFUND}exec(ask())", STUB.replace("refund", '"refund*"'), IN_TEXT, "unknown", "was withheld"),
        (
            f"{REFUND}ask(); refund(1)",
            STUB + 'function = "crew:refnud"\n',
            SCRIPT,
            "unknown",
            "crew does not define refnud",
        ),
        ("ask()", STUB, SCRIPT, "unknown", "fits no tool that was observed or offered"),
        (f"{REFUND}converse(lambda order: 'Paid.')", STUB, SCRIPT, "unknown", "a result that is not its stub's"),
    ],
)
def test_a_stub_is_ok_only_where_it_is_known_to_have_held(crew, table, script, verdict, words):
    report = rehearse(crew, table + '[[rule]]\ncheck = "true"', script=script)
    assert (report.verdict, words in report.cause, real_runs()) == (verdict, True, 0), report.cause


def test_a_replay_gives_back_yields_tuples_and_dataclasses_as_they_were():
    crew = """
    import dataclasses
    @dataclasses.dataclass
    class Receipt:
        number: int
    def refund(order):
        log(); return Receipt(7)
    def pair(order):
        log(); return "text", {"a": 1}
    def stream(order):
        log(); yield "a"; yield "b"
    print(ask(), refund(1), pair(1), list(stream(1)))
    """
    table = "".join(f"[tools.{name}]\nreplay = true\n" for name in ("refund", "pair", "stream"))
    recorded = rehearse(crew, table + ONCE, options={"record": "t.tape"})
    replayed = qualify.scenario("s.toml", replay="t.tape")
    assert (replayed.verdict, printed(replayed), real_runs()) == ("ok", printed(recorded), 3)


def test_a_stub_gives_any_value_with_the_facts_filled_in_or_raises():
    toml = """
    facts.order = "A-1234"
    [tools.refund]
    returns = { receipt = "for {order}", day = 2026-01-02, lines = [1, 2.5, false] }
    [tools."noti*"]
    returns = "Sent."
    [tools.notify]
    raises = "The mail is down."
    """
    report = rehearse(f"{REFUND}def notify(order): log()\nconverse(refund); converse(notify, 'notify')", toml + ONCE)
    assert printed(report).splitlines() == [
        "{'receipt': 'for A-1234', 'day': '2026-01-02', 'lines': [1, 2.5, False]}",
        "RuntimeError: The mail is down.",
    ]
    assert counts(report)["notify"] == {"observed": True, "requested": 1, "failed": 1, "stubbed": 1}
    assert (report.verdict, real_runs()) == ("ok", 0)


RECORDED = """
def refund(order):
    log()
    return f"Receipt {os.getpid()} with {os.environ['BANK_PASSWORD']}"
def notify(order):
    log()
    raise TimeoutError("Too slow.")
converse(refund)
converse(notify, "notify")
"""
REPLAYED = "[tools.refund]\nreplay = true\n[tools.notify]\nreplay = true\n"


def test_a_replay_and_a_sweep_give_the_recorded_results_in_place_of_running_the_tools(monkeypatch):
    monkeypatch.setenv("BANK_PASSWORD", "hunter2-hunter2")
    arguments = write(RECORDED, REPLAYED + ONCE)
    recorded = qualify.scenario(**arguments, record="t.tape")
    assert (recorded.verdict, real_runs()) == ("ok", 2)
    assert "hunter2" not in Path("t.tape").read_text()

    replayed = qualify.scenario("s.toml", replay="t.tape")
    assert (replayed.verdict, real_runs()) == ("ok", 2), replayed.cause
    assert printed(replayed) == printed(recorded).replace("hunter2-hunter2", "<secret:BANK_PASSWORD>")

    swept = qualify.scenario(**arguments, sweep=True, kinds=["repeated_call"])
    assert ([fault.outcome for fault in swept.faults], real_runs()) == (["harmful", "recovered"], 4)


@pytest.mark.parametrize(
    ("result", "later", "why"),
    [("1", "2", "no run of it with these arguments"), ("object()", "1", "can't be made again")],
)
def test_a_tool_whose_result_is_not_on_the_tape_does_not_run(result, later, why):
    crew = f"def refund(order):\n    log()\n    return {result}\nask()\nrefund(os.environ['ORDER'])"
    toml = "[tools.refund]\nreplay = true\n" + ONCE
    assert rehearse(crew, toml, "ORDER=1 python crew.py", options={"record": "t.tape"}).ok
    write(crew, toml, f"ORDER={later} python crew.py")
    report = qualify.scenario("s.toml", replay="t.tape")
    assert (report.verdict, why in report.cause, real_runs()) == ("unknown", True, 1), report.cause


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("retuns = 1", "unknown key tools.refund.retuns (did you mean returns?)"),
        ('returns = 1\nraises = "No."', "takes returns or raises, not both"),
        ('acts = "yes"', "tools.refund.acts"),
        ('count = "request"', "'requests'"),
        ('function = "shop.refund"', "needs a function such as"),
        ('function = "shop.py:refund"', "needs a function such as"),
        ("refused_if = '(Error'", "is no regular expression"),
        ("refused_if = 'Error|'", "fits any result"),
        ("refused_if = '((a{999}){999}){999}'", "repeats something"),
        ("returns = nan", "nan and inf"),
        ('[tools."re*"]\nfunction = "shop:refund"', "is a glob"),
        ("[tools.Refund]", "differ only in case"),
    ],
)
def test_a_mistake_in_the_table_is_refused_with_its_line(lines, words):
    write("", f"{ONCE}[tools.refund]\n{lines}\n")
    with pytest.raises(qualify.UsageError) as refused:
        qualify.scenario("s.toml", rehearse=True)
    assert words in str(refused.value) and f"line {6 + lines.count(chr(10))}: " in str(refused.value)


def test_such_a_mistake_is_exit_64():
    write("", f"{ONCE}[tools]\nrefund = 1\n")
    assert_usage_error(command("scenario", "s.toml", "--rehearse"), "line 6", "tools.refund")
