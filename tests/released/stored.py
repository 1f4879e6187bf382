"""Reading what the release said, and comparing it with what is said now."""

import gzip
import json
import math
from pathlib import Path

STORED = Path(__file__).parents[1] / "fixtures/format-1"
# What the released grading got wrong, with the right verdict.
CORRECTED = {"runs/handoff-cut-by-cap": "unknown"}  # It was qualify's own cap that cut the reply.


def output(name):
    """Return the text of a file that a released command printed or wrote."""
    data = (STORED / "outputs" / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def released_report(run):
    """Return a stored run's report. A killed run and most trials have no report.json of their own."""
    own = STORED / run / "report.json"
    return json.loads(own.read_bytes()) if own.exists() else json.loads(output("reports.json.gz"))[run]


def report_json(report):
    """Return what a report's report.json would hold. The fields are promised; the way to get them here is not."""
    return json.loads(report.to_json())


def changes(released, now, where="$"):
    """Return every released value that is gone or different. A later release may add keys, and nothing else."""
    if isinstance(released, dict) and isinstance(now, dict):
        gone = [f"{where}.{key} is gone" for key in released if key not in now]
        return gone + [c for key in released if key in now for c in changes(released[key], now[key], f"{where}.{key}")]
    if isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        return [c for n, item in enumerate(released) for c in changes(item, now[n], f"{where}[{n}]")]
    return [] if _same(released, now) else [f"{where} was {released!r:.300}, and is {now!r:.300}"]


def _same(released, now):
    if isinstance(released, str):  # The released hint advised the form that writes content into the report files.
        released = released.replace(
            "qualify report DIR --include-content", "qualify report DIR --timeline --include-content"
        )
    if isinstance(released, float) and isinstance(now, float):  # The bounds' last digits depend on the C library.
        return math.isclose(released, now, rel_tol=1e-12)
    return released == now and isinstance(released, bool) == isinstance(now, bool)


def assert_kept(released, now):
    found = changes(released, now)
    assert not found, "\n".join(found[:20])
