"""5,000 requests to a served world, 50 at a time, with its memory along the way: python benchmarks/served_load.py"""

import asyncio
import json
import subprocess
import tempfile
import time
from pathlib import Path

import openai
import psutil
from measuring import QUALIFY

REQUESTS, AT_ONCE = 5000, 50


async def load(url: str, key: str, server: psutil.Process) -> None:
    numbers, traces, started = iter(range(1, REQUESTS + 1)), set(), time.perf_counter()

    async def work(client: openai.AsyncOpenAI) -> None:
        for n in numbers:
            messages = [{"role": "user", "content": f"What is {n} * 7?"}]
            raw = await client.chat.completions.with_raw_response.create(model="world", messages=messages)
            assert raw.parse().choices[0].message.content == str(n * 7)
            traces.add(raw.headers["x-request-id"])
            if n % 1000 == 0:
                print(
                    f"{n} requests  {time.perf_counter() - started:5.1f} s  {server.memory_info().rss / 2**20:.0f} MiB"
                )

    async with openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0) as client:
        await asyncio.gather(*(work(client) for _ in range(AT_ONCE)))
    assert len(traces) == REQUESTS


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--rehearse", "--world", "handoff", "--budget-usd", "5", "--directory", "run", "--ledger", "ledger.db"]
        with subprocess.Popen([*QUALIFY, "serve", *flags], cwd=folder, stdout=subprocess.DEVNULL) as server:
            try:
                keys = Path(folder, "run/private/serve.json")
                while not keys.exists() and server.poll() is None:
                    time.sleep(0.05)
                world = json.loads(keys.read_text())
                asyncio.run(load(world["url"], world["client_key"], psutil.Process(server.pid)))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
