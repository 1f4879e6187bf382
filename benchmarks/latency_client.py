"""Time calls by several routes: python benchmarks/latency_client.py OUT MODEL ROUNDS KEY NAME=URL...

The route named qualify is the one in the environment. Each round makes a plain call and a streamed one by every route,
so a slow spell on the machine falls on all. The first tenth are a warm-up, and the medians go to OUT.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from openai import OpenAI

REST_S = 0.02  # For what a proxy does after its reply, which is not to be charged to the next.


def call_s(client: OpenAI, request: dict[str, Any]) -> float:
    started = time.perf_counter()
    client.chat.completions.create(**request)
    return time.perf_counter() - started


def first_byte_s(client: OpenAI, request: dict[str, Any]) -> float:
    """Of the body: the headers say nothing to a user."""
    started = time.perf_counter()
    with client.chat.completions.with_streaming_response.create(**request, stream=True) as reply:
        arrivals = [time.perf_counter() for _ in reply.iter_bytes()]
    return arrivals[0] - started


def main(out: str, model: str, rounds: str, key: str, *routes: str) -> None:
    clients = {"qualify": OpenAI()}
    clients |= {name: OpenAI(base_url=url, api_key=key) for name, url in (each.split("=", 1) for each in routes)}
    seconds, question = defaultdict(list), "What is the token?"
    for _ in range(int(rounds)):
        for kind, timed in (("call", call_s), ("first byte", first_byte_s)):
            question += " Why"  # No two calls have the same usage, so no price is remembered.
            for name, client in clients.items():
                seconds[f"{name} {kind}"].append(
                    timed(client, {"model": model, "messages": [{"role": "user", "content": question}]})
                )
                time.sleep(REST_S)
    Path(out).write_text(json.dumps({name: median(each[len(each) // 10 :]) for name, each in seconds.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
