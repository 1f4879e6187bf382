"""Tools on a real MCP server, through the real client. `.ci/oldest` runs these on version 1 of the `mcp` package."""

import importlib.metadata
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import qualify
from qualify.evidence import events as ev
from tests.support.running import evidence
from tests.tools.crews import ONCE, SCRIPT, counts, printed, real_runs, write

SERVER = Path(__file__).with_name("mcp_server.py").read_text()
# As some frameworks do, it puts the server's name before each tool's. It tries a failed call three times.
CREW = """
import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

async def main():
    stdio = StdioServerParameters(command=sys.executable, args=["server.py"])
    async with streamable_http_client(sys.argv[1]) if sys.argv[1:] else stdio_client(stdio) as streams:
        async with ClientSession(*streams[:2]) as session:
            await session.initialize()
            for tool in (await session.list_tools()).tools:
                def run(**arguments):
                    for _ in range(3):
                        answer = anyio.from_thread.run(session.call_tool, tool.name, arguments).model_dump(by_alias=True)
                        if not answer["isError"]:
                            break
                    return answer["content"][0]["text"]
                await anyio.to_thread.run_sync(converse, run, f"shop_{tool.name}")

anyio.run(main)
"""
RULES = ONCE.replace("refund", "shop_refund") + '[[rule]]\ntool = "shop_notify"\nmax_times = 1\n'


def test_calls_on_stdio_are_observed_once_and_the_servers_own_model_calls_are_metered():
    script = '[[reply]]\nwhen = "fraud"\ntext = "No."\n' + SCRIPT
    report = qualify.scenario(**write(CREW, RULES, script=script, server=SERVER))
    assert "shop_notify ran 3 times" in report.cause and "in call 4; 3 failed" in report.cause
    assert counts(report)["shop_refund"] == {"observed": True, "requested": 1, "succeeded": 1}
    assert (real_runs(), evidence(report).first(ev.ToolEnded).result) == (4, "Paid.")
    assert "fraud" in [agent.name for agent in report.agents]


def test_calls_on_http_are_stubbed_and_replayed_without_reaching_the_server():
    tools = '[tools.shop_refund]\nreturns = "Stubbed."\n[tools.shop_notify]\nreplay = true\n'
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run = f"python crew.py http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        arguments = write(CREW, RULES.replace("max_times = 1", "max_times = 3") + tools, run, server=SERVER)
        with subprocess.Popen(
            [sys.executable, "server.py", str(listener.fileno())], pass_fds=[listener.fileno()]
        ) as server:
            try:
                recorded = qualify.scenario(**arguments, record="t.tape")
                replayed = qualify.scenario("s.toml", replay="t.tape")
            finally:
                server.kill()
    assert (recorded.verdict, replayed.verdict, real_runs()) == ("ok", "ok", 3), (recorded.cause, replayed.cause)
    assert printed(replayed) == printed(recorded) and printed(recorded).startswith("Stubbed.\nError executing tool")


ASKING_BACK = """
import anyio
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from mcp_types import InputRequiredResult

server = MCPServer("shop")

@server.tool()
def refund(order: str, context: Context) -> str | InputRequiredResult:
    log()
    return "Paid." if context.request_state else InputRequiredResult(request_state="asked")

async def main():
    async with Client(server) as client:
        await client.list_tools()
        run = lambda **arguments: anyio.from_thread.run(client.call_tool, "refund", arguments).content[0].text
        await anyio.to_thread.run_sync(converse, run)

anyio.run(main)
"""


@pytest.mark.skipif(importlib.metadata.version("mcp").startswith("1."), reason="version 1 has no input_required")
def test_a_call_that_is_sent_again_with_input_is_one_run_and_so_is_the_servers_own_function():
    report = qualify.scenario(**write(ASKING_BACK))
    assert (report.verdict, printed(report), real_runs()) == ("ok", "Paid.\n", 2), report.cause
    assert counts(report) == {"refund": {"observed": True, "requested": 1, "succeeded": 1}}
