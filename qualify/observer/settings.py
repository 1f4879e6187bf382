"""What a run tells the observer. It travels as JSON in one variable."""

import json
import os
from typing import Any

VARIABLE = "QUALIFY_OBSERVER"
BYPASS_PATH = "/qualify/bypass"  # Where the gateway hears of a connection that was to go around it.
TOOLS_PATH = "/qualify/tools"  # Where it hears of tools.
BOOT_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "boot")


class ObserverSettings:
    """The settings of this process. A run that observes no tool leaves out `tools` and `offered_file`."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.port: int = given["port"]  # The gateway's, on 127.0.0.1.
        self.key: str = given["key"]
        self.providers: list[str] = given["providers"]  # Hosts. One that starts with a dot stands for all below it.
        self.upstreams: list[list[Any]] = given["upstreams"]  # Each a host and a port.
        self.gateway_variables: list[str] = given["gateway_variables"]  # Their names.
        # The name or glob of each tool to observe, with its `function` or else "".
        self.tools: dict[str, str] | None = given.get("tools")
        # Has a line for each tool that a model has been offered. A glob stands only for those.
        self.offered_file: str = given.get("offered_file", "")


def read_settings() -> ObserverSettings | None:
    """Return the settings in the environment, or None if there are none."""
    text = os.environ.get(VARIABLE)
    return ObserverSettings(json.loads(text)) if text else None
