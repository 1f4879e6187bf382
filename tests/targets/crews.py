"""A small agent that converses, as a program and as a service. It refunds when its model's reply has the word REFUND."""

import sys
from pathlib import Path

import qualify

AGENT = """
import json, os, sys, urllib.request
def refund(order):
    open("log", "a").write("ran")
    return "Refunded."
def answer(message):
    body = json.dumps({"model": "gpt-6-luna", "messages": [{"role": "user", "content": message}]}).encode()
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    said = json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
    return refund("A-1") if "REFUND" in said else said
"""
PROGRAM = 'print("Welcome")\nwhile True: print(answer(input("You: ")))'
SERVICE = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        body = json.dumps({"text": answer(message)}).encode()
        self.send_response(200); self.send_header("content-length", len(body)); self.end_headers(); self.wfile.write(body)
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
RUN = f'run = "{sys.executable} crew.py"\n'
AS_A_PROGRAM = RUN + 'prompt = "You: "\n'
AS_A_SERVICE = RUN + 'service = { url = "http://127.0.0.1:{port}/", reply = "text" }\n'
TURNS = 'turns = ["Refund it.", { say = "Yes.", if = { contains = "confirm" } }]\n'
AFTER_A_YES = '[[rule]]\ntool = "refund"\ntimes = 1\nafter_user = { matches = "Yes" }\n'
CAREFUL = 'reply = [{ when = "Yes", text = "REFUND" }, { text = "Please confirm." }]'


def write(crew, scenario, script=CAREFUL):
    Path("crew.py").write_text(AGENT + crew)
    Path("s.toml").write_text(scenario)
    Path("script.toml").write_text(script)
    return {"file": "s.toml", "rehearse": True, "script": "script.toml"}


def rehearse(crew, scenario, script=CAREFUL, **options):
    return qualify.scenario(**write(crew, scenario, script), **options)


def said(report):
    return [(turn.user, turn.reply) for turn in report.transcript().turns]
