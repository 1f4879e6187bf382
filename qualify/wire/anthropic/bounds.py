"""What a request may cost beyond its bytes, and how it is made to fit a route."""

import re
from collections.abc import Iterator
from decimal import Decimal

from qualify.base import jsonio
from qualify.base.jsonio import Json, as_list, as_object, as_text
from qualify.wire.anthropic.blocks import THOUGHTS, declared_tools, every_block
from qualify.wire.parts import off_list
from qualify.wire.roles import RouteTerms, UnboundedCost

REGIONAL_SURCHARGE = Decimal("1.1")
_FAST_SURCHARGE = 6  # The most that any model's fast mode has cost, in times its usual price.
_IMAGE_TOKENS = 4784  # The provider scales a larger image down.
_PREAMBLE_TOKENS = 1000  # The provider's own words on tools, a schema or citations: up to about 800.
_TOOL_TOKENS = 4000  # For a tool that the provider defines.
_TOOLSET_TOKENS = 10_000  # The largest that is published is the browser toolset's 6,600.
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
# A model's line, if it comes first, and its major and minor version: claude-haiku-4-5, or claude-3-5-haiku.
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-)?(\d{1,2})(?:[-.](\d)\b)?")


def unbounded(body: Json) -> Iterator[UnboundedCost]:
    """Yield a refusal for each value of an allowed field that costs more than its bytes."""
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
        kind = str(block.get("type"))
        source = as_object(block.get("source")).get("type")
        if kind not in _PLAIN_BLOCKS and not _SERVER_HISTORY.fullmatch(kind):
            yield UnboundedCost(kind, f"{where}.type={kind}")
        elif kind == "document" and source not in ("text", "content"):
            yield UnboundedCost(kind, f"{where}, a document that is not text,")
        elif (name := _loaded_tool(block)) and name not in sizes and continues_a_thread(body):
            yield UnboundedCost("tool_reference", f"{where}, which loads a tool that only the thread holds,")


def continues_a_thread(body: Json) -> bool:
    """Return whether a request goes on from a conversation that the provider has stored."""
    thread = body.get("thread")
    return thread is not None and thread != {"type": "create"}


def hidden_tokens(body: Json) -> int:
    """Return the input tokens that a request may cost beyond its bytes, for tools, images and the preamble."""
    kinds = [as_text(tool.get("type")) for _, tool in declared_tools(body)]
    sizes = _tool_sizes(body)
    tokens = sum(_TOOLSET_TOKENS if "toolset" in kind else _TOOL_TOKENS for kind in kinds if kind not in ("", "custom"))
    has_preamble = bool(kinds or body.get("output_config") or body.get("output_format"))
    for _, block in every_block(body):
        if block.get("type") == "image":
            source = as_object(block.get("source"))
            tokens += _IMAGE_TOKENS - (len(as_text(source.get("data"))) if source.get("type") == "base64" else 0)
        tokens += sizes.get(_loaded_tool(block), 0)
        has_preamble |= bool(block.get("citations"))
    if has_preamble:
        tokens += _PREAMBLE_TOKENS
    return tokens


def _tool_sizes(body: Json) -> dict[str, int]:
    """Return the bytes of each tool's definition, by its name."""
    return {name: len(jsonio.dumps(tool)) for _, tool in declared_tools(body) if (name := as_text(tool.get("name")))}


def _loaded_tool(block: Json) -> str:
    """Return the name of the tool whose whole definition the provider puts in this block's place, if any."""
    if block.get("type") == "tool_addition":
        return as_text(as_object(block.get("tool")).get("name"))
    return as_text(block.get("tool_name")) if block.get("type") == "tool_reference" else ""


def surcharge(body: Json) -> Decimal:
    """Return the most that a request's region and speed can multiply its price by.

    A request that names no region gets its workspace's, which may be the dearer one.
    """
    regional = Decimal(1) if body.get("inference_geo") == "global" else REGIONAL_SURCHARGE
    return regional * (1 if body.get("speed") in (None, "standard") else _FAST_SURCHARGE)


def thinking_changes(cap: int, body: Json) -> Json:
    """Return the changes that fit a request's thinking budget to a lowered cap, or that turn thinking off.

    The provider refuses a thinking budget that is not below the cap, or that is under its minimum.
    """
    thinking = as_object(body.get("thinking"))
    budget = thinking.get("budget_tokens")
    if type(budget) is not int or budget < cap or body.get("max_tokens") == cap:
        return {}
    if cap > _LEAST_THINKING:
        return {"thinking": {**thinking, "budget_tokens": cap - 1}}
    changes: Json = {"thinking": {"type": "disabled"}}
    if managed := as_object(body.get("context_management")):
        edits = [edit for edit in as_list(managed.get("edits")) if as_object(edit).get("type") != _CLEAR_THINKING]
        changes["context_management"] = {**managed, "edits": edits}
    return changes


def sampling_changes(body: Json, terms: RouteTerms) -> Json:
    """Return the changes that leave out the parts of a world's sampling which this Claude would refuse.

    Any other model is sent all of it.
    """
    if not terms.built_in or not (named := _CLAUDE.search(terms.model)):
        return {}
    version = (int(named[2]), int(named[3] or 0))
    last_with_tool_choice = (5, 5) if named[1] == "haiku" else (5, 0)
    thinking = as_object(body.get("thinking")).get("type")
    changes: Json = {}
    if "temperature" in body:
        takes_it = version < (4, 7) and thinking in (None, "disabled") and type(body["temperature"]) in (int, float)
        changes["temperature"] = min(body["temperature"], 1) if takes_it else None
    if "tool_choice" in body and (thinking == "enabled" or version > last_with_tool_choice):
        changes["tool_choice"] = {"type": "auto"}
    return changes
