"""Time and memory of liveness on a large trace file: python benchmarks/big_trace.py [MEGABYTES]

The spans are small and all inside the window. Only turns name their agent, and each comes a line after its children.
"""

import json
import random
import sys
import tempfile
import time
from pathlib import Path

from measuring import QUALIFY, measure

TURNS_A_LINE = 100
NOW = time.time_ns()


def span(trace: str, number: int, parent: int, attributes: dict[str, str]) -> str:
    return json.dumps(
        {
            "traceId": trace,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{parent:016x}" if parent else "",
            "startTimeUnixNano": str(NOW - 10**9),
            "endTimeUnixNano": str(NOW),
            "attributes": [
                {"key": f"gen_ai.{key}", "value": {"stringValue": text}} for key, text in attributes.items()
            ],
        },
        separators=(",", ":"),
    )


def line(spans: list[str]) -> str:
    return '{"resourceSpans":[{"scopeSpans":[{"spans":[' + ",".join(spans) + "]}]}]}\n"


children = span("TRACE", 2, 1, {"operation.name": "chat", "response.model": "m"})
children += "," + span("TRACE", 3, 1, {"operation.name": "execute_tool"})
turn = span("TRACE", 1, 0, {"operation.name": "invoke_agent", "agent.name": "AGENT"})

with tempfile.TemporaryDirectory() as folder:
    path, size, spans = Path(folder, "traces.jsonl"), 0, 0
    with path.open("w") as file:
        while size < int(sys.argv[1] if sys.argv[1:] else 1000) * 10**6:
            traces = [random.randbytes(16).hex() for _ in range(TURNS_A_LINE)]
            turns = [turn.replace("TRACE", trace).replace("AGENT", f"agent-{trace[0]}") for trace in traces]
            size += file.write(line([children.replace("TRACE", trace) for trace in traces]) + line(turns))
            spans += 3 * TURNS_A_LINE
    print(f"{size / 10**6:,.0f} MB, {spans:,} spans", measure([*QUALIFY, "liveness", "--otlp", path, "--window=1h"]))
