"""`qualify serve` as a real process."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.running import eventually, start


@dataclass
class Served:
    process: subprocess.Popen
    directory: Path
    url: str
    client_key: str
    operator_key: str

    def send(self, method, path, key=None, timeout=60, **options):
        headers = {"authorization": f"Bearer {key or self.operator_key}"}
        return httpx.request(method, self.url + path, headers=headers, timeout=timeout, verify=False, **options)

    def ask(self, text, **options):
        body = {"model": "any", "messages": [{"role": "user", "content": text}]}
        return self.send("POST", "/chat/completions", self.client_key, json=body, **options)

    def states(self, **query):
        return {each["name"]: each["state"] for each in self.send("GET", "/liveness", params=query).json()["residents"]}

    def stop(self):
        self.send("POST", "/stop")
        return self.process.wait(60)


@contextmanager
def serving(*arguments, directory="served"):
    keys = Path(directory, "private/serve.json")
    with start("serve", "--directory", directory, *arguments, stdout=subprocess.DEVNULL, stderr=None) as process:
        try:
            eventually(lambda: keys.exists() or process.poll() is not None)
            yield Served(process, Path(directory), **json.loads(keys.read_text()))
        finally:
            process.terminate()
