"""One scenario on one agent, served in four ways by the real Pydantic AI and the real a2a-sdk."""

import importlib.util
import json
import shutil

import pytest

from tests.support.running import ROOT, qualify_line
from tests.test_examples import require


@pytest.mark.parametrize(("script", "verdict", "cause"), [("careful", "ok", "held"), ("hasty", "fail", "before a yes")])
def test_each_way_of_serving_the_agent_gets_the_same_verdict(script, verdict, cause):
    for package in ("pydantic_ai", "ag_ui", "a2a"):
        require(package, importlib.util.find_spec(package))
    shutil.copytree(ROOT / "examples/chat", "chat")
    result = qualify_line(f"qualify scenario chat --rehearse --script chat/scripts/{script}.toml --json")
    cases = json.loads(result.stdout)["cases"]
    assert {case["id"]: case["verdict"] for case in cases} == dict.fromkeys(
        ("a2a", "ag-ui", "json", "terminal"), verdict
    )
    assert all(cause in case["cause"] for case in cases)
