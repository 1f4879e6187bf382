"""Adding a fact to one agent's system prompt, so that the program can learn it only from that agent's model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.evidence.events.calls import PLANTED
from qualify.gateway.standin import ValueSwap
from qualify.wire import ApiRequest, Dialect
from qualify.wire.shapes import system_prompt


class Plant(NamedTuple):
    name: str
    value: str  # JSON needs no escape for any of it.
    is_for: Callable[[str], bool] = bool  # Given a system prompt.

    @property
    def sentence(self) -> str:
        return f" The {self.name.replace('_', ' ')} is {self.value}."

    @property
    def rewrite(self) -> Json:
        return {"field": f"(planted {self.name})", "to": None, PLANTED: self.name}

    @property
    def swaps(self) -> tuple[ValueSwap, ValueSwap]:
        """For the APIs that echo a request's instructions, and errors that quote them."""
        return ValueSwap(b"", self.sentence.encode()), ValueSwap(b"[planted]", self.value.encode())


def planted(plants: Sequence[Plant], dialect: Dialect, request: ApiRequest) -> tuple[ApiRequest, list[Json]]:
    """The request with the facts that are for its agent, and a rewrite to record for each."""
    prompt = system_prompt(dialect.entries(request.body)) if plants else ""
    own = [plant for plant in plants if plant.is_for(prompt)]
    if own:
        request = request._replace(body=dialect.instructed(request.body, "".join(plant.sentence for plant in own)))
    return request, [plant.rewrite for plant in own]
