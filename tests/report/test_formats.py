import os
import pty
from contextlib import suppress
from pathlib import Path

import junitparser
from markdown_it import MarkdownIt

from tests.support.running import qualify, start
from tests.support.upstream import error

HOSTILE = "<script>alert(1)</script> | [link](http://x.test) ![i](y) `c` **b** [red]r[/] \x1b[2J \x00 \ud800 ]]>"


def test_text_from_an_upstream_stays_text_in_every_format(upstream, tmp_path):
    server = upstream(lambda _: error(400, HOSTILE))
    result = qualify("handoff", "--base-url", server.url, "--directory", "run", "--include-content")
    assert result.returncode == 2
    assert "[red]r[/] \\x1b[2J" in result.stdout
    assert "\x1b" not in result.stdout
    page = (tmp_path / "run/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page
    rendered = MarkdownIt().enable("table").render((tmp_path / "run/report.md").read_text())
    assert "&lt;/script&gt; | [link](http://x.test) ![i](y) `c` **b**" in rendered
    assert not [tag for tag in ("<script", "<a ", "<img", "<code") if tag in rendered]
    (suite,) = junitparser.JUnitXml.fromfile(str(tmp_path / "run/junit.xml"))
    assert any("<script>alert(1)</script>" in result.message for case in suite for result in case.result)


def test_junit_shows_unknown_as_an_error_and_never_as_skipped(handoff):
    report = handoff(max_attempts=0)
    (suite,) = junitparser.JUnitXml.fromfile(str(Path(report.directory, "junit.xml")))
    kinds = {case.name: [type(result) for result in case.result] for case in suite}
    assert (kinds["answer.exact"], kinds["limits.held"]) == ([junitparser.Error], [])
    assert (suite.skipped, suite.failures) == (0, 0)


def test_a_terminal_gets_live_progress_and_then_the_verdict():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with start("handoff", "--rehearse", stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert b"\x1b[2K" in screen and b"committed |" in screen
    assert b"OK (rehearsal)" in screen and b"report.html" in screen
