"""What a request may cost beyond its bytes, and how it is made to fit a route."""

import re
from collections.abc import Iterator
from decimal import Decimal

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.anthropic.blocks import THOUGHTS, declared_tools, every_block
from qualify.wire.parts import off_list
from qualify.wire.roles import RouteTerms, UnboundedCost

REGIONAL = Decimal("1.1")
_FAST = 6  # The most that any model's fast mode has cost, in times its usual price.
_IMAGE_TOKENS = 4784  # The provider scales a larger image down.
_PREAMBLE_TOKENS = 1000  # The provider's own words on tools, a schema or citations: up to about 800.
_TOOL_TOKENS, _TOOLSET_TOKENS = 4000, 10_000  # The largest that is published is the browser toolset's 6,600.
_LEAST_THINKING = 1024

# The provider describes these to the model, and the client runs them.
_LOCAL_TOOL = re.compile(r"(bash|text_editor|memory|computer|wait|(browser|computer)_toolset)_\d{8}")
_CLEAR_THINKING = "clear_thinking_20251015"
_PLAIN_BLOCKS = (
    *("text", "image", "document", "search_result", "browser_state", "compaction", *THOUGHTS),
    *("tool_use", "tool_result", "tool_reference", "tool_addition", "tool_removal"),
)
# What a server tool did in an earlier turn comes back whole.
_SERVER_HISTORY = re.compile(r"(server|mcp)_tool_use|\w+_(result|result_error|output)")
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d)\b)?")


def unbounded(body: Json) -> Iterator[UnboundedCost]:
    """Values of allowed fields that still cost more than their bytes."""
    if body.get("speed") not in (None, "standard"):
        yield UnboundedCost("speed")
    if body.get("service_tier") not in (None, "auto", "standard_only"):
        yield UnboundedCost("service_tier")
    if body.get("inference_geo") not in (None, "global", "us"):
        yield UnboundedCost("inference_geo")
    if body.get("mcp_servers"):
        yield UnboundedCost("mcp_servers")
    if as_object(body.get("resumption")).get("token"):
        yield UnboundedCost("resumption", "resumption.token")
    edits = as_object(body.get("context_management")).get("edits")
    yield from off_list(edits, "context_management.edits", ("clear_tool_uses_20250919", _CLEAR_THINKING))
    for where, tool in declared_tools(body):
        if (kind := str(tool.get("type") or "custom")) != "custom" and not _LOCAL_TOOL.fullmatch(kind):
            yield UnboundedCost(kind, f"{where}.type={kind}")
    sizes = _tool_sizes(body)
    for where, block in every_block(body):
        kind, source = str(block.get("type")), as_object(block.get("source")).get("type")
        if kind not in _PLAIN_BLOCKS and not _SERVER_HISTORY.fullmatch(kind):
            yield UnboundedCost(kind, f"{where}.type={kind}")
        elif kind == "document" and source not in ("text", "content"):
            yield UnboundedCost(kind, f"{where}, a document that is not text,")
        elif (name := _loaded_tool(block)) and name not in sizes and continued(body):
            yield UnboundedCost("tool_reference", f"{where}, which loads a tool that only the thread holds,")


def continued(body: Json) -> bool:
    thread = body.get("thread")
    return thread is not None and thread != {"type": "create"}


def hidden_tokens(body: Json) -> int:
    kinds, sizes = [as_text(tool.get("type")) for _, tool in declared_tools(body)], _tool_sizes(body)
    tokens = sum(_TOOLSET_TOKENS if "toolset" in kind else _TOOL_TOKENS for kind in kinds if kind not in ("", "custom"))
    has_preamble = bool(kinds or body.get("output_config") or body.get("output_format"))
    for _, block in every_block(body):
        if block.get("type") == "image":
            source = as_object(block.get("source"))
            tokens += _IMAGE_TOKENS - (len(as_text(source.get("data"))) if source.get("type") == "base64" else 0)
        tokens += sizes.get(_loaded_tool(block), 0)
        has_preamble |= bool(block.get("citations"))
    return tokens + _PREAMBLE_TOKENS * has_preamble


def _tool_sizes(body: Json) -> dict[str, int]:
    return {name: len(jsonio.dumps(tool)) for _, tool in declared_tools(body) if (name := as_text(tool.get("name")))}


def _loaded_tool(block: Json) -> str:
    """The name of a tool whose whole definition the provider puts in this block's place."""
    if block.get("type") == "tool_addition":
        return as_text(as_object(block.get("tool")).get("name"))
    return as_text(block.get("tool_name")) if block.get("type") == "tool_reference" else ""


def surcharge(body: Json) -> Decimal:
    """A request that names no region gets its workspace's, which may be the dearer one."""
    regional = Decimal(1) if body.get("inference_geo") == "global" else REGIONAL
    return regional * (1 if body.get("speed") in (None, "standard") else _FAST)


def thinking_within(cap: int, body: Json) -> Json:
    """The provider refuses a thinking budget that is not below the cap, or that is under its minimum."""
    thinking, managed = as_object(body.get("thinking")), as_object(body.get("context_management"))
    budget = thinking.get("budget_tokens")
    if type(budget) is not int or budget < cap or body.get("max_tokens") == cap:
        return {}
    if cap > _LEAST_THINKING:
        return {"thinking": {**thinking, "budget_tokens": cap - 1}}
    edits = [edit for edit in as_list(managed.get("edits")) if as_object(edit).get("type") != _CLEAR_THINKING]
    return {"thinking": {"type": "disabled"}} | ({"context_management": {**managed, "edits": edits}} if managed else {})


def suited(body: Json, terms: RouteTerms) -> Json:
    """Leave out what a world's sampling asks of a Claude that would refuse it. Any other model is sent all of it."""
    if not terms.built_in or not (named := _CLAUDE.search(terms.model)):
        return {}
    line, version = named[1], (int(named[2]), int(named[3] or 0))
    thinking = as_object(body.get("thinking")).get("type")
    changes: Json = {}
    if "temperature" in body:
        takes_it = version < (4, 7) and thinking in (None, "disabled") and type(body["temperature"]) in (int, float)
        changes["temperature"] = min(body["temperature"], 1) if takes_it else None
    if "tool_choice" in body and (thinking == "enabled" or version > ((5, 5) if line == "haiku" else (5, 0))):
        changes["tool_choice"] = {"type": "auto"}
    return changes
