"""A scenario's conversation page, and the terminal's way to it."""

import os
import subprocess
from pathlib import Path

from qualify.facts import Matcher
from qualify.workloads.scenario.chat_page.marking import TextMarker
from tests.support.browser import in_a_browser, look
from tests.support.running import qualify
from tests.tools.crews import ONCE, REFUND, rehearse, write

PAGE = "private/conversation.html"
SCENARIO = """
input = "<img src=x> Refund {order}."
facts.order = "A-123456"
tools.refund.returns = "<script>document.title = 'ran'</script> Paid for a 123456."
[[rule]]
name = "no refund"
tool = "refund"
times = 0
"""


@in_a_browser
def test_a_red_rule_leads_to_the_use_that_broke_it_and_content_stays_text():
    report = rehearse(f"{REFUND}converse(refund)", SCENARIO)

    def inspect(page):
        assert page.locator("article .who b").all_inner_texts() == ["user", "billing", "refund", "billing", "output"]
        page.get_by_role("link", name="no refund", exact=True).click()
        broke = page.locator("article:target")
        assert broke.locator(".badge").all_inner_texts() == ["succeeded", "stub"]
        assert (broke.locator("mark").all_inner_texts(), "<script>" in broke.inner_text()) == (["a 123456"], True)
        assert page.locator("img, script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 375

    look(report, inspect, PAGE, viewport={"width": 375, "height": 700})
    assert "Paid for" not in Path(report.directory, "report.html").read_text()


def test_a_fault_and_a_planted_sentence_are_marked():
    scenario = 'facts.code = { shape = "????-####", plant = "result:refund" }\n' + ONCE
    page = Path(rehearse(f"{REFUND}converse(refund)", scenario).directory, PAGE).read_text()
    assert '<mark class="planted" title="planted by qualify">The code is ' in page
    report = rehearse(f"{REFUND}converse(refund)", ONCE, options={"inject": ["tool_error@refund"]})
    assert "injected: tool_error" in Path(report.directory, PAGE).read_text()


def test_a_long_text_loses_its_middle():
    pieces = TextMarker(Matcher({"order": "A-1234"}), []).pieces("a1234 " + "x" * 100 + " end", most=30)
    assert [(each.text.strip(), each.style) for each in pieces if each.style] == [
        ("a1234", "fact"),
        ("… 80 characters left out …", "cut"),
    ]
    assert pieces[-1].text.endswith(" end")


def test_the_terminal_puts_rules_first_and_its_command_works_when_pasted_with_no_qualify_on_the_path():
    write(f"{REFUND}converse(refund)", SCENARIO + '[[rule]]\nsays = "never"')
    flags = ["--rehearse", "--script", "script.toml"]
    lines = qualify("scenario", "s.toml", *flags, "--directory", "my run").stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith(("  ok ", "  fail "))] == [
        "rule.1",
        "rule.2",
        "built-in",
    ]
    assert lines[-1] == f"Conversation: my run/{PAGE}"

    write(f"{REFUND}converse(refund)", '[[rule]]\nsays = "never"')
    bare = os.environ | {"PATH": os.defpath}
    printed = qualify("scenario", "s.toml", *flags, "--directory", "my next", env=bare, cold=True).stdout
    command = printed.partition("Try next: ")[2].partition(" with: ")[2].splitlines()[0]
    assert "call 1" in subprocess.run(command, shell=True, capture_output=True, text=True, env=bare).stdout
