"""The flag for trying another model."""

from collections.abc import Sequence
from dataclasses import dataclass

from qualify.base.flags import flag


@dataclass(frozen=True, kw_only=True)
class SwapOptions:
    """Which models a crew gets in place of those that it asks for."""

    swap_model: Sequence[str] = flag((), "Send NEW where the crew asks for OLD, which may be a glob.", "OLD=NEW")
