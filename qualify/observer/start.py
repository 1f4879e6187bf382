"""Putting the observer's parts in place, as Python starts."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from .bypass import BypassGuard
from .imports import ImportWatcher
from .link import GatewayLink
from .mcp_servers import pass_on_gateway_variables
from .settings import ObserverSettings, read_settings

# What to call for each of Python's audit events, with the event's arguments. To raise there stops what was to happen.
AuditHandlers = dict[str, Callable[..., None]]


def start() -> None:
    """Guard this process's connections, and observe its tools if the run asks for that."""
    if "QUALIFY_WARM" in os.environ:
        from .warm import begin

        begin()
    settings = read_settings()
    if settings is None:
        return
    link = GatewayLink(settings)
    imports = ImportWatcher()
    guard = BypassGuard(settings, link)
    imports.after_import("ssl", guard.watch_tls)
    imports.after_import("mcp.client.stdio", partial(pass_on_gateway_variables, settings))
    handlers: AuditHandlers = {
        "socket.getaddrinfo": guard.on_lookup,
        "socket.gethostbyname": guard.on_lookup,
        "socket.connect": guard.on_connect,
    }
    if settings.tools is not None:
        handlers |= _observe_tools(settings, link, imports)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            handlers[event](*arguments)

    # The main script may run inside this hook, where debuggers and coverage would otherwise be switched off.
    audit.__cantrace__ = bool(settings.tools)  # type: ignore[attr-defined]
    sys.addaudithook(audit)


def _observe_tools(settings: ObserverSettings, link: GatewayLink, imports: ImportWatcher) -> AuditHandlers:
    """Observe MCP calls and the functions that the scenario names. Only a scenario pays for these imports."""
    from .children import ChildWatcher
    from .loading import ObservingLoader
    from .mcp_calls import observe_mcp_calls
    from .reporting import ToolReporter, follow_into_thread_pools
    from .wanted import WantedTools

    reporter = ToolReporter(link)
    imports.after_import("mcp.client.session", partial(observe_mcp_calls, reporter))
    if not settings.tools:
        return {}
    wanted = WantedTools(settings.tools)
    loader = ObservingLoader(wanted, reporter, settings.offered_file)
    loader.install()
    imports.after_import("concurrent.futures.thread", follow_into_thread_pools)
    children = ChildWatcher(reporter, wanted.names)
    for name in ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver"):
        imports.after_import(name, children.on_new_python)
    return {
        "cpython.run_file": loader.on_main_script,
        "exec": loader.on_exec,
        "subprocess.Popen": lambda program, argv, folder, variables: children.on_start(argv, variables),
        "os.exec": lambda program, argv, variables: children.on_start(argv, variables),
        "os.posix_spawn": lambda program, argv, variables: children.on_start(argv, variables),
        "os.system": lambda line: children.on_start(["sh", "-c", line], None),
    }
