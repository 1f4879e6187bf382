"""Small programs for qualify to run. They use the standard library alone, so they start quickly."""

import sys
import textwrap

import psutil

# Importing `urllib.request` and `subprocess` would be three quarters of such a program's time. So a module is imported
# when it is first used, and `post` leaves to `http.client` only a reply that is not a whole 200.
PRELUDE = r"""
import _socket, io, json, os, sys, time

class ImportedOnUse:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, name):
        return getattr(__import__(self._name, fromlist=[name]), name)

signal, subprocess, urllib = map(ImportedOnUse, ["signal", "subprocess", "urllib"])

def _exchange(url, key, data):
    address, _, path = url.removeprefix("http://").partition("/")
    host, _, port = address.partition(":")
    head = [f"POST /{path} HTTP/1.1", f"host: {address}", f"authorization: Bearer {key}", "connection: close"]
    head += [f"content-length: {len(data)}", "", ""]
    connection = _socket.socket()
    try:
        connection.connect((host.encode(), int(port)))
        connection.sendall("\r\n".join(head).encode() + data)
        return b"".join(iter(lambda: connection.recv(65536), b""))
    finally:
        connection.close()

def _body_of(url, reply):
    head, _, body = reply.partition(b"\r\n\r\n")
    if head.startswith(b"HTTP/1.1 200 ") and b"content-length: %d" % len(body) in head.split(b"\r\n"):
        return body
    import http.client, types
    response = http.client.HTTPResponse(types.SimpleNamespace(makefile=lambda mode: io.BytesIO(reply)))
    response.begin()
    if response.status >= 300:
        raise urllib.error.HTTPError(url, response.status, response.reason, response.headers, response)
    return response.read()

def post(url, key, body):
    return json.loads(_body_of(url, _exchange(url, key, json.dumps(body).encode())) or b"null")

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
