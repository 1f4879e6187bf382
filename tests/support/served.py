"""`qualify serve` as a real process."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.running import eventually, start


@dataclass
class Served:
    """A running `qualify serve`, with its keys."""

    process: subprocess.Popen
    directory: Path
    url: str
    client_key: str
    operator_key: str
    monitor_key: str = ""

    def send(self, method, path, key=None, timeout=60, **options):
        headers = {"authorization": f"Bearer {key or self.operator_key}"}
        return httpx.request(method, self.url + path, headers=headers, timeout=timeout, verify=False, **options)

    def ask(self, text, **options):
        body = {"model": "any", "messages": [{"role": "user", "content": text}]}
        return self.send("POST", "/chat/completions", self.client_key, json=body, **options)

    def states(self, **query):
        return {each["name"]: each["state"] for each in self.send("GET", "/liveness", params=query).json()["residents"]}

    def get(self, path, key="", **query):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        return httpx.get(self.url.removesuffix("/v1") + path, headers=headers, params=query, timeout=60, verify=False)

    def stop(self):
        self.send("POST", "/stop")
        return self.process.wait(60)


@contextmanager
def serving(*arguments, directory="served", stderr=None):
    """Start `qualify serve`, yield it once it is ready, and end it afterwards."""
    keys = Path(directory, "private/serve.json")
    with start("serve", "--directory", directory, *arguments, stdout=subprocess.DEVNULL, stderr=stderr) as process:
        try:
            eventually(lambda: keys.exists() or process.poll() is not None)
            yield Served(process, Path(directory), **json.loads(keys.read_text()))
        finally:
            process.terminate()


def samples(response):
    """Each value of a scrape, by its name and its labels' values."""
    families = text_string_to_metric_families(response.text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@contextmanager
def receiving(*arguments):
    """Start `qualify liveness --listen`, and yield its URL."""
    with start("liveness", "--listen", 0, *arguments, stdout=subprocess.DEVNULL) as process:
        try:
            said = process.stderr.readline()
            assert "taking traces at http://127.0.0.1:" in said, said + process.stderr.read()
            yield said.split()[-1].removesuffix("/v1/traces")
        finally:
            process.terminate()
        assert process.stderr.read() == ""
