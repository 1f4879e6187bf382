"""A real MCP server, on either version of the `mcp` package. With a port as its argument, it serves HTTP."""

import sys

from loop import ask, log

try:
    from mcp.server.mcpserver import MCPServer
except ImportError:
    from mcp.server.fastmcp import FastMCP as MCPServer

server = MCPServer("shop")


@server.tool()
def refund(order: str) -> str:
    log()
    return "Paid." if sys.argv[1:] else ask("Is this fraud?", "You are the fraud agent.") and "Paid."


@server.tool()
def notify(order: str) -> str:
    log()
    raise ValueError("No address.")


if sys.argv[1:]:
    import uvicorn

    uvicorn.run(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="error")
else:
    server.run()
