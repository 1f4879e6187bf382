"""Whether a run's limits can cover its items. One that they cut short has spent money on no score."""

from collections.abc import Callable, Sequence

from qualify.base.errors import UsageError
from qualify.base.text import count, dollars
from qualify.gateway.budget import NANO
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.workloads.benchmark.items import Item
from qualify.world.spec import World

_BYTES_A_TOKEN, _TOKENS_AROUND, _SHORT_REPLY = 4, 20, 5
_SURELY = 4  # An estimate of cost is not this many times too high.
_SECONDS_A_CALL = 1


def check_coverage(
    setup: Setup, items: Sequence[Item], target: World | int, concurrency: int, warn: Callable[[str], None]
) -> None:
    """`target` is a world, or a formation's calls for an item. What can't fit is refused, and doubt is a warning."""
    options, these = setup.options, count(len(items), "item")
    if isinstance(target, int):
        least, usual, route = target, target, setup.route
    else:
        least, usual = int(not target.residents[target.entry].command), 2 * len(_within_reach(target)) - 1
        route = setup.route_of(target.entry)

    if (cap := options.max_attempts) is not None and cap < usual * len(items):
        need = f"{these} {'need' if least == usual else 'may need'} {count(usual * len(items), 'call')}"
        advice = f"{need}, and --max-attempts is {cap}: raise it, with room for retries"
        # Residents choose whom to ask. A cap that the user chose is taken to know; the default must allow one question.
        surely = max(least, min(usual, 3)) if least and cap == Options.max_attempts else least
        if cap < surely * len(items):
            raise UsageError(advice)
        warn(advice)

    sizes = [len(item.question.encode(errors="replace")) for item in items]
    once = sum(route.price.cost_nanousd(size // _BYTES_A_TOKEN + _TOKENS_AROUND, _SHORT_REPLY) for size in sizes)
    held = route.price.cost_nanousd(max(sizes), route.max_output_tokens)  # The least that the longest one reserves.
    if once * usual + held > setup.limit_nanousd:
        need = f"{these} need about {dollars((once * usual + held) / NANO)} even with short replies"
        advice = f"{need}, and --budget-usd is {options.budget_usd:g}: raise it"
        advice += ", or lower --max-output-tokens" * (held > once * usual)
        if least and max(held, once * least // _SURELY) > setup.limit_nanousd:
            raise UsageError(advice)
        warn(advice)

    seconds = -(-len(items) // concurrency) * usual * _SECONDS_A_CALL
    if options.deadline is not None and seconds > options.deadline and not setup.rehearsal:
        warn(f"{these} take {seconds:,} s at a second a call, and --deadline is {options.deadline:g}: raise it")


def _within_reach(world: World) -> list[str]:
    reached = [world.entry]
    for name in reached:
        peers = world.residents[name].may_message
        reached += [peer for peer in dict.fromkeys(world.residents if peers is None else peers) if peer not in reached]
    return reached
