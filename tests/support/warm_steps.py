"""A `qualify` for a gate's steps to call, which has the tests' fork server run the command and so starts quickly."""

import json
import os
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager

from tests.support.running import qualify

_STAND_IN = """
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", %d)) as connection:
    connection.sendall(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()]).encode() + b"\\n")
    code, output = json.loads(connection.makefile().readline())
print(output, end="")
sys.exit(code)
"""


class _RunsTheCommand(socketserver.StreamRequestHandler):
    def handle(self):
        arguments, env, cwd = json.loads(self.rfile.readline())
        result = qualify(*arguments, env=env, cwd=cwd, stderr=subprocess.STDOUT)
        self.wfile.write(json.dumps([result.returncode, result.stdout]).encode() + b"\n")


@contextmanager
def warm_qualify_in(folder):
    """Put the stand-in into the folder, and yield a PATH on which it comes first."""
    with socketserver.TCPServer(("127.0.0.1", 0), _RunsTheCommand) as server:
        (folder / "stand_in.py").write_text(_STAND_IN % server.server_address[1])
        (folder / "qualify").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{folder}/stand_in.py" "$@"\n')
        (folder / "qualify").chmod(0o700)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{folder}{os.pathsep}{os.environ['PATH']}"
        finally:
            server.shutdown()
