"""Keeping the MCP servers that a crew starts behind the gateway."""

import os
from functools import partial, wraps
from typing import Any

from .settings import BOOT_FOLDER, VARIABLE, ObserverSettings


def pass_on_gateway_variables(settings: ObserverSettings, stdio: Any) -> None:
    """Add the gateway's variables and the observer to the few variables that `mcp` gives a server on stdio."""
    default_environment = stdio.get_default_environment
    passed = {name: os.environ[name] for name in (*settings.gateway_variables, VARIABLE) if name in os.environ}

    @wraps(default_environment)
    def with_the_gateway() -> dict[str, str]:
        return {**default_environment(), **passed, "PYTHONPATH": BOOT_FOLDER}

    stdio.get_default_environment = with_the_gateway
    if start := getattr(stdio, "_create_platform_compatible_process", None):
        stdio._create_platform_compatible_process = partial(_start_with_the_observer, start)


def _start_with_the_observer(start: Any, command: str, args: list[str], env: Any = None, **more: Any) -> Any:
    """Start a server with the observer on its PYTHONPATH, even if its settings give it one of its own."""
    if env and BOOT_FOLDER not in env.get("PYTHONPATH", "").split(os.pathsep):
        env = {**env, "PYTHONPATH": os.pathsep.join(filter(None, [BOOT_FOLDER, env.get("PYTHONPATH")]))}
    return start(command=command, args=args, env=env, **more)
