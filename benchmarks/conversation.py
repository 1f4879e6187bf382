"""What a turn costs, in short and long conversations: python benchmarks/conversation.py

Each crew answers at once, and calls a model only as it starts.
"""

import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

START = """import openai
openai.OpenAI().chat.completions.create(model="gpt-6-luna", messages=[{"role": "user", "content": "Go."}])
"""
PROGRAM = 'while True: print("Noted:", input("You: "))'
SERVICE = """
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = b"Noted: " + self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + body)
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
CREWS = {"program": (PROGRAM, 'prompt = "You: "'), "service": (SERVICE, 'service.url = "http://127.0.0.1:{port}"')}
RULE = '[[rule]]\nsays = { contains = "Noted" }\nturn = "every"'


def converse(crew: str, turns: int) -> tuple[float, float]:
    """Return the seconds that the command took, and the KiB of its evidence."""
    code, front = CREWS[crew]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "crew.py").write_text(START + code)
        said = [f"This is message {number} of a long conversation." for number in range(turns)]
        (folder / "s.toml").write_text(f'run = "{sys.executable} crew.py"\n{front}\nturns = {said}\n{RULE}')
        seconds = measure(
            [*QUALIFY, "scenario", folder / "s.toml", "--rehearse", "--directory", folder / "run"]
        ).seconds
        return seconds, (folder / "run/evidence.db").stat().st_size / 2**10


def main() -> None:
    for crew in CREWS:
        one_s, one_kib = min(converse(crew, 1) for _ in range(3))
        for turns in (500, 1000):
            seconds, kib = min(converse(crew, turns) for _ in range(3))
            each = f"{1000 * (seconds - one_s) / turns:.1f} ms and {(kib - one_kib) / turns:.2f} KiB a turn"
            print(f"{crew}, {turns} turns: {each}")


if __name__ == "__main__":
    main()
