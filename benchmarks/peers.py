"""What qualify is timed beside. Each is installed in a virtual environment of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class Peer(NamedTuple):
    venv: Path
    package: str

    def program(self, name: str) -> str:
        return str(self.venv.absolute() / "bin" / name)

    def __str__(self) -> str:
        program = f"from importlib.metadata import version as v; print(v({self.package!r}), 'with openai', v('openai'))"
        found = subprocess.run([self.program("python"), "-c", program], capture_output=True, text=True, check=True)
        return f"{self.package} {found.stdout.strip()}"


@contextmanager
def litellm_proxy(peer: Peer, upstream: str, model: str, key: str) -> Iterator[str]:
    """With one model, and no database or budget: the least that it can be asked to do."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    route = {"model": f"openai/{model}", "api_base": upstream, "api_key": "unused"}
    settings = {
        "model_list": [{"model_name": model, "litellm_params": route}],
        "litellm_settings": {"telemetry": False},
    }
    offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOG": "ERROR", "LITELLM_MASTER_KEY": key}
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "config.yaml")).write_text(json.dumps(settings))
        command = [peer.program("litellm"), "--config", config, "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(
            [*command, "--telemetry", "False"], env=offline, cwd=folder, stdout=subprocess.DEVNULL
        ) as proxy:
            try:
                while not _answers(f"http://127.0.0.1:{port}/health/liveliness"):
                    if proxy.poll() is not None:
                        sys.exit("LiteLLM's proxy did not start")
                    time.sleep(0.5)
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                proxy.terminate()


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False
