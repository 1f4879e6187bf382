"""The `qualify compare` command."""

from typing import Annotated, Any

import typer

from qualify.base.text import count, dollars
from qualify.cli.flags import JsonFlag, LedgerFlag
from qualify.cli.running import chosen_ledger
from qualify.cli.show import say, show_table, show_verdict

_MOST_CASES_SHOWN = 50  # Of each kind of change. --json has them all.


def compare(
    context: typer.Context,
    a: Annotated[
        str, typer.Argument(metavar="A", help="The baseline: a campaign's or a suite's directory, or benchmark runs.")
    ],
    b: Annotated[
        str, typer.Argument(metavar="B", help="The candidate. Runs are ids with commas, or a replicate group.")
    ],
    ledger: LedgerFlag = None,
    as_json: JsonFlag = False,
) -> int:
    """Say whether B is better or worse than A, or that it is not shown."""
    from qualify.inspection.compare import compare

    found = compare(a, b, chosen_ledger(context, ledger))
    if not as_json:
        _show_comparison(found)
    return show_verdict(found, as_json)


def _show_comparison(found: dict[str, Any]) -> None:
    """Print each side's rate and cost, then each replication or each case that changed, then the notes."""

    def cost(usd: float | None) -> str:
        return "cost not known" if usd is None else f"{dollars(usd)} a {found['cost_per']}"

    def size(side: dict[str, Any]) -> str:
        if "runs" in side:
            return f"{count(found['items'], 'item')}, {count(len(side['runs']), 'run')}"
        if "cases" in side:
            return f"{count(side['cases'], 'case')}, {side['unknown']} unknown"
        return f"{count(side['planned'], 'trial')}, {side['unknown']} unknown"

    sides = (("A", found["a"]), ("B", found["b"]))
    show_table(
        (name, side["name"], f"rate {side['rate']:.3f}", size(side), cost(side["cost_usd"])) for name, side in sides
    )
    say(f"Extra for B: {cost(found['extra_cost_usd'])}. Test: {found['test']}.")
    show_table(
        (
            f"replication {number}",
            f"{replication['difference']:+.3f}",
            f"B won {replication['items_b_won']}, A won {replication['items_a_won']}",
            f"p = {replication['p_value']:.3g}",
        )
        for number, replication in enumerate(found["replications"], 1)
    )
    show_table(
        (change, case["id"], f"{case['a']:.2f} to {case['b']:.2f}", case["cause"])
        for change in ("worse", "better", "undecided")
        for case in found.get(f"{change}_cases", ())[:_MOST_CASES_SHOWN]
    )
    show_table([f"Note: {note}"] for note in found["notes"])
