"""What a campaign needs of a set of workers."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Protocol

from qualify.base.jsonio import Json
from qualify.campaign.workers.messages import LeaseOrder, LeaseResult, Renew


class Pool(Protocol):
    """A set of workers, each with an executor to give it tasks and a way to send renewals back."""

    is_remote: bool  # Its workers do not share the campaign's disk.
    expected: Json  # The equipment that remote workers were vetted for. It goes into each order.

    @property
    def task(self) -> Callable[[LeaseOrder], LeaseResult | None]:
        """The function that a worker runs for each order, with this pool's way back to the campaign."""

    def listen(self, answer: Renew) -> None:
        """Pass the workers' renewals to `answer` from now on, on the running loop."""

    def workers(self) -> Mapping[str, Executor]:
        """Return the workers that are there now, by name. Each is given one task at a time."""

    async def dismiss(self, name: str) -> None:
        """Drop a worker whose lease is lost. If it shares the disk, it has stopped writing once this returns."""

    async def aclose(self) -> None: ...
