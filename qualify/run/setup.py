"""Turning options into routes and limits. Nothing is started or created here."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from pathlib import Path

from qualify.base import jsonio
from qualify.base.config import NAME_PATTERN
from qualify.base.errors import UsageError
from qualify.base.http import checked_url, is_loopback
from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.gateway.budget import NANO, Price
from qualify.gateway.prices import listed_price, parse_price
from qualify.gateway.route import Route
from qualify.run.machine import Machine
from qualify.run.options import Options
from qualify.upstreams.http import HttpUpstream
from qualify.upstreams.protocol import Upstream
from qualify.upstreams.scripted.player import Player, play
from qualify.upstreams.scripted.script import Script, load_script
from qualify.upstreams.scripted.upstream import ScriptedUpstream
from qualify.wire import CLIENTS, DIALECTS, HOME_API, HOME_WIRE, WIRES
from qualify.world.spec import RouteTable

DEFAULT_MODEL = "gpt-6-luna"
GATEWAY_VARIABLE = "QUALIFY_GATEWAY_URL"

# The gateway sets these itself, and what it enforces rests on them.
_NOT_EXTRA = {name for dialect in DIALECTS.values() for name in dialect.fixed_fields}


@dataclass(frozen=True)
class Setup:
    options: Options
    route: Route
    limit_nanousd: int
    key_env: str
    secrets: tuple[str, ...] = field(repr=False)
    script: Script | None = None
    agents: dict[str, Route] = field(default_factory=dict)
    priced_by_user: bool = False
    rehearsal: bool = False  # Also when it chains through a run that is rehearsing.
    machine: Machine = field(default_factory=Machine)

    def route_of(self, agent: str) -> Route:
        return self.agents.get(agent, self.route)

    @property
    def redactor(self) -> Redactor:
        return Redactor(self.secrets)

    @property
    def hidden_variables(self) -> list[str]:
        """Patterns for what no child is given: keys, and whatever would lead a client around the gateway."""
        return [self.key_env, *(name for wire in WIRES for name in (wire.key_variable, *wire.diverting_variables))]

    def answered_by(self, upstream: Upstream) -> "Setup":
        agents = {name: replace(route, upstream=upstream) for name, route in self.agents.items()}
        return replace(self, route=replace(self.route, upstream=upstream), agents=agents)


def resolve(
    options: Options, table: RouteTable | None = None, *, calls_a_model: bool = True, player: Player = play
) -> Setup:
    """`player` is the scripted model under --rehearse."""
    options = options if calls_a_model else replace(options, price="0,0")
    table = table or RouteTable()
    _check_limits(options)
    options, named = _chained(options), options.api_key_env or table.api_key_env
    if GATEWAY_VARIABLE in os.environ:
        named = None
    if options.script and not options.rehearse:
        raise UsageError("--script gives the scripted model its replies, so it needs --rehearse")
    script = load_script(Path(options.script)) if options.script else None
    key_env = named or HOME_WIRE.key_variable
    key = os.environ.get(key_env, "").strip()
    secrets = tuple(filter(None, {key, os.environ.get(HOME_WIRE.key_variable, "").strip()}))

    def upstream(model: str, base_url: str) -> Upstream:
        if options.rehearse:
            return ScriptedUpstream(model, script.before(player) if script else player)
        return HttpUpstream(base_url, key, Redactor(secrets))

    route = _route(options, table, upstream)
    if calls_a_model and not options.rehearse:
        if not key and not re.fullmatch("[A-Z_][A-Z0-9_]*|[a-z_]+", key_env):
            raise UsageError("--api-key-env must name an environment variable that is set, and not be the key itself")
        if not key and (named or not is_loopback(route.base_url)):
            raise UsageError(f"no key in {key_env}: set it, or try --rehearse, which needs no key and no network")
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"the key in {key_env} has a line break or a character that is not ASCII")
    return Setup(
        options=options,
        route=route,
        limit_nanousd=int(Decimal(str(options.budget_usd)) * NANO),
        key_env=key_env,
        secrets=secrets,
        script=script,
        priced_by_user=(options.price or table.price) is not None,
        rehearsal=options.rehearse or bool(os.environ.get("QUALIFY_REHEARSAL")),
    )


def _chained(options: Options) -> Options:
    """Inside another run, every live call goes through that run's gateway, which holds the key and the budget."""
    gateway = os.environ.get(GATEWAY_VARIABLE)
    if not gateway or options.rehearse:
        return options
    if options.base_url and options.base_url.rstrip("/") not in (gateway, os.environ.get("QUALIFY_UPSTREAM_URL")):
        raise UsageError("--base-url would go around the budget that this run shares: give it to the outer run")
    same_model = options.model in (None, os.environ.get("QUALIFY_MODEL"))
    return replace(
        options,
        base_url=gateway,
        price=options.price or (os.environ.get("QUALIFY_PRICE") if same_model else None),
        model_alias=[*options.model_alias, *os.environ.get("QUALIFY_MODEL_ALIASES", "").split()],
    )


def chain_variables(setup: Setup, gateway_url: str) -> dict[str, str]:
    """What a qualify inside this run needs in order to chain through it."""
    price = setup.route.price
    return {
        GATEWAY_VARIABLE: gateway_url,
        "QUALIFY_REHEARSAL": "1" if setup.rehearsal else "",
        "QUALIFY_UPSTREAM_URL": setup.route.base_url,
        "QUALIFY_MODEL": setup.route.model,
        "QUALIFY_MODEL_ALIASES": " ".join(setup.route.aliases),
        "QUALIFY_PRICE": ",".join(f"{Decimal(rate) / NANO:f}" for rate in astuple(price)),
    }


def with_agents(setup: Setup, agents: Sequence[str]) -> Setup:
    """Add agents, each given as NAME or NAME=MODEL."""
    routes = dict(setup.agents)
    for agent in agents:
        name, equals, model = agent.partition("=")
        if not re.fullmatch(NAME_PATTERN, name) or (equals and not model.strip()):
            raise UsageError(f"--agent takes NAME or NAME=MODEL; got {agent!r}")
        routes[name] = setup.route
        if model and model != setup.route.model:
            routes[name] = replace(setup.route, model=model, aliases=(), price=_agent_price(setup, model))
    return replace(setup, agents=routes)


def _agent_price(setup: Setup, model: str) -> Price:
    """A price that the user gave was meant for the route's model, so it may raise another's but never lower it."""
    given = setup.route.price
    try:
        listed = listed_price(model, setup.route.base_url)
    except UsageError:
        if setup.priced_by_user:
            return given
        raise
    return Price(*map(max, astuple(listed), astuple(given))) if setup.priced_by_user else listed


def _check_limits(options: Options) -> None:
    if not 0 <= options.budget_usd < NANO:
        raise UsageError(f"--budget-usd must be a finite amount, zero or more; got {options.budget_usd}")
    if options.max_attempts is not None and options.max_attempts < 0:
        raise UsageError(f"--max-attempts must be zero or more; got {options.max_attempts}")
    if options.deadline is not None and not 0 < options.deadline < math.inf:
        raise UsageError(f"--deadline must be a finite number of seconds above zero; got {options.deadline}")


def _route(options: Options, table: RouteTable, upstream: Callable[[str, str], Upstream]) -> Route:
    model = _first(options.model, os.environ.get("QUALIFY_MODEL") or None, table.model, DEFAULT_MODEL)
    if not model.strip() or not model.isprintable():
        raise UsageError(f"--model must be a model's name; got {model!r}")
    from_environment = None if options.rehearse else os.environ.get(HOME_WIRE.url_variable, "").strip() or None
    base_url = checked_url(_first(options.base_url, from_environment, table.base_url, HOME_WIRE.default_url))
    api = _choice("--api", _first(options.api, table.api, HOME_WIRE.api_for(model, base_url)), list(CLIENTS))
    cap_fields = DIALECTS[HOME_API].cap_fields
    cap_field = _choice("--cap-field", _first(options.cap_field, table.cap_field, cap_fields[0]), cap_fields)
    cap = next(cap for cap in (options.max_output_tokens, table.max_output_tokens, 2000) if cap is not None)
    if not 0 < cap < NANO:
        raise UsageError(f"--max-output-tokens must be from 1 to {NANO - 1}; got {cap}")
    extra_body = _extra_body(options, table)
    given = table.price if options.price is None else options.price
    if given is None:
        if DIALECTS[api].needs_a_price(extra_body, (*table.allow_fields, *options.allow_field)):
            raise UsageError("listed prices are for the default service tier: give --price IN,OUT for another")
        price = listed_price(model, base_url)
    else:
        price = parse_price(given if isinstance(given, str) else ",".join(map(str, given)))
    return Route(
        upstream=upstream(model, base_url),
        base_url=base_url,
        api=api,
        model=model,
        price=price,
        max_output_tokens=cap,
        cap_field=cap_field,
        extra_body=extra_body,
        aliases=(*table.model_aliases, *options.model_alias),
        allowed_fields=(*table.allow_fields, *options.allow_field),
    )


def _first(*choices: str | None) -> str:
    return next(choice for choice in choices if choice is not None)


def _choice(flag: str, value: str, choices: Sequence[str]) -> str:
    if value not in choices:
        raise UsageError(f"{flag} must be {' or '.join(choices)}; got {value!r}")
    return value


def _extra_body(options: Options, table: RouteTable) -> Json:
    try:
        given = jsonio.load_object(options.extra_body) if isinstance(options.extra_body, str) else options.extra_body
        extra = {**table.extra_body, **(given or {})}
        jsonio.dumps(extra)
    except (ValueError, TypeError) as error:
        raise UsageError(f"--extra-body must be a JSON object: {error}") from None
    if taken := sorted(_NOT_EXTRA & extra.keys()):
        raise UsageError(f"--extra-body may not set {taken[0]}: the limits rest on it")
    return extra
