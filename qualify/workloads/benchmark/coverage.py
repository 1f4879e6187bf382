"""Whether a run's limits can cover its items. One that they cut short has spent money on no score."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from qualify.base.errors import UsageError
from qualify.base.text import count, dollars
from qualify.gateway.budget import NANO
from qualify.gateway.route import Route
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.workloads.benchmark.items import Item
from qualify.world.spec import World

_BYTES_A_TOKEN = 4
_TOKENS_AROUND_A_QUESTION = 20
_TOKENS_IN_A_SHORT_REPLY = 5
_MOST_OVERESTIMATE = 4  # An estimate of cost is not this many times too high.
_CALLS_TO_ASK_A_PEER = 3  # To ask, to reply, and to answer.
_SECONDS_A_CALL = 1

Warn = Callable[[str], None]


class _CallsAnItem(NamedTuple):
    """How many model calls one item takes. With a world, that depends on whom its residents choose to ask."""

    least: int
    usual: int


def check_coverage(setup: Setup, items: Sequence[Item], target: World | int, concurrency: int, warn: Warn) -> None:
    """Refuse a run whose limits can't cover its items, and warn where they may not.

    `target` is a world, or the number of calls that a formation makes for an item.
    """
    if isinstance(target, int):
        calls = _CallsAnItem(target, target)
        route = setup.route
    else:
        least = 0 if target.residents[target.entry].command else 1
        calls = _CallsAnItem(least, 2 * len(_within_reach(target)) - 1)
        route = setup.route_of(target.entry)
    _check_attempts(setup.options.max_attempts, len(items), calls, warn)
    _check_budget(setup, route, items, calls, warn)

    seconds = math.ceil(len(items) / concurrency) * calls.usual * _SECONDS_A_CALL
    deadline = setup.options.deadline
    if deadline is not None and seconds > deadline and not setup.rehearsal:
        these = count(len(items), "item")
        warn(f"{these} take {seconds:,} s at a second a call, and --deadline is {deadline:g}: raise it")


def _check_attempts(cap: int | None, items: int, calls: _CallsAnItem, warn: Warn) -> None:
    if cap is None or cap >= calls.usual * items:
        return
    verb = "need" if calls.least == calls.usual else "may need"
    need = f"{count(items, 'item')} {verb} {count(calls.usual * items, 'call')}"
    advice = f"{need}, and --max-attempts is {cap}: raise it, with room for retries"
    required = calls.least
    if calls.least and cap == Options.max_attempts:
        # A user who chose the cap is taken to know the crew. The default must let a resident ask one peer.
        required = max(calls.least, min(calls.usual, _CALLS_TO_ASK_A_PEER))
    if cap < required * items:
        raise UsageError(advice)
    warn(advice)


def _check_budget(setup: Setup, route: Route, items: Sequence[Item], calls: _CallsAnItem, warn: Warn) -> None:
    sizes = [len(item.question.encode(errors="replace")) for item in items]
    one_call_each = sum(
        route.price.cost_nanousd(size // _BYTES_A_TOKEN + _TOKENS_AROUND_A_QUESTION, _TOKENS_IN_A_SHORT_REPLY)
        for size in sizes
    )
    spent = one_call_each * calls.usual
    reserved = route.price.cost_nanousd(max(sizes), route.max_output_tokens)  # At least, by the longest question.
    if spent + reserved <= setup.limit_nanousd:
        return
    need = f"{count(len(items), 'item')} need about {dollars((spent + reserved) / NANO)} even with short replies"
    advice = f"{need}, and --budget-usd is {setup.options.budget_usd:g}: raise it"
    if reserved > spent:
        advice += ", or lower --max-output-tokens"
    if calls.least and max(reserved, one_call_each * calls.least // _MOST_OVERESTIMATE) > setup.limit_nanousd:
        raise UsageError(advice)
    warn(advice)


def _within_reach(world: World) -> list[str]:
    """Return the residents that a request can reach by messages, from the one that it enters at."""
    reached = [world.entry]
    for name in reached:
        peers = world.residents[name].may_message
        reached += [peer for peer in dict.fromkeys(world.residents if peers is None else peers) if peer not in reached]
    return reached
