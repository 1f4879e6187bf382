"""Turning options into routes and limits. Nothing is started or created here."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from qualify.base import jsonio
from qualify.base.config import NAME_PATTERN
from qualify.base.errors import UsageError
from qualify.base.http import checked_url, is_loopback
from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.evidence.events.core import Mode
from qualify.gateway.budget import NANO, Price
from qualify.gateway.callers import Caller
from qualify.gateway.prices import no_price, parse_price
from qualify.gateway.route import Route
from qualify.gateway.routes import ProviderAccess, Routes
from qualify.run.chaining import OuterRun, chained, key_for, outer_run, users_model
from qualify.run.dictation import DictatingUpstream, ObedientUpstream, OuterGateway
from qualify.run.keys import SECRET_VARIABLES, find_key, from_environment, other_ways
from qualify.run.machine import Machine
from qualify.run.options import Options
from qualify.transcript.agents import DeclaredAgents
from qualify.upstreams.http import HttpUpstream
from qualify.upstreams.protocol import Upstream
from qualify.upstreams.scripted.player import Player, play
from qualify.upstreams.scripted.script import Script, load_script
from qualify.wire import CLIENTS, DIALECTS, HOME_API, HOME_WIRE, WIRES, Dialect, Reply, Wire
from qualify.world.spec import RouteTable

# The gateway sets these itself, and what it enforces rests on them.
_NOT_EXTRA = {name for dialect in DIALECTS.values() for name in dialect.fixed_fields}


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    """For a campaign that is planned in one process and run in others."""

    loaded_script: Script | None = None  # A worker may not have the file.
    needs_key: bool = True  # A cluster's coordinator calls no model.


@dataclass(frozen=True)
class Setup:
    options: Options
    route: Route
    routes: Routes
    limit_nanousd: int
    key_env: str
    secrets: tuple[str, ...] = field(repr=False)
    script: Script | None = None
    agents: dict[str, Route] = field(default_factory=dict)
    rehearsal: bool = False  # Also when it chains through a run that is rehearsing.
    replay: Literal["strict", "live after drift", "chained"] | None = None
    is_taped: bool = False  # It records or replays, so runs inside it must ask the same each time.
    remembered: Sequence[tuple[Dialect, Json, Reply]] = ()  # Requests and replies that its provider has stored.
    player: Player = play  # The scripted model, in a rehearsal.
    machine: Machine = field(default_factory=Machine)
    dictates: bool = False  # Its calls go through an outer run that rehearses, and that says what it is told to.
    has_default_lock: bool = False  # Its command is held to one model, though the user named none.
    environment: Mapping[str, str] | None = field(default=None, repr=False)  # What children inherit, if not ours.

    @property
    def mode(self) -> Mode:
        return "replay" if self.replay else "rehearsal" if self.rehearsal else "live"

    def route_of(self, agent: str) -> Route:
        return self.agents.get(agent, self.route)

    def caller(self, name: str, **more: Any) -> Caller:
        return Caller(name, self.route_of(name), self.routes, **more)

    @property
    def redactor(self) -> Redactor:
        return Redactor(self.secrets)

    @property
    def hidden_variables(self) -> list[str]:
        """Patterns for what no child is given: keys, and whatever would lead a client around the gateway."""
        return [self.key_env, *SECRET_VARIABLES, *(name for wire in WIRES for name in wire.diverting_variables)]

    def with_sources(self, change: Callable[[Wire, ProviderAccess], ProviderAccess]) -> "Setup":
        sources = {wire.name: change(wire, self.routes.sources[wire.name]) for wire in WIRES}

        def moved(route: Route) -> Route:
            return replace(
                route, upstream=sources[route.wire.name].upstream, base_url=sources[route.wire.name].base_url
            )

        agents = {name: moved(route) for name, route in self.agents.items()}
        return replace(self, route=moved(self.route), routes=replace(self.routes, sources=sources), agents=agents)

    def wrapped(self, wrap: Callable[[Upstream], Upstream]) -> "Setup":
        return self.with_sources(lambda _, source: source._replace(upstream=wrap(source.upstream)))

    def answered_by(self, upstream: Upstream) -> "Setup":
        return self.wrapped(lambda _: upstream)

    def played_by(self, player: Player) -> "Setup":
        """By a scripted model that remembers the tape, as the provider that it was recorded from would."""
        if self.dictates:
            return self.wrapped(lambda outer: DictatingUpstream(outer, player))
        scripted = ObedientUpstream(self.route.model, player, self.route.wire)
        for dialect, request, reply in self.remembered:
            scripted.recall(dialect, request, reply)
        return self.answered_by(scripted)

    def refusing(self, reason: str) -> "Setup":
        """No request is sent on any wire, not even a free one."""
        return self.with_sources(lambda _, source: source._replace(lack=reason))

    def unlocked(self, *, but: Wire | None = None) -> "Setup":
        """Any model that has a price may be named."""
        locked = but.name if but and but.name == self.routes.locked_wire else None
        return replace(self, routes=replace(self.routes, locked_wire=locked))


def resolve(
    options: Options,
    table: RouteTable | None = None,
    *,
    calls_a_model: bool = True,
    needs_home: bool = False,
    player: Player = play,
) -> Setup:
    """`player` is the scripted model. Unless the route's own wire is needed, a key for any wire will do."""
    options = options if calls_a_model else replace(options, price="0,0")
    table = table or RouteTable()
    _check_limits(options)
    if options.script and not options.rehearse:
        raise UsageError("--script gives the scripted model its replies, so it needs --rehearse")
    split = options if isinstance(options, WorkerOptions) else WorkerOptions()

    enclosing = outer_run()
    outer = None if options.rehearse else enclosing  # A run that answers its own calls takes nothing from it.
    dictates = outer is not None and outer.takes_dictation
    script_path = outer.script if outer and dictates else options.script
    script = split.loaded_script or (load_script(Path(script_path)) if script_path else None)

    api = options.api or table.api
    if outer and not api and DIALECTS[outer.api].wire is not HOME_WIRE:
        api = outer.api
    home = DIALECTS[_choice("--api", api or HOME_API, list(CLIENTS))].wire
    model = _first(options.model, _suggested_model(outer, home), table.model, home.default_model)
    if not model.strip() or not model.isprintable():
        raise UsageError(f"--model must be a model's name; got {model!r}")
    named = None if enclosing else options.api_key_env or table.api_key_env
    secrets = tuple(dict.fromkeys(from_environment(*SECRET_VARIABLES, *filter(None, [named]))))

    options = chained(options, outer, home) if outer else options
    if calls_a_model and not (outer or options.rehearse):
        _check_wire(options, table, home)
    player = script.before(player, DeclaredAgents().is_of) if script else player
    scripted = ObedientUpstream(model, player, home) if options.rehearse else None
    sources = {
        wire.name: _source(wire, None, None, None, Redactor(secrets), scripted, outer)
        for wire in WIRES
        if wire is not home
    }
    sources[home.name] = _source(
        home, options.base_url, table.base_url or home.default_url, named, Redactor(secrets), scripted, outer
    )
    if calls_a_model and (lack := sources[home.name].lack):
        is_missing = lack.startswith("no key")
        is_needed = split.needs_key and (needs_home or named or all(source.lack for source in sources.values()))
        if is_needed or not is_missing:
            raise UsageError(f"{lack}: {other_ways(home)}" if is_missing else lack)

    given = table.price if options.price is None else options.price
    routes = Routes(
        sources,
        locked_wire=home.name,
        allowed=options.allow_model,
        prices=dict(map(_model_price, options.model_price)),
        fallback_price=None
        if given is None
        else parse_price(given if isinstance(given, str) else ",".join(map(str, given))),
        aliases=(*table.model_aliases, *options.model_alias),
    )
    dialect = DIALECTS[api or home.api_for(model, sources[home.name].priced_at)]
    setup = Setup(
        options=options,
        route=_route(options, table, routes, dialect, model, must_generate=needs_home),
        routes=routes,
        limit_nanousd=int(Decimal(str(options.budget_usd)) * NANO),
        key_env=named or home.key_variables[0],
        secrets=secrets,
        script=script,
        player=player,
        rehearsal=options.rehearse or os.environ.get("QUALIFY_REHEARSAL", "") not in ("", "replay"),
        replay="chained" if outer and os.environ.get("QUALIFY_REHEARSAL") == "replay" else None,
        dictates=dictates,
    )
    return setup.played_by(player) if dictates and player is not play else setup


def _suggested_model(outer: OuterRun | None, home: Wire) -> str | None:
    """What QUALIFY_MODEL names. An outer run's model is of use only through that run, and on its wire."""
    if outer is None:
        return users_model()
    return (os.environ.get("QUALIFY_MODEL") or None) if DIALECTS[outer.api].wire is home else None


def _check_wire(options: Options, table: RouteTable, home: Wire) -> None:
    """A key goes only to its own provider."""
    meant = DIALECTS.get(table.api or HOME_API)
    for name in ("base_url", "api_key_env"):
        if meant and meant.wire is not home and getattr(table, name) and not getattr(options, name):
            way_out = f"set its api, or give --{name.replace('_', '-')}"
            raise UsageError(f"the world's {name} is for {meant.wire.title}'s wire, not {home.title}'s: {way_out}")


def _source(
    wire: Wire,
    given_url: str | None,
    home_url: str | None,
    named: str | None,
    redactor: Redactor,
    scripted: Upstream | None,
    outer: OuterRun | None,
) -> ProviderAccess:
    """Only the route's own wire has a `home_url`, and only there does a loopback server need no key."""
    if scripted:
        url = given_url or home_url or wire.default_url
        url = url and checked_url(url)
        return ProviderAccess(url, scripted, priced_at=url)
    key, lack = find_key(wire, named)
    url = (
        outer.origin + wire.prefix
        if outer
        else _first(given_url, *from_environment(wire.url_variable), home_url, wire.default_url)
    )
    try:
        url = checked_url(url, "the base URL" if home_url else wire.url_variable)
    except UsageError as error:
        if home_url:
            raise
        return ProviderAccess(
            "", HttpUpstream("", "", redactor), str(error) if url else f"no address in {wire.url_variable}"
        )
    if outer:
        gateway = OuterGateway(url, key_for(outer, key), redactor)
        return ProviderAccess(url, gateway, outer.lacks[wire.name], outer.priced_at[wire.name])
    is_keyless = home_url and not named and lack.startswith("no key") and is_loopback(url)
    return ProviderAccess(url, HttpUpstream(url, key, redactor), "" if is_keyless else lack, url)


def _model_price(text: str) -> tuple[str, Price]:
    model, _, price = text.rpartition("=")
    if not model.strip():
        raise UsageError(f"--model-price takes NAME=IN,OUT; got {text!r}")
    return model.strip(), parse_price(price)


def _route(
    options: Options, table: RouteTable, routes: Routes, dialect: Dialect, model: str, *, must_generate: bool
) -> Route:
    cap_fields = DIALECTS[HOME_API].cap_fields
    cap_field = _choice("--cap-field", _first(options.cap_field, table.cap_field, cap_fields[0]), cap_fields)
    cap = next(cap for cap in (options.max_output_tokens, table.max_output_tokens, 2000) if cap is not None)
    if not 0 < cap < NANO:
        raise UsageError(f"--max-output-tokens must be from 1 to {NANO - 1}; got {cap}")
    extra_body, allowed_fields = _extra_body(options, table), (*table.allow_fields, *options.allow_field)

    price, listing = routes.prices.get(model, routes.fallback_price), None
    if price is None:
        if any(each.needs_a_price(extra_body, allowed_fields) for each in DIALECTS.values()):
            raise UsageError("listed prices are for the default service tier: give --price IN,OUT for another")
        others = (each for each in DIALECTS.values() if each.wire is dialect.wire and not each.generates)
        usable = [dialect] if must_generate else [dialect, *others]
        if (listing := next(filter(None, (routes.listing(model, each) for each in usable)), None)) is None:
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


def with_agents(setup: Setup, agents: Sequence[str]) -> Setup:
    """Add agents, each given as NAME or NAME=MODEL."""
    routes = dict(setup.agents)
    for agent in agents:
        name, equals, model = agent.partition("=")
        if not re.fullmatch(NAME_PATTERN, name) or (equals and not model.strip()):
            raise UsageError(f"--agent takes NAME or NAME=MODEL; got {agent!r}")
        routes[name] = _agent_route(setup, model) if model and model != setup.route.model else setup.route
    return replace(setup, agents=routes)


def _agent_route(setup: Setup, model: str) -> Route:
    """--price was meant for the route's model, so it may raise an agent's listed price but never lower it."""
    route, given = setup.routes.to(setup.route, DIALECTS[setup.route.api], model), setup.routes.fallback_price
    if route is None:
        raise UsageError(f"{no_price(model)}; give --model-price {model}=IN,OUT")
    if route.listing and given and (raised := Price(*map(max, astuple(route.price), astuple(given)))) != route.price:
        return replace(route, price=raised, listing=None)
    return route


def _check_limits(options: Options) -> None:
    if not 0 <= options.budget_usd < NANO:
        raise UsageError(f"--budget-usd must be a finite amount, zero or more; got {options.budget_usd}")
    if options.max_attempts is not None and options.max_attempts < 0:
        raise UsageError(f"--max-attempts must be zero or more; got {options.max_attempts}")
    if options.deadline is not None and not 0 < options.deadline < math.inf:
        raise UsageError(f"--deadline must be a finite number of seconds above zero; got {options.deadline}")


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


def resolve_for_command(options: Options, *, calls_a_model: bool = True) -> Setup:
    """A user's program is held to one model on the home wire only."""
    setup = resolve(options, calls_a_model=calls_a_model).unlocked(but=HOME_WIRE)
    if not calls_a_model:  # Then it needs no way to the provider, such as a proxy that works.
        setup = setup.refusing("this run is not live, so it may call no model")
    return replace(setup, has_default_lock=options.model is None)
