"""Time and memory of importing benchmark results, by their number: python benchmarks/big_import.py"""

import json
import tempfile
from pathlib import Path

from measuring import QUALIFY, measure

with tempfile.TemporaryDirectory() as folder:
    for size in (1, 25_000, 50_000, 100_000):
        items = [
            {"id": n, "correct": n % 3 > 0, "traceId": f"{n:032x}", "participants": ["a", "b"]} for n in range(size)
        ]
        (path := Path(folder, "results.json")).write_text(json.dumps({"items": items}))
        print(
            f"{size:>7,} items", measure([*QUALIFY, "benchmark", "import", path, "--target-kind=model", "--target={}"])
        )
