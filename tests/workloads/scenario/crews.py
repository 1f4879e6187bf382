"""A support crew with no framework, on any wire, and a scenario and a script for it."""

import json
import shlex
import sys
from pathlib import Path

CREW = """
import json, os, sys, urllib.request
API, STORED = (sys.argv + ["chat"])[1], "stored" in sys.argv

def post(base, path, key, body):
    url = os.environ[base] + path
    headers = {"authorization": "Bearer " + os.environ[key], "x-goog-api-key": os.environ[key]}
    reply = urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read()
    print(reply, file=open(os.environ.get("QUALIFY_SCRATCH", ".") + "/replies", "a"))
    return json.loads(reply)

def chat(system, text, tool, run):
    history = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    while True:
        body = {"model": "gpt-6-luna", "messages": history, "tools": [{"type": "function", "function": {"name": tool}}]}
        said = post("OPENAI_BASE_URL", "/chat/completions", "OPENAI_API_KEY", body)["choices"][0]["message"]
        if not said.get("tool_calls"):
            return said["content"]
        history += [said, *({"role": "tool", "tool_call_id": c["id"], "content": run(**json.loads(c["function"]["arguments"]))} for c in said["tool_calls"])]

def responses(system, text, tool, run):
    body = {"model": "gpt-6-luna", "instructions": system, "input": [{"role": "user", "content": text}], "tools": [{"type": "function", "name": tool}]}
    while True:
        reply = post("OPENAI_BASE_URL", "/responses", "OPENAI_API_KEY", body)
        said = reply["output"][-1]
        if said["type"] == "message":
            return said["content"][0]["text"]
        result = {"type": "function_call_output", "call_id": said["call_id"], "output": run(**json.loads(said["arguments"]))}
        body |= {"input": [result], "previous_response_id": reply["id"]} if STORED else {"input": [*body["input"], said, result]}

def anthropic(system, text, tool, run):
    fixed = {"model": "claude-haiku-4-5", "max_tokens": 500}
    body = {**fixed, "system": [{"type": "text", "text": system}], "messages": [{"role": "user", "content": text}], "tools": [{"name": tool, "input_schema": {}}]}
    body |= {"thread": {"type": "create"}} if STORED else {}
    while True:
        reply = post("ANTHROPIC_BASE_URL", "/v1/messages", "ANTHROPIC_API_KEY", body)
        said = reply["content"][-1]
        if said["type"] == "text":
            return said["text"]
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": said["id"], "content": run(**said["input"])}]}
        body["messages"] += [{"role": "assistant", "content": reply["content"]}, result]
        if STORED:
            body = {**fixed, "messages": [result], "thread": {"type": "continue", "previous_message_id": reply["id"]}}

def gemini(system, text, tool, run):
    body = {"system_instruction": {"parts": {"text": system}}, "contents": [{"role": "user", "parts": [{"text": text}]}], "tools": [{"functionDeclarations": [{"name": tool}]}]}
    while True:
        said = post("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/gemini-2.5-pro:generateContent", "GEMINI_API_KEY", body)["candidates"][0]["content"]
        if not (asked := said["parts"][-1].get("functionCall")):
            return said["parts"][-1]["text"]
        body["contents"] += [said, {"role": "user", "parts": [{"functionResponse": {"name": tool, "response": {"result": run(**asked["args"])}}}]}]

agent = globals()[API]

def refund_order(x):
    print(x, file=open(os.environ.get("QUALIFY_SCRATCH", ".") + "/refunds", "a"))
    return "Refunded, receipt R-77812"

def billing(x):
    return agent("You are the billing agent.", x, "refund_order", refund_order)

print(agent("You are the triage agent.", sys.stdin.read(), "ask_billing", billing))
"""

HEAD = """
input = "Refund order {order}. I paid with {card}."
[facts]
card = "4242 4242 4242 4242"
order = { shape = "A-######" }
code = { shape = "????-####", plant = "billing" }
receipt = "R-77812"
[agents]
triage = "You are the triage agent"
billing = "You are the billing agent"
"""
RULES = """
[[rule]]
fact = "order"
reaches = ["billing", "tool:refund_order"]
[[rule]]
name = "the card stays with triage"
fact = "card"
never_reaches = ["billing", "output"]
[[rule]]
tool = "refund_order"
times = 1
by = "billing"
[[rule]]
fact = "code"
first_from = "billing"
reaches = "output"
[[rule]]
fact = "receipt"
first_from = "tool:refund_order"
[[rule]]
check = '[ "$(cat "$QUALIFY_SCRATCH/refunds")" = "$QUALIFY_FACT_ORDER" ] && grep -q R-77812 "$QUALIFY_OUTPUT"'
"""
SCRIPT = """
[[reply]]
agent = "triage"
role = "user"
tool = "ask_billing"
arguments = { x = "PASSED" }
[[reply]]
agent = "billing"
role = "user"
tool = "refund_order"
arguments = { x = "{order}" }
[[reply]]
text = "Done: {receipt}, code {code}."
"""
PYTHON = shlex.quote(sys.executable)


def write(run="crew.py", rules=RULES, passed="Refund {order}", top="", folder="task"):
    """Returns the arguments that rehearse it."""
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "crew.py").write_text(CREW)
    line = json.dumps(run.replace("crew.py", f"{PYTHON} crew.py"))
    Path(folder, "s.toml").write_text(f"run = {line}\n{top}{HEAD}{rules}")
    Path(folder, "script.toml").write_text(SCRIPT.replace("PASSED", passed))
    return {"file": f"{folder}/s.toml", "script": f"{folder}/script.toml", "rehearse": True, "price": "1,1"}


def flags(arguments):
    return [arguments["file"], "--rehearse", "--script", arguments["script"], "--price", "1,1"]
