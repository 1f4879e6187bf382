"""A qualify inside another run: every live call goes through that run's gateway, which has the keys and the budget."""

import json
import os
from dataclasses import replace
from typing import NamedTuple

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.evidence.events.core import Mode
from qualify.gateway.prices import price_text
from qualify.gateway.route import Route
from qualify.gateway.routes import Routes
from qualify.run.options import Options
from qualify.wire import DIALECTS, HOME_WIRE, Wire

GATEWAY_VARIABLE = "QUALIFY_GATEWAY_URL"
_SETTINGS_VARIABLE = "QUALIFY_OUTER_RUN"


class Outer(NamedTuple):
    origin: str
    api: str
    model: str
    price: str | None
    model_alias: list[str]
    allow_model: list[str]
    model_price: list[str]
    priced_at: dict[str, str]  # Each wire's real address.
    lacks: dict[str, str]


def outer_run() -> Outer | None:
    if not os.environ.get(GATEWAY_VARIABLE):
        return None
    try:
        return Outer(**jsonio.load_object(os.environ[_SETTINGS_VARIABLE]))
    except (KeyError, ValueError, TypeError):
        raise UsageError(
            f"{GATEWAY_VARIABLE} was not set by this version of qualify: use one version inside and out"
        ) from None


def chain_variables(options: Options, route: Route, routes: Routes, origin: str, *, mode: Mode) -> dict[str, str]:
    price = price_text(route.price)
    outer = Outer(
        origin,
        route.api,
        route.model,
        None if route.listing else price,
        list(routes.aliases),
        list(routes.allowed),
        list(options.model_price),
        {name: source.priced_at for name, source in routes.sources.items()},
        {name: source.lack for name, source in routes.sources.items()},
    )
    return {
        GATEWAY_VARIABLE: origin + HOME_WIRE.prefix,
        _SETTINGS_VARIABLE: json.dumps(outer._asdict()),
        "QUALIFY_REHEARSAL": {"live": "", "rehearsal": "1", "replay": "replay"}[mode],
        "QUALIFY_UPSTREAM_URL": route.base_url,
        "QUALIFY_MODEL": route.model,
        "QUALIFY_MODEL_ALIASES": " ".join(route.aliases),
        "QUALIFY_PRICE": price,
    }


def chained(options: Options, outer: Outer, wire: Wire) -> Options:
    gateway = outer.origin + wire.prefix
    if options.base_url and options.base_url.rstrip("/") not in (gateway, outer.priced_at[wire.name]):
        raise UsageError("--base-url would go around the budget that this run shares: give it to the outer run")
    is_same_model = options.model in (None, outer.model) and wire is DIALECTS[outer.api].wire
    return replace(
        options,
        base_url=gateway,
        api_key_env=None,
        price=options.price or (outer.price if is_same_model else None),
        model_alias=[*options.model_alias, *outer.model_alias],
        allow_model=options.allow_model or outer.allow_model,
        model_price=[*outer.model_price, *options.model_price],
    )
