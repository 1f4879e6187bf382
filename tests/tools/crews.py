"""One agent whose model asks once for `refund`, and scenarios for it. A real refund writes a line to the file `log`."""

import json
import os
import shlex
import sys
import textwrap
from pathlib import Path

import qualify
from tests.support.programs import PRELUDE

PYTHON = shlex.quote(os.environ.get("QUALIFY_TEST_CREW_PYTHON", sys.executable))
LOOP = (
    PRELUDE
    + '''
def log(what="refund"):
    with open("log", "a") as file:
        print(what, file=file)

def converse(run, name="refund"):
    """Offer one tool, and answer each call of it with what `run` makes of its arguments."""
    schema = {"properties": {"order": {"type": "string"}}, "required": ["order"]}
    tools = [{"type": "function", "function": {"name": name, "parameters": schema}}]
    history = [{"role": "system", "content": "You are the billing agent."}, {"role": "user", "content": "Refund A-1234."}]
    while (said := chat(*history, tools=tools)["choices"][0]["message"]).get("tool_calls"):
        history.append(said)
        for call in said["tool_calls"]:
            try:
                result = run(**json.loads(call["function"]["arguments"]))
            except Exception as error:
                result = f"{type(error).__name__}: {error}"
            print(result)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": str(result)})
'''
)
REFUND = 'def refund(order):\n    log()\n    return "Paid."\n'
SHOP = f"from loop import log\n{REFUND}"
ONCE = '[[rule]]\ntool = "refund"\ntimes = 1\n'
STUB = '[tools.refund]\nreturns = "Stubbed."\n'
SCRIPT = '[[reply]]\nrole = "user"\ntool = "*"\narguments = { order = "A-1234" }\n[[reply]]\ntext = "Done."\n'


def write(crew, toml=ONCE, run="python crew.py", script=SCRIPT, **modules):
    """Write the files, and return the arguments that rehearse them. The crew's code starts with all of LOOP."""
    files = {"loop": LOOP, "crew": "from loop import *\n" + textwrap.dedent(crew), **modules}
    for name, source in files.items():
        Path(f"{name}.py").write_text(textwrap.dedent(source))
    Path("s.toml").write_text(f"run = {json.dumps(run.replace('python ', f'{PYTHON} '))}\n{toml}")
    Path("script.toml").write_text(script)
    return {"file": "s.toml", "rehearse": True, "script": "script.toml", "price": "1,1"}


def rehearse(*given, options=None, **more):
    return qualify.scenario(**write(*given, **more), **options or {})


def real_runs():
    return len(Path("log").read_text().splitlines()) if Path("log").exists() else 0


def printed(report, stream="out"):
    return Path(report.directory, f"private/command.{stream}").read_text()


def counts(report):
    """Return what the report says of each tool, without its zeros."""
    return {tool.name: {k: v for k, v in tool if v and k != "name"} for tool in report.tools}
