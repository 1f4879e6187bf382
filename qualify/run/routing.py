"""Choosing a run's API, model and prices. A flag comes before a world file's table, and that before the default."""

import os
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import TypeVar

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.gateway.budget import NANO, Price
from qualify.gateway.prices import no_price, parse_price
from qualify.gateway.route import Route
from qualify.gateway.routes import ProviderAccess, Routes
from qualify.run.chaining import OuterRun, users_model
from qualify.run.options import Options
from qualify.wire import CLIENTS, DIALECTS, HOME_API, HOME_WIRE, Dialect, Wire
from qualify.world.spec import RouteTable

T = TypeVar("T")

_DEFAULT_OUTPUT_CAP = 2000
# The gateway sets these itself, and what it enforces rests on them.
_FIXED_FIELDS = {name for dialect in DIALECTS.values() for name in dialect.fixed_fields}


def choose_api(options: Options, table: RouteTable, outer: OuterRun | None) -> tuple[str | None, Wire]:
    """Return the API that was asked for, if any, and the wire of the run's own route."""
    api = options.api or table.api
    if outer and not api and DIALECTS[outer.api].wire is not HOME_WIRE:
        api = outer.api
    return api, DIALECTS[_checked_choice("--api", api or HOME_API, list(CLIENTS))].wire


def choose_model(options: Options, table: RouteTable, outer: OuterRun | None, home: Wire) -> str:
    """Return the model of the run's own route."""
    model = first_given(options.model, _model_in_environment(outer, home), table.model, home.default_model)
    if not model.strip() or not model.isprintable():
        raise UsageError(f"--model must be a model's name; got {model!r}")
    return model


def _model_in_environment(outer: OuterRun | None, home: Wire) -> str | None:
    """Return what QUALIFY_MODEL names. An outer run's model is of use only through that run, and on its wire."""
    if outer is None:
        return users_model()
    if DIALECTS[outer.api].wire is not home:
        return None
    return os.environ.get("QUALIFY_MODEL") or None


def build_routes(options: Options, table: RouteTable, sources: dict[str, ProviderAccess], home: Wire) -> Routes:
    """Return the providers together with the user's rules on which models may be called, and at what prices."""
    return Routes(
        sources,
        locked_wire=home.name,
        allowed=options.allow_model,
        prices=dict(map(_parse_model_price, options.model_price)),
        fallback_price=_given_price(options, table),
        aliases=(*table.model_aliases, *options.model_alias),
    )


def _given_price(options: Options, table: RouteTable) -> Price | None:
    given = table.price if options.price is None else options.price
    if given is None:
        return None
    return parse_price(given if isinstance(given, str) else ",".join(map(str, given)))


def _parse_model_price(text: str) -> tuple[str, Price]:
    model, _, price = text.rpartition("=")
    if not model.strip():
        raise UsageError(f"--model-price takes NAME=IN,OUT; got {text!r}")
    return model.strip(), parse_price(price)


def build_route(
    options: Options, table: RouteTable, routes: Routes, dialect: Dialect, model: str, *, must_generate: bool
) -> Route:
    """Return the run's own route. Unless its model `must_generate` text, it may be one that only embeds."""
    cap_fields = DIALECTS[HOME_API].cap_fields
    cap_field = _checked_choice(
        "--cap-field", first_given(options.cap_field, table.cap_field, cap_fields[0]), cap_fields
    )
    cap = first_given(options.max_output_tokens, table.max_output_tokens, _DEFAULT_OUTPUT_CAP)
    if not 0 < cap < NANO:
        raise UsageError(f"--max-output-tokens must be from 1 to {NANO - 1}; got {cap}")
    extra_body = _extra_body(options, table)
    allowed_fields = (*table.allow_fields, *options.allow_field)

    price = routes.prices.get(model, routes.fallback_price)
    listing = None
    if price is None:
        if any(each.needs_a_price(extra_body, allowed_fields) for each in DIALECTS.values()):
            raise UsageError("listed prices are for the default service tier: give --price IN,OUT for another")
        usable = [dialect]
        if not must_generate:
            usable += [each for each in DIALECTS.values() if each.wire is dialect.wire and not each.generates]
        listing = next(filter(None, (routes.listing(model, each) for each in usable)), None)
        if listing is None:
            raise UsageError(f"{no_price(model)}; give --price IN,OUT, or 0,0 for a local model")
        price = listing.worst
    source = routes.sources[dialect.wire.name]
    return Route(
        upstream=source.upstream,
        base_url=source.base_url,
        api=dialect.name,
        model=model,
        price=price,
        listing=listing,
        max_output_tokens=cap,
        cap_field=cap_field,
        extra_body=extra_body,
        aliases=routes.aliases_of(model, or_any=True),
        allowed_fields=allowed_fields,
    )


def agent_route(own_route: Route, routes: Routes, model: str) -> Route:
    """Return the route of an agent that has another model than the run's own.

    --price was meant for the run's own model, so it may raise an agent's listed price but never lower it.
    """
    route = routes.to(own_route, DIALECTS[own_route.api], model)
    if route is None:
        raise UsageError(f"{no_price(model)}; give --model-price {model}=IN,OUT")
    if route.listing and routes.fallback_price:
        raised = Price(*map(max, astuple(route.price), astuple(routes.fallback_price)))
        if raised != route.price:
            return replace(route, price=raised, listing=None)
    return route


def _extra_body(options: Options, table: RouteTable) -> Json:
    """Return the fields to set in every request."""
    try:
        given = jsonio.load_object(options.extra_body) if isinstance(options.extra_body, str) else options.extra_body
        extra = {**table.extra_body, **(given or {})}
        jsonio.dumps(extra)  # Raises for what JSON can't hold.
    except (ValueError, TypeError) as error:
        raise UsageError(f"--extra-body must be a JSON object: {error}") from None
    if taken := sorted(_FIXED_FIELDS & extra.keys()):
        raise UsageError(f"--extra-body may not set {taken[0]}: the limits rest on it")
    return extra


def first_given(*choices: T | None) -> T:
    """Return the first choice that is not None."""
    return next(choice for choice in choices if choice is not None)


def _checked_choice(flag: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise UsageError(f"{flag} must be {' or '.join(choices)}; got {value!r}")
    return value
