"""The variables that load qualify's observer into each Python that a child starts."""

import json
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

from qualify.base.jsonio import Json
from qualify.observer.settings import BOOT_FOLDER, VARIABLE
from qualify.run.keys import PROVIDER_HOSTS
from qualify.run.setup import Setup


def observer_variables(setup: Setup, origin: str, key: str, gateway_variables: Iterable[str]) -> dict[str, str]:
    """Return the variables that make a Python refuse its own connections to a provider, and tell the gateway.

    `gateway_variables` are the names of those that lead to the gateway, which an MCP server is given too.
    """
    upstreams = (urlsplit(source.priced_at) for source in setup.routes.sources.values() if source.priced_at)
    settings = {
        "port": urlsplit(origin).port,
        "key": key,
        "providers": PROVIDER_HOSTS,
        "upstreams": [[url.hostname, url.port or (443 if url.scheme == "https" else 80)] for url in upstreams],
        "gateway_variables": [*gateway_variables, "no_proxy", "NO_PROXY"],
    }
    inherited = (os.environ if setup.environment is None else setup.environment).get("PYTHONPATH", "")
    others = [folder for folder in inherited.split(os.pathsep) if folder != BOOT_FOLDER] if inherited else []
    return {VARIABLE: json.dumps(settings), "PYTHONPATH": os.pathsep.join([BOOT_FOLDER, *others])}


def with_observer_settings(variables: dict[str, str], more: Json) -> dict[str, str]:
    """Return a child's variables, with more settings for its observer."""
    return variables | {VARIABLE: json.dumps(json.loads(variables[VARIABLE]) | more)}
