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
_MODEL_VARIABLE = "QUALIFY_MODEL"


class OuterRun(NamedTuple):
    """What a run tells any qualify that its children start. It travels as JSON in their environment."""

    origin: str  # The scheme, host and port of its gateway.
    api: str
    model: str
    price: str | None
    model_alias: list[str]
    allow_model: list[str]
    model_price: list[str]
    priced_at: dict[str, str]  # Each wire's real address.
    lacks: dict[str, str]  # Why each wire can't be used, such as a missing key. Empty if it can.
    users_model: str | None  # What QUALIFY_MODEL was before any run set it.
    takes_dictation: bool  # It rehearses, and a run inside it can work out the scripted model's replies itself.
    script: str | None  # The path of its --script.
    key: str | None  # One that is not held to the outer run's default model, since an inner run has its own rules.


def outer_run() -> OuterRun | None:
    """Return the run that this process is inside, if there is one."""
    if not os.environ.get(GATEWAY_VARIABLE):
        return None
    try:
        return OuterRun(**jsonio.load_object(os.environ[_SETTINGS_VARIABLE]))
    except (KeyError, ValueError, TypeError):
        raise UsageError(
            f"{GATEWAY_VARIABLE} was not set by this version of qualify: use one version inside and out"
        ) from None


def users_model() -> str | None:
    """Return the model that the user set in QUALIFY_MODEL, ignoring one that an outer run put there."""
    named = os.environ.get(_MODEL_VARIABLE) or None
    outer = outer_run()
    return outer.users_model if outer and named == outer.model else named


def key_for_outer_run(outer: OuterRun, given: str) -> str:
    """Return the key to call the outer run with. It keeps the given key's label, such as a test worker's name."""
    _, dot, label = given.partition(".")
    return outer.key + dot + label if outer.key else given


def chain_variables(
    options: Options, route: Route, routes: Routes, origin: str, *, mode: Mode, rehearsal: bool, key: str | None
) -> dict[str, str]:
    """Return the variables that describe this run to a child, and to any qualify that the child starts."""
    price = price_text(route.price)
    script = _script_in_use(options)
    outer = OuterRun(
        origin=origin,
        api=route.api,
        model=route.model,
        price=None if route.listing else price,
        model_alias=list(routes.aliases),
        allow_model=list(routes.allowed),
        model_price=list(options.model_price),
        priced_at={name: source.priced_at for name, source in routes.sources.items()},
        lacks={name: source.lack for name, source in routes.sources.items()},
        users_model=users_model(),
        takes_dictation=rehearsal and (script is None or os.path.isfile(script)),  # A pipe can't be read twice.
        script=script,
        key=key,
    )
    return {
        GATEWAY_VARIABLE: origin + HOME_WIRE.prefix,
        _SETTINGS_VARIABLE: json.dumps(outer._asdict()),
        "QUALIFY_REHEARSAL": {"live": "", "rehearsal": "1", "replay": "replay"}[mode],
        "QUALIFY_UPSTREAM_URL": route.base_url,
        _MODEL_VARIABLE: route.model,
        "QUALIFY_MODEL_ALIASES": " ".join(route.aliases),
        "QUALIFY_PRICE": price,
    }


def _script_in_use(options: Options) -> str | None:
    """Return the absolute path of this run's own script, or of the one that it took from the run around it."""
    if options.rehearse:
        return os.path.realpath(options.script) if options.script else None
    outer = outer_run()
    return outer.script if outer else None


def options_through_outer_run(options: Options, outer: OuterRun, wire: Wire) -> Options:
    """Return the options pointed at the outer run's gateway, with that run's prices and model rules added."""
    gateway = outer.origin + wire.prefix
    if options.base_url and options.base_url.rstrip("/") not in (gateway, outer.priced_at[wire.name]):
        problem = "--base-url would go around the budget that this run shares: give it to the outer run"
        raise UsageError("; ".join(filter(None, [problem, outer.lacks[wire.name]])))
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
