"""`qualify compare`."""

from typing import Annotated, Any

import typer

from qualify.base.text import count, dollars
from qualify.cli.flags import (
    JsonFlag,
    LedgerFlag,
    chosen_ledger,
)
from qualify.cli.show import say, show_verdict, table


def compare(
    context: typer.Context,
    a: Annotated[str, typer.Argument(metavar="A", help="The baseline: a campaign's directory, or benchmark runs.")],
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
    def cost(usd: float | None) -> str:
        return "cost not known" if usd is None else f"{dollars(usd)} a {found['cost_per']}"

    def size(side: dict[str, Any]) -> str:
        if "runs" in side:
            return f"{count(found['items'], 'item')}, {count(len(side['runs']), 'run')}"
        return f"{count(side['planned'], 'trial')}, {side['unknown']} unknown"

    sides = (("A", found["a"]), ("B", found["b"]))
    table((name, side["name"], f"rate {side['rate']:.3f}", size(side), cost(side["cost_usd"])) for name, side in sides)
    say(f"Extra for B: {cost(found['extra_cost_usd'])}. Test: {found['test']}.")
    table(
        (
            f"replication {n}",
            f"{r['difference']:+.3f}",
            f"B won {r['items_b_won']}, A won {r['items_a_won']}",
            f"p = {r['p_value']:.3g}",
        )
        for n, r in enumerate(found["replications"], 1)
    )
    table([f"Note: {note}"] for note in found["notes"])
