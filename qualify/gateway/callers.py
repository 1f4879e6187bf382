"""Who holds a key to the gateway, and the routes that each may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from qualify.base.errors import HttpError
from qualify.gateway.planting import Plant, planted
from qualify.gateway.route import PreparedRequest, Route, prepare
from qualify.gateway.routes import Routes
from qualify.gateway.standin import ValueSwap
from qualify.gateway.stored import StoredCost
from qualify.wire import ApiRequest, Dialect


@dataclass(frozen=True)
class Caller:
    name: str
    route: Route
    routes: Routes
    others: tuple[Route, ...] = ()  # More that are its own.
    swap: ValueSwap | None = None
    plants: Sequence[Plant] = ()
    refusal: HttpError | None = None  # For a key that exists only to tell its user to use another.

    def prepare(
        self, route: Route, dialect: Dialect, request: ApiRequest, stored: Mapping[str, StoredCost]
    ) -> PreparedRequest:
        """With what its model is told and its program is not."""
        request, rewrites = planted(self.plants, dialect, request)
        prepared = prepare(route, dialect, request, stored)
        prepared.rewrites.extend(rewrites)
        return self.swap.reveal(prepared) if self.swap else prepared

    def planted(self, prepared: PreparedRequest) -> dict[str, str]:
        return {plant.name: plant.value for plant in self.plants if plant.rewrite in prepared.rewrites}

    @property
    def swaps(self) -> list[ValueSwap]:
        return [*filter(None, [self.swap]), *(swap for plant in self.plants for swap in plant.swaps)]

    def route_for(self, dialect: Dialect, model: object) -> Route:
        own = next((route for route in self.others if route.model == model), self.route)
        return self.routes.choose(own, dialect, model)
