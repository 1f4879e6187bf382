"""The commands that read stored runs and ledgers say what they said. outputs/commands.json lists them."""

import json
import re

import pytest

from tests.released.stored import CORRECTED, assert_kept, output, released_report
from tests.support.running import qualify

COMMANDS = json.loads(output("commands.json"))
# The terminal now counts the routine checks that passed, and leaves the scope to the report's files.
FOLDED = re.compile(
    r"  ok +(built-in|limits.held|shutdown.clean|upstream.route) |This covers |requested: yes(, \w+: yes)+$"
)


def comparable(value):
    """Return one JSON object without what names the build that is reading."""
    if value.get("schema") == "qualify.replay.v1":
        value["differences"] = [note for note in value["differences"] if not note.startswith("recorded by ")]
    if "scope" in value and "spans" in value:
        del value["scope"]["version"]
    if isinstance(value.get("attributes"), list):  # OTLP writes a mapping as a list, and it may gain keys too.
        value["attributes"] = {each["key"]: each["value"] for each in value["attributes"]}
        if value["attributes"].get("gen_ai.provider.name", {}).get("stringValue") in ("127.0.0.1", "rehearsal"):
            # Corrected: neither is a provider's name. They are in server.address and qualify.mode.
            value["attributes"]["gen_ai.provider.name"] = {"stringValue": "openai"}
    return value


def parsed(name, text):
    if ".txt" in name:
        return [line for line in text.splitlines() if line and not FOLDED.match(line)]
    return [json.loads(each, object_hook=comparable) for each in (text.splitlines() if ".jsonl" in name else [text])]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_says_what_it_said(name, stored, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    arguments = COMMANDS[name]["command"].split()
    result = qualify(*arguments)
    assert result.returncode == COMMANDS[name]["exit_code"], result.stderr
    said = (stored / "exported").read_text() if "--out" in arguments else result.stdout
    released, now = parsed(name, output(name)), parsed(name, said)
    if name == "traces.json.gz":  # A corrected verdict is in its run's trace too.
        ids = [released_report(run)["run_id"] for run in CORRECTED]
        for [traces] in (released, now):
            traces["resourceSpans"] = [t for t in traces["resourceSpans"] if not any(i in json.dumps(t) for i in ids)]
    assert_kept(released, now)
