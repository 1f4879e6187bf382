"""Who holds a key to the gateway, and the routes that each may take."""

from dataclasses import dataclass

from qualify.base.errors import HttpError
from qualify.gateway.route import Route
from qualify.gateway.standin import Swap


@dataclass(frozen=True)
class Caller:
    name: str
    route: Route
    others: tuple[Route, ...] = ()  # More models that it may name, each at its own price.
    swap: Swap | None = None
    refusal: HttpError | None = None  # For a key that exists only to tell its user to use another.

    def route_for(self, model: object) -> Route:
        return next((route for route in self.others if route.model == model), self.route)
