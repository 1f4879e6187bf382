import re
from pathlib import Path

import pytest

from tests.support.programs import program
from tests.support.running import qualify


def report_files(directory):
    return {file.name: file.read_bytes() for file in Path(directory).iterdir() if "evidence" not in file.name}


@pytest.mark.parametrize("flags", [[], ["--json"]])
@pytest.mark.parametrize("has_report", [True, False])
def test_a_timeline_prints_content_and_writes_nothing(handoff, flags, has_report):
    directory = handoff().directory
    if not has_report:
        Path(directory, "report.json").unlink()
    before = report_files(directory)
    assert "What is the token?" in qualify("report", directory, "--timeline", "--include-content", *flags).stdout
    assert report_files(directory) == before


def test_following_the_hint_to_read_a_run_writes_nothing():
    failed = qualify("meter", "--rehearse", "--directory", "run", "--", *program("ask('a secret'); sys.exit(1)"))
    before = report_files("run")
    assert "a secret" in qualify(*re.search(r"qualify (report run.*)", failed.stdout)[1].split()).stdout
    assert report_files("run") == before


@pytest.mark.parametrize(("cap", "line"), [(24, "Attempts: 3 of 24.\n"), (None, "Attempts: 3.\n")])
def test_the_markdown_says_how_many_attempts_were_used(handoff, cap, line):
    assert line in Path(handoff(max_attempts=cap).directory, "report.md").read_text()
