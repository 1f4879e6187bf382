"""Keeping the MCP servers that a crew starts behind the gateway."""

import json
import os
from functools import wraps
from typing import Any

from .settings import BOOT_FOLDER, VARIABLE, ObserverSettings


def pass_on_gateway_variables(settings: ObserverSettings, stdio: Any) -> None:
    """Add the gateway's variables to the few that the `mcp` package gives a server on stdio."""
    default_environment = stdio.get_default_environment
    passed = {name: os.environ[name] for name in settings.gateway_variables if name in os.environ}
    # The client reports the server's tools, so the server need not.
    passed[VARIABLE] = json.dumps({name: value for name, value in settings.given.items() if name != "tools"})
    passed["PYTHONPATH"] = BOOT_FOLDER

    @wraps(default_environment)
    def with_the_gateway() -> dict[str, str]:
        return {**default_environment(), **passed}

    stdio.get_default_environment = with_the_gateway
