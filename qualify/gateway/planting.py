"""Adding a fact to one agent's system prompt, so that the program can learn it only from that agent's model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.evidence.events.calls import PLANTED, planted_sentence
from qualify.gateway.standin import ValueSwap
from qualify.wire import ApiRequest, Dialect
from qualify.wire.shapes import system_prompt


class Plant(NamedTuple):
    """A fact that the gateway adds to the system prompt of the agents that it is for."""

    name: str
    value: str  # It has no character that JSON would escape.
    is_for: Callable[[str], bool] = bool  # Whether a system prompt is that of an agent who gets the fact.

    @property
    def sentence(self) -> str:
        """The text that is added to the system prompt."""
        return f" {planted_sentence(self.name, self.value)}"

    @property
    def rewrite(self) -> Json:
        """The evidence's note that the fact was planted. It leaves out the value."""
        return {"field": f"(planted {self.name})", "to": None, PLANTED: self.name}

    @property
    def swaps(self) -> tuple[ValueSwap, ValueSwap]:
        """What hides the fact in a reply. Some APIs echo a request's instructions, and errors may quote them."""
        return ValueSwap(b"", self.sentence.encode()), ValueSwap(b"[planted]", self.value.encode())


def planted(plants: Sequence[Plant], dialect: Dialect, request: ApiRequest) -> tuple[ApiRequest, list[Json]]:
    """Return the request with the facts that are for its agent, and a rewrite to record for each."""
    prompt = system_prompt(dialect.entries(request.body)) if plants else ""
    own = [plant for plant in plants if plant.is_for(prompt)]
    if own:
        request = request._replace(body=dialect.instructed(request.body, "".join(plant.sentence for plant in own)))
    return request, [plant.rewrite for plant in own]
