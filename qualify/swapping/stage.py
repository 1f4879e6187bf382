"""The stage of a call's path in which its model is swapped."""

import re
from collections.abc import Sequence
from dataclasses import replace

from qualify.base.errors import UsageError
from qualify.evidence import events as ev
from qualify.gateway.call_path import Exchange
from qualify.gateway.prices import no_price
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.setup import Setup
from qualify.swapping.checks import every_swap_was_used, swap_for
from qualify.swapping.events import SwapsPlanned
from qualify.wire import DIALECTS

_MODEL_NAME = re.compile(r"[^\s*?#%]{1,256}")  # It may go into an address.


def parse_swaps(given: Sequence[str]) -> dict[str, str]:
    """Read each --swap-model."""
    swaps: dict[str, str] = {}
    for text in given:
        old, _, new = (part.strip() for part in text.partition("="))
        if not old or not _MODEL_NAME.fullmatch(new) or ".." in new or not text.isprintable():
            raise UsageError(f"--swap-model takes OLD=NEW, such as 'gpt-6-*=gpt-6-sol'; got {text[:80]!r}")
        if swaps.setdefault(old, new) != new:
            raise UsageError(f"--swap-model gives {old} two new models")
    return swaps


def check_prices(setup: Setup, swaps: dict[str, str]) -> None:
    """Raise UsageError for a new model that has no price under any API."""
    for new in set(swaps.values()) - {setup.route.model}:
        if not any(setup.routes.to(setup.route, dialect, new) for dialect in DIALECTS.values()):
            raise UsageError(f"--swap-model: {no_price(new)}; give --model-price {new}=IN,OUT")


def with_swaps(job: Job, swaps: dict[str, str]) -> Job:
    """Return the job, made to swap the models of the crew's own calls. Those of a setup or a check stay."""

    def new_model(exchange: Exchange) -> str | None:
        asked = exchange.dialect.model(exchange.request)
        if exchange.caller != ev.TARGET or not isinstance(asked, str):
            return None
        old = swap_for(swaps, asked, generates=exchange.dialect.generates)
        return None if old is None else swaps[old]

    def first_events(run: Run) -> list[ev.Event]:
        return [*job.first_events(run), SwapsPlanned(swaps=swaps)]

    async def work(run: Run) -> None:
        run.gateway.call_path.new_model = new_model
        await job.work(run)

    return replace(job, check_ids=[*job.check_ids, every_swap_was_used.id], first_events=first_events, work=work)
