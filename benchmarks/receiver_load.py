"""The receiver under steady load: python benchmarks/receiver_load.py [SECONDS] [SPANS_A_SECOND]

The target is 5,000 spans a second on one core for five minutes, with flat memory. Batches are gzipped protobuf of a
stock exporter's size, each turn comes a batch after its children, and /metrics is scraped every ten seconds.
"""

import gzip
import os
import random
import subprocess
import sys
import time

import httpx
import psutil
from measuring import QUALIFY
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TURNS_A_BATCH, AGENTS = 170, 50
SECONDS, RATE = (int(sys.argv[n]) if sys.argv[n:] else default for n, default in ((1, 300), (2, 5000)))
HEADERS = {"content-type": "application/x-protobuf", "content-encoding": "gzip"}


def span(number: int, parent: int, **attributes: str | int) -> dict[str, object]:
    listed = [
        {"key": f"gen_ai.{key.replace('__', '.')}", "value": {f"{'int' if type(v) is int else 'string'}_value": v}}
        for key, v in attributes.items()
    ]
    return {
        "span_id": number.to_bytes(8),
        "parent_span_id": parent.to_bytes(8) if parent else b"",
        "attributes": listed,
    }


def turn(n: int) -> list[dict[str, object]]:
    usage = {"usage__input_tokens": 900, "usage__output_tokens": 40, "input__messages": "Where is my parcel? " * 25}
    return [
        span(1, 0, operation__name="invoke_agent", agent__name=f"agent-{n % AGENTS}"),
        span(2, 1, operation__name="chat", provider__name="openai", response__model="gpt-4o-mini", **usage),
        span(3, 1, operation__name="execute_tool", tool__name="track", tool__call__arguments=f'{{"parcel": {n}}}'),
    ]


spans = [each for n in range(TURNS_A_BATCH) for each in turn(n)]
request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}])


def batch(earlier: list[bytes], traces: list[bytes]) -> bytes:
    now = time.time_ns()
    for n, each in enumerate(request.resource_spans[0].scope_spans[0].spans):
        each.trace_id = (traces if n % 3 else earlier)[n // 3]
        each.start_time_unix_nano, each.end_time_unix_nano = now - 10**9, now
    return gzip.compress(request.SerializeToString(), 1)


def load(client: httpx.Client, receiver: psutil.Process) -> None:
    started, used_s, sent, scrapes, traces = time.monotonic(), sum(receiver.cpu_times()[:2]), 0, 0, []
    while (elapsed := time.monotonic() - started) < SECONDS:
        time.sleep(max(0, sent / RATE - elapsed))
        earlier, traces = traces, [random.randbytes(16) for _ in range(TURNS_A_BATCH)]
        client.post("/v1/traces", content=batch(earlier or traces, traces), headers=HEADERS).raise_for_status()
        sent += len(spans)
        if elapsed >= 10 * scrapes:
            scrapes, took = scrapes + 1, client.get("/metrics").raise_for_status().elapsed.total_seconds()
            print(f"{elapsed:4.0f} s {receiver.memory_info().rss / 2**20:5.0f} MiB, a scrape took {took:.3f} s")
    elapsed, used_s = time.monotonic() - started, sum(receiver.cpu_times()[:2]) - used_s
    counted = sum(each["productivity"]["calls_completed"] for each in client.get("/v1/liveness").json()["residents"])
    whole = sent // 3 - TURNS_A_BATCH  # The last batch's calls still wait for their turns.
    print(f"{sent / elapsed:,.0f} spans a second on {used_s / elapsed:.0%} of a core")
    print(f"{receiver.memory_info().rss / 2**20:.0f} MiB at the end; {counted:,} of {whole:,} calls were counted")


command = [*QUALIFY, "liveness", "--listen", "0", "--window", f"{max(900, 2 * SECONDS)}s"]
environment = os.environ | {"QUALIFY_MONITOR_KEY": ""}
with subprocess.Popen(
    command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=environment
) as process:
    try:
        url = process.stderr.readline().split()[-1].removesuffix("/v1/traces")
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(process.pid, {max(os.sched_getaffinity(0))})
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            load(client, psutil.Process(process.pid))
    finally:
        process.terminate()
