"""Who holds a key to the gateway, and the routes that each may take."""

from dataclasses import dataclass

from qualify.base.errors import HttpError
from qualify.gateway.route import Route
from qualify.gateway.routes import Routes
from qualify.gateway.standin import Swap
from qualify.wire import Dialect


@dataclass(frozen=True)
class Caller:
    name: str
    route: Route
    routes: Routes
    others: tuple[Route, ...] = ()  # More that are its own.
    swap: Swap | None = None
    refusal: HttpError | None = None  # For a key that exists only to tell its user to use another.

    def route_for(self, dialect: Dialect, model: object) -> Route:
        own = next((route for route in self.others if route.model == model), self.route)
        return self.routes.choose(own, dialect, model)
