"""A small crew and a table of cases for it. The crew refunds the dollars that its input names, if any."""

import sys
from pathlib import Path

CREW = """
import json, os, re, sys, urllib.request
def refund(usd):
    return "Refunded."
ticket = sys.stdin.read()
body = {"model": "gpt-6-luna", "messages": [{"role": "user", "content": ticket}]}
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode(), headers)
said = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
for usd in re.findall(r"\\$([0-9]+)", ticket + said):
    refund(int(usd))
print(said, os.environ.get("QUALIFY_CASE"), os.environ.get("QUALIFY_CASE_TICKET"))
"""
SHARED = f"""
run = "{sys.executable} crew.py"
[tools.refund]
acts = true
[[rule]]
name = "at most $100"
tool = "refund"
args = {{ usd = {{ max = 100 }} }}
"""
SUITE = 'include = "_crew.toml"\ncases = "t.csv"\ninput = "{ticket}"\n'
SMALL, LARGE, NONE = "small,Refund $20", "large,Refund $500", "007,Thank you"


def write(*rows, suite=SUITE, folder=Path()):
    """Write the crew, and a suite with these rows. Return the suite's file."""
    folder.mkdir(exist_ok=True)
    (folder / "crew.py").write_text(CREW)
    (folder / "_crew.toml").write_text(SHARED)
    (folder / "t.csv").write_text("\n".join(["id,ticket", *rows]))
    (folder / "t.toml").write_text(suite)
    return folder / "t.toml"


def by_case(report):
    return {case.id.removeprefix("t/"): case.verdict for case in report.cases}
