"""Which fault is aimed where."""

from typing import NamedTuple


class AimedFault(NamedTuple):
    """A kind of fault, and the model call or the run of a tool that is to meet it."""

    kind: str
    number: int  # Of the call, or among that tool's runs. From 1.
    tool: str = ""

    @property
    def aim(self) -> str:
        """What it is aimed at, as --inject spells that: 2, refund_order or refund_order#2."""
        if not self.tool:
            return str(self.number)
        return self.tool if self.number == 1 else f"{self.tool}#{self.number}"

    def __str__(self) -> str:
        return f"{self.kind}@{self.aim}"
