"""What a campaign needs of a set of workers."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Protocol

from qualify.base.jsonio import Json
from qualify.campaign.workers.terms import LeaseOrder, LeaseResult, Renew


class Pool(Protocol):
    is_remote: bool
    expected: Json  # For each order.

    @property
    def task(self) -> Callable[[LeaseOrder], LeaseResult | None]:
        """What an executor is given: `work`, with this pool's way back to the campaign."""

    def listen(self, answer: Renew) -> None:
        """From now on, workers' renewals go to `answer`, on the running loop."""

    def workers(self) -> Mapping[str, Executor]:
        """Those that are there now, by name. Each is given one task at a time."""

    async def dismiss(self, name: str) -> None:
        """Its lease is lost. Where a worker shares the disk, it has stopped writing once this returns."""

    async def aclose(self) -> None: ...
