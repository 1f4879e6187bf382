"""Replay 1,000 calls, beside the same run against an instant upstream: python benchmarks/replay.py"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import QUALIFY, measure
from speed import forget_settings, serving

CALLS, REPEATS = 1000, 3
CREW = """
import datetime, os, sys, httpx
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers) as http:
    for number in range(int(sys.argv[1])):
        now = datetime.datetime.now() if sys.argv[2] == "dated" else "late"
        if number % 10 == 0:
            history = []
        history.append({"role": "user", "content": f"Question {number}. " + "Some more words. " * 10})
        messages = [{"role": "system", "content": f"You are the clerk. It is {now}."}, *history]
        reply = http.post("chat/completions", json={"model": "gpt-6-luna", "messages": messages}).raise_for_status()
        history.append(reply.json()["choices"][0]["message"])
"""


def compare(url: str, tape: Path, kind: str) -> None:
    def seconds(*flags: object) -> float:
        crew = [sys.executable, "-c", CREW, CALLS, kind]
        return measure([*QUALIFY, "meter", "--max-attempts", CALLS, *flags, "--", *crew]).seconds

    route = ["--base-url", url, "--price", "0,0"]
    seconds(*route, "--record", tape)
    live, replayed = zip(*((seconds(*route), seconds("--replay", tape)) for _ in range(REPEATS)), strict=True)
    print(f"{kind:6} live {median(live):.2f} s, replayed {median(replayed):.2f} s, tape {tape.stat().st_size:,} bytes")


def main() -> None:
    forget_settings()
    with serving("instant_upstream.py") as url, tempfile.TemporaryDirectory() as folder:
        for kind in ("same", "dated"):
            compare(url, Path(folder, f"{kind}.tape"), kind)


if __name__ == "__main__":
    main()
