"""Who holds a key to the gateway, and the routes that each may take."""

from collections.abc import Sequence
from dataclasses import dataclass

from qualify.base.errors import HttpError
from qualify.gateway.planting import Plant
from qualify.gateway.route import Route
from qualify.gateway.routes import Routes
from qualify.gateway.standin import ValueSwap
from qualify.wire import Dialect


@dataclass(frozen=True)
class Caller:
    """The holder of one key to the gateway, with its routes and what is done to its requests."""

    name: str
    route: Route
    routes: Routes
    others: tuple[Route, ...] = ()  # Further routes of its own, chosen by the model that a request names.
    swap: ValueSwap | None = None
    plants: Sequence[Plant] = ()
    # If set, its requests leave as they came. One that has no cap of its own is reserved for this many tokens.
    verbatim_reply_tokens: int | None = None
    refusal: HttpError | None = None  # For a key that exists only to tell its user to use another.

    @property
    def swaps(self) -> list[ValueSwap]:
        """Every value that must be hidden in the replies that this caller gets."""
        own = [self.swap] if self.swap else []
        return [*own, *(swap for plant in self.plants for swap in plant.swaps)]

    def route_for(self, dialect: Dialect, model: object) -> Route:
        """Return the route for a request that names this model. Raises HttpError if it is not allowed."""
        own = next((route for route in self.others if route.model == model), self.route)
        return self.routes.choose(own, dialect, model)
