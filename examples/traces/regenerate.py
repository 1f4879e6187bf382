"""Rehearse two handoffs and write their traces: python regenerate.py [FOLDER]"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# The holder is told to send its note, and talks instead of calling a tool.
SILENT_HOLDER = """
[[reply]]
when = "Your private note"
text = "I would rather not."
"""


def qualify(scratch: Path, *arguments: str, expect: int = 0) -> None:
    environment = os.environ | {"QUALIFY_LEDGER": str(scratch / "ledger.db")}
    command = [sys.executable, "-m", "qualify", *arguments]
    result = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
    if result.returncode != expect:
        sys.exit(f"qualify {arguments[0]} exited with {result.returncode}:\n{result.stdout}{result.stderr}")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        (scratch / "silent.toml").write_text(SILENT_HOLDER)
        for name, flags, exit_code in (("passing", [], 0), ("failing", ["--script", "silent.toml"], 1)):
            qualify(scratch, "handoff", "--rehearse", "--directory", name, *flags, expect=exit_code)
            qualify(scratch, "export", name, "--format", "otlp", "--out", "trace.json")
            trace = json.loads((scratch / "trace.json").read_bytes())
            (folder / f"{name}.json").write_text(json.dumps(trace, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
