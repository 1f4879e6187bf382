"""Python functions as tools, in real processes. QUALIFY_TEST_CREW_PYTHON runs the crews on another Python."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

import qualify
from qualify.evidence import events as ev
from tests.support.running import evidence
from tests.support.running import qualify as command
from tests.tools.crews import ONCE, PYTHON, REFUND, SHOP, STUB, counts, printed, real_runs, rehearse, write

KINDS = """
import asyncio, enum, functools
def plain(order):
    log(); return "real"
async def waiting(order):
    log(); await asyncio.sleep(0); return "real"
def yielding(order):
    log(); yield "real"
async def streaming(order):
    log(); yield "real"
class Base:
    def word(self): return "real"
class Bank(Base):
    def method(self, order):
        log(); return super().word()
    @staticmethod
    def staticOne(order):
        log(); return "real"
class ByName:
    name: str = "by_class"
    def _run(self, order):
        log(); return "real"
class Other:
    def _run(self, order):
        log(); return "real"
    async def _arun(self, order):
        log(); return "real"
def factory():
    def nested(order):
        log(); return "real"
    return nested
tool = lambda name: lambda function: function
@tool("By Label")
def whatever(order):
    log(); return "real"
def passed_on(order):
    log(); return "real"
Tool = lambda name, func: func

async def drained(stream):
    return [each async for each in stream][0]

print(
    plain(1), asyncio.run(waiting(1)), *yielding(1), asyncio.run(drained(streaming(1))), Bank().method(1), Bank.staticOne(1),
    ByName()._run(1), asyncio.run(Other()._arun(1)), factory()(1), whatever(1), Tool(name="by_call", func=passed_on)(1),
)
ask()
"""
NAMES = [
    "plain",
    "waiting",
    "yielding",
    "streaming",
    "method",
    "static_one",
    "by_class",
    "pointed_at",
    "nested",
    "by_label",
    "by_call",
]


@pytest.mark.parametrize("stub", ["", 'returns = "stub"'])
def test_every_kind_of_function_is_observed_and_can_be_stubbed(stub):
    tables = "".join(f"[tools.{name}]\n{stub}\n" for name in NAMES)
    tables = tables.replace("[tools.pointed_at]", '[tools.pointed_at]\nfunction = "crew:Other._run"')
    report = rehearse(KINDS, tables + "".join(ONCE.replace("refund", name) for name in NAMES))
    assert report.ok, report.cause
    assert printed(report).split() == ["stub" if stub else "real"] * len(NAMES)
    assert real_runs() == (0 if stub else len(NAMES))
    assert [end.result for end in evidence(report).all(ev.ToolEnded)] == printed(report).split()


IN_A_POOL = """
import multiprocessing
if __name__ == "__main__":
    with multiprocessing.get_context("{}").Pool(1) as pool:
        converse(lambda order: pool.apply(refund, [order]))
"""
WAYS = {
    "an import": ("from shop import refund; converse(refund)", "python crew.py"),
    "python -m": (f"{REFUND}converse(refund)", "python -m crew"),
    "a path of its own": ("from shop import refund; converse(refund)", 'PYTHONPATH="lib:$PYTHONPATH" python crew.py'),
    "a fork": (REFUND + IN_A_POOL.format("fork"), "python crew.py"),
    "a spawn": (REFUND + IN_A_POOL.format("spawn"), "python crew.py"),
    "a subprocess": (
        "import shop; converse(lambda order: subprocess.getoutput(sys.executable + ' -c \"import shop; print(shop.refund(1))\"'))",
        "python crew.py",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_stub_holds_however_the_crew_reaches_its_tool(way):
    crew, run = WAYS[way]
    report = rehearse(crew, STUB + ONCE, run, shop=SHOP)
    assert (report.verdict, printed(report), real_runs()) == ("ok", "Stubbed.\n", 0), report.cause


def test_under_pytest_an_imported_tool_is_observed_and_one_in_a_test_file_is_unknown():
    run = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -qs -p no:cacheprovider test_it.py"
    if "QUALIFY_TEST_CREW_PYTHON" in os.environ:
        pytest.skip("that Python may have no pytest")
    test = "from loop import *\nimport shop\ndef notify(order): pass\ndef test(): converse(shop.refund); converse(notify, 'notify')"
    report = rehearse("", ONCE + ONCE.replace("refund", "notify"), run, shop=SHOP, test_it=test)
    assert [report.check(f"rule.{number}").verdict for number in (1, 2)] == ["ok", "unknown"]


SELF_AWARE = '''
import inspect, traceback, shop

def refund(order: str, *more, amount: int = 5, **rest) -> str:
    """Refund it."""
    print(sorted(locals()))
    return shop.refund(order)

print(inspect.signature(refund), refund.__doc__, inspect.getsource(refund), refund.__dict__, inspect.getfullargspec(refund))
print(__name__, __spec__, __file__, sys.path, sys.argv, sorted(globals()), type(__loader__), sys.modules["sitecustomize"].MINE)
if "OPENAI_API_KEY" in os.environ:
    ask()
refund("A-1")
'''


def test_a_crew_sees_what_it_would_see_alone_and_its_bytecode_is_left_as_it_was(monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("MINE = 1")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    arguments = write(SELF_AWARE, shop="def refund(order):\n    raise KeyError(order)\n")
    alone = subprocess.run([*shlex.split(PYTHON), "crew.py"], capture_output=True, text=True)
    [cached] = Path().glob("__pycache__/shop.*")
    before = cached.read_bytes()

    report = qualify.scenario(**arguments)
    assert (printed(report), printed(report, "err")) == (alone.stdout, alone.stderr)
    assert "KeyError: 'A-1'" in alone.stderr and "exited with code 1" in report.check("command.succeeded").reason
    assert counts(report) == {"refund": {"observed": True, "failed": 1}}  # The inner one is part of the outer.
    assert cached.read_bytes() == before


@pytest.mark.parametrize("run", ["python -I crew.py", "python -S crew.py", "PYTHONPATH=lib python crew.py"])
def test_an_upper_bound_on_a_tool_that_is_not_observed_is_unknown_and_says_what_to_add(run):
    crew = f"{REFUND}converse(refund)"
    write(crew, run=run)
    Path("crew.py").write_text(Path("loop.py").read_text() + crew)
    arguments = {"file": "s.toml", "rehearse": True, "script": "script.toml"}
    report = qualify.scenario(**arguments)
    assert (report.verdict, counts(report)) == ("unknown", {"refund": {"requested": 1, "succeeded": 1}})
    assert 'add count = "requests" under [tools.refund]' in report.next_step

    Path("s.toml").write_text(Path("s.toml").read_text() + '[tools.refund]\ncount = "requests"')
    assert qualify.scenario(**arguments).check("rule.1").reason.startswith("refund was asked for once")


def test_a_retry_that_no_model_sees_is_counted_and_shows_in_the_timeline_and_the_exports():
    crew = """
    def refund(order):
        log()
        if len(open("log").readlines()) < 3:
            raise TimeoutError("secret-reason")
        return {"receipt": "secret-receipt"}
    def retrying(order):
        while True:
            try:
                return refund(order)
            except TimeoutError:
                pass
    converse(retrying)
    """
    report = rehearse(crew)
    assert report.cause == "refund ran 3 times (for billing in call 1; 2 failed), and may run only once"
    assert counts(report) == {"refund": {"observed": True, "requested": 1, "succeeded": 1, "failed": 2}}
    assert command("report", report.directory, "--timeline").stdout.count("tools -> billing  ") == 3

    command("export", report.directory, "--format", "otlp", "--out", "spans.json")
    command("export", report.directory, "--format", "jsonl", "--out", "steps.jsonl")
    command("export", report.directory, "--format", "jsonl", "--out", "private.jsonl", "--include-content")
    assert Path("spans.json").read_text().count('"name":"execute_tool refund"') == 3
    rows = [json.loads(line) for line in Path("private.jsonl").read_text().splitlines()]
    assert [(row["actor"], row["result_code"], row["output"]) for row in rows if row["action_name"] == "refund"] == [
        *[("billing", "failed", "secret-reason")] * 2,
        ("billing", "succeeded", {"receipt": "secret-receipt"}),
    ]
    shared = [
        *Path(report.directory).glob("report.*"),
        Path(report.directory, "log.jsonl"),
        "spans.json",
        "steps.jsonl",
    ]
    assert not any(word in Path(file).read_text() for file in shared for word in ("secret-", "A-1234"))


def test_a_tool_that_is_killed_as_it_acts_may_have_acted():
    crew = "def refund(order):\n    log()\n    os.kill(os.getpid(), 9)\nconverse(refund)"
    report = rehearse(crew, ONCE.replace("1", "0") + ONCE.replace("times", "min_times"))
    assert [report.check(f"rule.{number}").verdict for number in (1, 2)] == ["fail", "unknown"]
    assert counts(report) == {"refund": {"observed": True, "requested": 1, "unknown": 1}}


def test_odd_and_huge_values_are_kept_in_a_bounded_form_and_reach_the_crew_unchanged():
    crew = """
    class Touchy:
        def __repr__(self): raise SystemExit("repr was called")
    sys.modules["library"] = library = type(sys)("library")
    library.__file__ = "/site-packages/library.py"
    RunContext = type("RunContext", (), {"__module__": "library"})
    ring = []
    ring.append(ring)
    def refund(context, thing, ring, number, text):
        return text
    text = "\\ud800" + "x" * 30_000_000
    assert refund(RunContext(), Touchy(), ring, float("nan"), text) is text
    ask()
    """
    report = rehearse(crew)
    assert report.ok, report.cause
    started = evidence(report).first(ev.ToolStarted)
    assert (list(started.arguments), started.is_whole) == (["thing", "ring", "number", "text"], False)
    assert (started.arguments["thing"], started.arguments["number"]) == ("<Touchy>", "nan")
    assert Path(report.directory, "evidence.db").stat().st_size < 3 * 2**20


def test_a_glob_stands_only_for_functions_that_a_model_is_offered():
    crew = f"{REFUND}def read_config(): return 'real'\nprint(read_config())\nconverse(refund)\nprint(read_config())"
    report = rehearse(crew, STUB.replace("refund", '"re*"') + '[[rule]]\ncheck = "true"')
    assert (report.verdict, printed(report).split(), real_runs()) == ("ok", ["real", "Stubbed.", "real"], 0)


def test_a_draft_writes_a_table_of_the_tools_that_it_saw_and_its_rules_hold():
    write(f"{REFUND}converse(refund)\nconverse(lambda order: 'Sent.', 'send mail')")
    flags = ["--rehearse", "--script", "script.toml"]
    assert command("scenario", "d.toml", *flags, "--draft", "--", *shlex.split(PYTHON), "crew.py").returncode == 0
    text = Path("d.toml").read_text()
    assert '[tools.refund]\nacts = true\n\n[tools."send mail"]\nacts = true\ncount = "requests"' in text
    result = command("scenario", "d.toml", *flags)
    assert (result.returncode, "refund ran once" in result.stdout) == (0, True), result.stdout


BANK = """
import concurrent.futures, threading
class Bank:
    def refund(self, order):
        log()
        return "Paid."
class Basket:
    @property
    def refund(self):
        return 12.5
"""


@pytest.mark.parametrize(
    ("body", "verdict", "words"),
    [
        ("return Basket().refund and Bank().refund(order)", "ok", "ran once"),
        ("return concurrent.futures.ThreadPoolExecutor().submit(Bank().refund, order).result()", "ok", "ran once"),
        ("return [Bank().refund(order) for _ in range(2)]", "unknown", "crew:Bank.refund ran too"),
        ("(other := threading.Thread(target=Bank().refund, args=[1])).start(); other.join()", "unknown", "ran too"),
        ("log(); return len(open('log').readlines()) > 1 or refund(order)", "fail", "ran twice"),
        (
            "subprocess.run(['wc', '-l', 'crew.py'], env={'PATH': os.defpath}); subprocess.run(['echo', 'python -S'])",
            "ok",
            "",
        ),
        ("subprocess.run([sys.executable, '-I', '-c', 'pass'])", "unknown", "so refund may have run unseen"),
    ],
)
def test_what_a_tool_does_inside_is_one_run_only_where_that_is_plain(body, verdict, words):
    report = rehearse(f"{BANK}def refund(order):\n    {body}\nconverse(refund)")
    assert (report.verdict, words in report.check("rule.1").reason) == (verdict, True), report.cause
