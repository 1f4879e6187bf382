"""What to tell a user whose tool is not observed."""

import json
import re


def table_header(tool: str) -> str:
    """Return the line that begins a tool's entry in a scenario file."""
    key = tool if re.fullmatch(r"[A-Za-z0-9_-]+", tool) else json.dumps(tool)
    return f"[tools.{key}]"


def how_to_observe(tool: str) -> str:
    return (
        f'If it is a Python function, name its own `def` with function = "MODULE:NAME" under {table_header(tool)}, '
        "and run Python without -I, -E, -S or a new PYTHONPATH. Any other program can report to QUALIFY_TOOLS_URL."
    )


def how_to_count(tool: str) -> str:
    return f'To count what models asked for, add count = "requests" under {table_header(tool)}. {how_to_observe(tool)}'
