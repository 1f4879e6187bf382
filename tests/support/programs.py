"""Small programs for qualify to run. They use the standard library alone, so they start quickly."""

import sys
import textwrap

import psutil

PRELUDE = """
import json, os, signal, subprocess, sys, time, urllib.error, urllib.request

def post(url, key, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"authorization": f"Bearer {key}"})
    with urllib.request.urlopen(request) as response:
        return json.loads(response.read() or b"null")

def chat(*messages, key="OPENAI_API_KEY", **fields):
    body = {"model": os.environ["QUALIFY_MODEL"], "messages": messages, **fields}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ[key], body)

def ask(text="Hello?", system="", **options):
    messages = [{"role": "system", "content": system}] if system else []
    messages.append({"role": "user", "content": text})
    return chat(*messages, **options)["choices"][0]["message"]["content"]
"""


def program(source):
    """Return the command that runs this source, with the imports and functions of PRELUDE."""
    return [sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(source)]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
