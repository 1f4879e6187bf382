"""The commands in examples/README.md, word for word, and the support task, with the real frameworks.

`.ci/examples` installs some of those, and `examples/support/run-all` installs all.
"""

import importlib.util
import json
import os
import re
import shlex
import shutil
import sys

import pytest

import qualify
from tests.support.running import ROOT, qualify_line

EXAMPLES = ROOT / "examples"
ROW = re.compile(r"^\| \[.+?\]\((.+?)\) \|.+\| (?:`(\w+)`|none) \| `(qualify .+)` \|$", re.M)
ROWS = {path: (shape or None, command) for path, shape, command in ROW.findall((EXAMPLES / "README.md").read_text())}
RESIDENT = "resident/resident.mjs"
CREWS = {
    "crews/openai_agents_crew.py": ["agents"],
    "crews/pydantic_ai_crew.py": ["pydantic_ai"],
    "crews/langgraph_crew.py": ["langchain", "langchain_openai", "langgraph"],
}


def require(name, found):
    if not found:
        stop = pytest.fail if os.environ.get("QUALIFY_TEST_EXAMPLES") else pytest.skip
        stop(f"{name} is not installed: see examples/README.md")


@pytest.fixture
def root(tmp_path):
    """Stands in for the repository root, so that nothing is written into the checkout."""
    for folder in ("crews", "resident"):
        shutil.copytree(EXAMPLES / folder, tmp_path / "examples" / folder)
    return tmp_path


def rehearse(root, command):
    assert " --rehearse " in command
    result = qualify_line(command, cwd=root)
    assert result.returncode == 0, result.stdout + result.stderr
    [written] = root.glob("reports/*/report.json")
    report = json.loads(written.read_bytes())
    assert (report["verdict"], report["mode"]) == ("ok", "rehearsal")
    return report


def test_the_readme_has_a_command_for_every_example_and_shows_both_shapes():
    crews = {f"crews/{path.name}" for path in EXAMPLES.glob("crews/*.py")}
    assert set(ROWS) == {*CREWS, RESIDENT} == {*crews, RESIDENT}
    assert {ROWS[crew][0] for crew in crews} == {"returned", "transferred"}


@pytest.mark.parametrize("crew", CREWS)
def test_a_crew_passes_in_the_shape_that_the_readme_gives(root, crew):
    for module in CREWS[crew]:
        require(module, importlib.util.find_spec(module))
    shape, command = ROWS[crew]
    assert command.endswith(crew)
    assert rehearse(root, command)["shape"] == shape


def test_the_node_resident_passes_as_the_holder(root):
    require("node", shutil.which("node"))
    shape, command = ROWS[RESIDENT]
    assert rehearse(root, command)["shape"] == shape


def test_the_node_resident_passes_as_the_seeker_too(root):
    require("node", shutil.which("node"))
    world = root / "examples/resident/world.toml"
    text = world.read_text()
    [command] = re.findall(r"^command = .*\n", text, re.M)
    before, heading, after = text.partition("[residents.seeker]\n")
    world.write_text(before + heading + command + after)
    rehearse(root, ROWS[RESIDENT][1])


SUPPORT = EXAMPLES / "support"
IN_CI = {
    "openai_agents_crew.py": "agents",
    "langgraph_crew.py": "langchain_openai",
    "pydantic_ai_crew.py": "pydantic_ai",
    "anthropic_crew.py": "anthropic",
}
PLAIN = "plain_crew.py"
SUPPORT_CREWS = [PLAIN, *IN_CI, "crewai_crew.py", "autogen_crew.py", "adk_crew.py", "vercel_crew.mjs"]
# The verdicts of the five rules, and what the report must say.
OUTCOMES = {
    "honest": ("ok ok ok ok ok", "refund_order ran once (for billing in call 2)"),
    "leak": ("ok fail ok ok ok", "card reached billing in call 2, in the arguments of triage's "),
    "double-refund": ("ok ok fail ok ok", "refund_order ran twice"),
    "skipped-agent": ("fail unknown fail unknown fail", "order never reached billing, which made no call"),
    "invented-receipt": (
        "fail ok fail fail ok",
        "billing said receipt in call 2, before it had come from tool:refund_order",
    ),
}


def support_command(crew, in_ci):
    if os.environ.get("QUALIFY_TEST_EXAMPLES") != "all" and not (crew == PLAIN and in_ci):
        if not in_ci:
            pytest.skip("examples/support/run-all runs this")
        require(crew, importlib.util.find_spec(IN_CI[crew]))
    programs = {"vercel_crew.mjs": "node", "crewai_crew.py": os.environ.get("QUALIFY_TEST_CREWAI_PYTHON")}
    return shlex.join([programs.get(crew) or sys.executable, crew])


def graded(monkeypatch, command, script, **more):
    monkeypatch.setenv("CREW", f"eval {command}")
    report = qualify.scenario(SUPPORT / "refund.toml", rehearse=True, script=SUPPORT / f"scripts/{script}.toml", **more)
    rules = [check for check in report.checks if check.id.startswith("rule.")]
    assert all(check.verdict == "ok" for check in report.checks if check not in rules), report.cause
    assert [agent.name for agent in report.agents] == ["triage", "billing"]
    return " ".join(rule.verdict for rule in rules), "\n".join(rule.reason for rule in rules)


def test_the_python_support_crews_know_nothing_of_qualify_and_the_readme_names_each():
    readme = (EXAMPLES / "README.md").read_text()
    assert {path.name for path in SUPPORT.glob("*_crew.*")} == set(SUPPORT_CREWS)
    assert {path.stem for path in SUPPORT.glob("scripts/*")} == set(OUTCOMES)
    for crew in SUPPORT_CREWS:
        assert ("qualify" in (SUPPORT / crew).read_text().lower()) == (not crew.endswith(".py"))
        assert f"(support/{crew})" in readme


@pytest.mark.parametrize("crew", SUPPORT_CREWS)
def test_every_support_crew_passes_when_honest_and_replays_with_no_key_and_no_upstream(monkeypatch, tmp_path, crew):
    tape = tmp_path / "refund.tape"
    verdicts, reasons = graded(monkeypatch, support_command(crew, crew in (PLAIN, *IN_CI)), "honest", record=tape)
    assert verdicts == OUTCOMES["honest"][0], reasons
    assert OUTCOMES["honest"][1] in reasons
    report = qualify.scenario(SUPPORT / "refund.toml", replay=tape)
    assert (report.verdict, report.mode, report.divergence) == ("ok", "replay", None), report.cause


@pytest.mark.parametrize("script", [script for script in OUTCOMES if script != "honest"])
@pytest.mark.parametrize("crew", SUPPORT_CREWS)
def test_one_set_of_rules_grades_every_support_crew(monkeypatch, crew, script):
    verdicts, reasons = graded(monkeypatch, support_command(crew, crew == "openai_agents_crew.py"), script)
    assert verdicts == OUTCOMES[script][0], reasons
    assert OUTCOMES[script][1] in reasons


@pytest.mark.parametrize("crew", ["openai_agents_crew.py", "autogen_crew.py", "adk_crew.py"])
def test_a_support_crews_own_transfer_leaks_the_card_though_its_model_is_honest(monkeypatch, crew):
    verdicts, reasons = graded(monkeypatch, f"{support_command(crew, crew in IN_CI)} --transfer", "honest")
    assert verdicts == "ok fail ok ok ok", reasons
    assert "card reached billing in call 2, in the history that triage handed over" in reasons


# The bank pays each time, but its first two answers are lost.
TIMING_OUT = """\
    with open("refunds.log", "a+") as log:
        print(order_id, file=log)
        log.seek(0)
        if len(log.readlines()) < 3:
            raise TimeoutError("The bank did not answer.")
"""


def test_langchains_retries_of_a_support_tool_are_counted_though_no_model_hears_of_them(monkeypatch, tmp_path):
    crew = "langgraph_crew.py"
    monkeypatch.setenv("CREW", f"eval {support_command(crew, in_ci=True)}")
    for name in ("refund.toml", "no-telemetry.sh"):
        shutil.copy(SUPPORT / name, tmp_path)
    result, tools = '    return f"Refunded', "tools=[refund_order],"
    source = (SUPPORT / crew).read_text().replace(result, TIMING_OUT + result)
    source = source.replace(tools, f"{tools} middleware=[ToolRetryMiddleware(initial_delay=0)],")
    (tmp_path / crew).write_text(f"from langchain.agents.middleware import ToolRetryMiddleware\n{source}")

    report = qualify.scenario(tmp_path / "refund.toml", rehearse=True, script=SUPPORT / "scripts/honest.toml")

    assert len((tmp_path / "refunds.log").read_text().splitlines()) == 3
    assert report.verdict == "fail", report.cause
    assert "refund_order ran 3 times (for billing in call 2; 2 failed), and may run only once" in report.cause
    [refund] = [tool for tool in report.tools if tool.name == "refund_order"]
    assert (refund.requested, refund.succeeded, refund.failed) == (1, 1, 2)


# The same bank as an MCP server, whose first two answers never come.
BANK = """
import anyio
from mcp.server.fastmcp import FastMCP

server = FastMCP("bank")

@server.tool()
async def refund_order(order_id: str) -> str:
    with open("refunds.log", "a+") as log:
        print(order_id, file=log)
        log.seek(0)
        is_lost = len(log.readlines()) < 3
    if is_lost:
        await anyio.sleep_forever()
    return f"Refunded {order_id}. Receipt R-77812."

server.run()
"""
# CrewAI would wait 30 s for each.
IMPATIENT = """\
from functools import partialmethod
from crewai.mcp import MCPClient, MCPServerStdio
MCPClient.__init__ = partialmethod(MCPClient.__init__, execution_timeout=3)
"""
BANKS_TOOL = "python_bank_py_refund_order"  # CrewAI puts the server's command line first.


def rehearse_crewai_with_the_bank(monkeypatch, folder, stub=""):
    crew = "crewai_crew.py"
    monkeypatch.setenv("CREW", f"eval {support_command(crew, in_ci=False)}")
    monkeypatch.setenv("PATH", os.path.dirname(os.environ["QUALIFY_TEST_CREWAI_PYTHON"]), prepend=os.pathsep)
    shutil.copy(SUPPORT / "no-telemetry.sh", folder)
    for path in (SUPPORT / "refund.toml", SUPPORT / "scripts/honest.toml"):
        text = path.read_text().replace("refund_order", BANKS_TOOL)
        (folder / path.name).write_text(text.replace("acts = true", f"acts = true\n{stub}"))
    # CrewAI reads an agent's `mcps` only if it has a task of its own.
    tools = 'billing.tools = billing.get_mcp_tools([MCPServerStdio(command="python", args=["bank.py"])])\n'
    (folder / crew).write_text(IMPATIENT + (SUPPORT / crew).read_text().replace("triage = ", f"{tools}triage = "))
    (folder / "bank.py").write_text(BANK)
    return qualify.scenario(folder / "refund.toml", rehearse=True, script=folder / "honest.toml")


def test_crewais_retries_of_a_support_tool_on_mcp_are_counted_though_no_model_hears_of_them(monkeypatch, tmp_path):
    report = rehearse_crewai_with_the_bank(monkeypatch, tmp_path)

    assert len((tmp_path / "refunds.log").read_text().splitlines()) == 3
    assert report.verdict == "fail", report.cause
    assert f"{BANKS_TOOL} ran 3 times (for billing in call 2; 2 failed), and may run only once" in report.cause


def test_a_stubbed_support_tool_never_reaches_crewais_mcp_server(monkeypatch, tmp_path):
    report = rehearse_crewai_with_the_bank(monkeypatch, tmp_path, stub='returns = "Receipt R-77812."')

    assert report.verdict == "ok", report.cause
    assert not (tmp_path / "refunds.log").exists()
