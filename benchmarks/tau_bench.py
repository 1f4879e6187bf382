"""Judge recorded conversations of tau-bench by rules, against their scores: python benchmarks/tau_bench.py RUNS

RUNS is a JSON Lines file. Each line has a run's `messages` as Chat Completions has them, `finished`, `label.reward`,
and its task's `writes` and `must_say`. Each run goes through `qualify scenario`: a loopback server plays back the
model, a crew plays back the user and the tools, and the rules are made from the task alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from measuring import QUALIFY

from qualify.base.slots import escaped
from qualify.workloads.scenario.differences import as_toml

ACTING = ("book", "cancel", "update", "send", "modify", "exchange", "return")
# It prints each reply to the user. Each tool is a function of its own, which gives the recorded result.
CREW = """
import http.client, json, os, sys, urllib.parse
run = json.load(open("run.json"))
messages = run["messages"]
results = iter([each["content"] for each in messages if each["role"] == "tool"])
{functions}
tools = [{{"type": "function", "function": {{"name": name}}}} for name in {names}]
url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
gateway = http.client.HTTPConnection(url.netloc)
for at, message in enumerate(messages):
    if message["role"] == "assistant" and at:
        body = {{"model": "recorded", "user": str(run["number"]), "messages": messages[:at], "tools": tools}}
        headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
        gateway.request("POST", url.path + "/chat/completions", json.dumps(body), headers)
        said = json.load(gateway.getresponse())["choices"][0]["message"]
        for call in said.get("tool_calls") or []:
            globals()[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        print(said.get("content") or "")
sys.exit(not run["finished"])
"""
Run = dict[str, Any]


class Playback(BaseHTTPRequestHandler):
    """Answers a conversation with the message that came next in its recording."""

    runs: list[Run] = []

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = self.runs[int(request["user"])]["messages"][len(request["messages"])]
        choice = {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if message.get("tool_calls") else "stop",
        }
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def as_a_test(value: Any) -> Any:
    """Return a test for an expected argument. Lists may come in any order."""
    if isinstance(value, list):
        return {"any_order": list(map(as_a_test, value))}
    if isinstance(value, dict):
        return {key: as_a_test(item) for key, item in value.items()}
    return escaped(value) if isinstance(value, str) else value


def scenario_of(run: Run, tools: list[str]) -> str:
    lines = [f"run = {as_toml(f'{sys.executable} crew.py')}"]
    for tool in tools:
        lines += [f"[tools.{tool}]", f"acts = {as_toml(tool.startswith(ACTING))}", "refused_if = '^Error'"]
    actions = [{"tool": write["name"], "args": as_a_test(write["arguments"])} for write in run["writes"]]
    lines += ["[[rule]]", f"actions = {as_toml(actions)}"]
    for text in run["must_say"]:
        lines += ["[[rule]]", f"says = {as_toml({'contains': escaped(text)})}"]
    return "\n".join(lines)


def tools_in(run: Run) -> set[str]:
    asked = (call["function"]["name"] for message in run["messages"] for call in message.get("tool_calls") or [])
    return {*asked, *(write["name"] for write in run["writes"])}


def judge(url: str, tools: list[str], run: Run) -> dict[str, Any]:
    """Play one run through the real command, and return its report."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        functions = "\n".join(f"def {tool}(**arguments): return next(results, '')" for tool in tools)
        (folder / "crew.py").write_text(CREW.format(functions=functions, names=tools))
        (folder / "run.json").write_text(json.dumps(run))
        (folder / "s.toml").write_text(scenario_of(run, tools))
        flags = ["--base-url", url, "--model", "recorded", "--price", "0,0", "--max-attempts", "200", "--json"]
        variables = os.environ | {"QUALIFY_LEDGER": str(folder / "ledger.db")}
        done = subprocess.run([*QUALIFY, "scenario", "s.toml", *flags], cwd=folder, env=variables, capture_output=True)
    if not done.stdout:
        sys.exit(done.stderr.decode())
    return dict(json.loads(done.stdout))


def main() -> None:
    lines = Path(sys.argv[1]).read_text().splitlines()
    runs = Playback.runs = [json.loads(line) | {"number": number} for number, line in enumerate(lines)]
    tools = sorted(set().union(*map(tools_in, runs)))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Playback)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    tally: Counter[str] = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = pool.map(partial(judge, f"http://127.0.0.1:{server.server_port}/v1", tools), runs)
        for run, report in zip(runs, reports, strict=True):
            wanted = "ok" if run["label"]["reward"] == 1 else "fail"
            names = {"ok": "false green", "fail": "false red", "unknown": "unknown"}
            outcome = "agree" if report["verdict"] == wanted else names[report["verdict"]]
            tally[outcome] += 1
            if outcome != "agree":
                print(f"{outcome}: line {run['number'] + 1}, {run['task']}: {report['cause']}", flush=True)
    print(f"{dict(tally)}: {tally['agree'] / len(runs):.1%} agree")


if __name__ == "__main__":
    main()
