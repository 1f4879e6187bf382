"""Judge 20 facts over 1,000 calls with 100 KB prompts: python benchmarks/big_scenario.py [FOLDER]

Each kind of run is recorded by a real rehearsal, and then `qualify report` is timed. A FOLDER keeps the recordings.
"""

import sys
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

FACTS, CALLS = 20, 1000
CREW = """
import os, random, sys, httpx
chance, facts = random.Random(0), [v for k, v in sorted(os.environ.items()) if k.startswith("QUALIFY_FACT_")]
words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)] + ["café,", "2026."]
def text(size):
    half = size // 13
    return " ".join([*chance.choices(words, k=half), *chance.sample(facts, 3), *chance.choices(words, k=half)])
history = [text(1000) for _ in range(100)]
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=60) as http:
    for number in range(int(sys.argv[2])):
        history = [text(100_000)] if sys.argv[1] == "fresh" else [*history[1:], text(1000)]
        system = {"role": "system", "content": f"You are agent {'abcd'[number % 4]}."}
        messages = [system, *({"role": "user", "content": each} for each in history)]
        http.post("chat/completions", json={"model": "gpt-6-luna", "messages": messages}).raise_for_status()
"""
KINDS = {"fresh": "every prompt is new text", "history": "a window of 100 messages"}


def record(kind: str, folder: Path) -> None:
    lines = [
        f"run = '{sys.executable} crew.py {kind} {CALLS}'",
        "[agents]",
        *(f"{n} = 'You are agent {n}'" for n in "abcd"),
    ]
    lines += ["[facts]", *(f"f{n} = {{ shape = '??-########' }}" for n in range(FACTS))]
    lines += [f"[[rule]]\nfact = 'f{n}'\nreaches = ['a', 'b']\nnever_reaches = 'output'" for n in range(FACTS)]
    (folder / "crew.py").write_text(CREW)
    (folder / "s.toml").write_text("\n".join(lines))
    limits = ["--price", "0,0", "--max-attempts", CALLS, "--deadline", 3600]
    measure([*QUALIFY, "scenario", folder / "s.toml", "--rehearse", *limits, "--directory", folder / kind])


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(*sys.argv[1:] or [temporary]).resolve()
        for kind, meaning in KINDS.items():
            if not (folder / kind).exists():
                record(kind, folder)
            print(f"{meaning:26} {measure([*QUALIFY, 'report', folder / kind])}", flush=True)


if __name__ == "__main__":
    main()
