"""A run's setup, and how it is made from options. Nothing is started or created here."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from qualify.base.config import NAME_PATTERN
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.redaction import Redactor
from qualify.evidence.events.core import Mode
from qualify.gateway.budget import NANO
from qualify.gateway.callers import Caller
from qualify.gateway.route import Route
from qualify.gateway.routes import ProviderAccess, Routes
from qualify.run.chaining import options_through_outer_run, outer_run
from qualify.run.dictation import DictatingUpstream, ObedientUpstream
from qualify.run.keys import SECRET_VARIABLES, from_environment
from qualify.run.machine import Machine
from qualify.run.options import Options
from qualify.run.providers import ProviderFinder, check_key, check_table_is_for
from qualify.run.routing import agent_route, build_route, build_routes, choose_api, choose_model
from qualify.transcript.agents import DeclaredAgents
from qualify.upstreams.protocol import Upstream
from qualify.upstreams.scripted.player import Player, play
from qualify.upstreams.scripted.script import Script, load_script
from qualify.warm.home import WarmHome
from qualify.wire import DIALECTS, HOME_WIRE, WIRES, Dialect, Reply, Wire
from qualify.world.spec import RouteTable


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(Options):
    """The options of a campaign that is planned in one process and run in others."""

    loaded_script: Script | None = None  # A worker may not have the file.
    needs_key: bool = True  # A cluster's coordinator calls no model.


@dataclass(frozen=True)
class Setup:
    """A run's routes, limits and keys. It never changes: its methods return altered copies."""

    options: Options
    route: Route  # The run's own model, on its home wire.
    routes: Routes  # How to reach and price any other model that a call names.
    limit_nanousd: int
    key_env: str  # The variable that holds the home wire's key.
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
    warm: WarmHome | None = None  # Where its crew may find a warm start.
    environment: Mapping[str, str] | None = field(default=None, repr=False)  # What children inherit, if not ours.

    @property
    def mode(self) -> Mode:
        if self.replay:
            return "replay"
        return "rehearsal" if self.rehearsal else "live"

    def route_of(self, agent: str) -> Route:
        return self.agents.get(agent, self.route)

    def caller(self, name: str, **more: Any) -> Caller:
        """Return a caller of the gateway with this name, on the route of the agent of that name if there is one."""
        return Caller(name, self.route_of(name), self.routes, **more)

    @property
    def redactor(self) -> Redactor:
        return Redactor(self.secrets)

    @property
    def hidden_variables(self) -> list[str]:
        """Patterns for what no child is given: keys, and whatever would lead a client around the gateway."""
        return [self.key_env, *SECRET_VARIABLES, *(name for wire in WIRES for name in wire.diverting_variables)]

    def with_sources(self, change: Callable[[Wire, ProviderAccess], ProviderAccess]) -> "Setup":
        """Return a copy in which each wire's provider is what `change` makes of it. Every route follows."""
        sources = {wire.name: change(wire, self.routes.sources[wire.name]) for wire in WIRES}

        def moved(route: Route) -> Route:
            source = sources[route.wire.name]
            return replace(route, upstream=source.upstream, base_url=source.base_url)

        agents = {name: moved(route) for name, route in self.agents.items()}
        return replace(self, route=moved(self.route), routes=replace(self.routes, sources=sources), agents=agents)

    def wrapped(self, wrap: Callable[[Upstream], Upstream]) -> "Setup":
        """Return a copy with `wrap` applied to each wire's upstream."""
        return self.with_sources(lambda _, source: source._replace(upstream=wrap(source.upstream)))

    def answered_by(self, upstream: Upstream) -> "Setup":
        """Return a copy in which one upstream answers every wire."""
        return self.wrapped(lambda _: upstream)

    def played_by(self, player: Player) -> "Setup":
        """Return a copy in which a scripted model answers with this player's replies.

        That model remembers a tape's stored replies, as the provider that the tape was recorded from would.
        """
        if self.dictates:
            return self.wrapped(lambda outer: DictatingUpstream(outer, player))
        scripted = ObedientUpstream(self.route.model, player, self.route.wire)
        for dialect, request, reply in self.remembered:
            scripted.recall(dialect, request, reply)
        return self.answered_by(scripted)

    def refusing(self, reason: str) -> "Setup":
        """Return a copy that refuses every request with this reason, on any wire, even one that is free."""
        return self.with_sources(lambda _, source: source._replace(lack=reason))

    def unlocked(self, *, but: Wire | None = None) -> "Setup":
        """Return a copy in which a call may name any model that has a price.

        The wire `but` keeps its lock, if it has one.
        """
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
    """Work out a run's setup from its options, the environment and a world file's `table`, or raise UsageError.

    The home wire is that of the run's own route. Unless the run `needs_home`, a key for any wire will do.
    `player` is the scripted model.
    """
    if not calls_a_model:
        options = replace(options, price="0,0")
    table = table or RouteTable()
    _check_limits(options)
    if options.script and not options.rehearse:
        raise UsageError("--script gives the scripted model its replies, so it needs --rehearse")
    for_workers = options if isinstance(options, WorkerOptions) else WorkerOptions()

    enclosing = outer_run()
    outer = None if options.rehearse else enclosing  # A run that answers its own calls takes nothing from it.
    dictates = outer is not None and outer.takes_dictation
    script_path = outer.script if outer and dictates else options.script
    script = for_workers.loaded_script
    if not script and script_path:
        script = load_script(Path(script_path))
    if script:
        player = script.before(player, DeclaredAgents().is_of)

    api, home = choose_api(options, table, outer)
    model = choose_model(options, table, outer, home)
    key_variable = None if enclosing else options.api_key_env or table.api_key_env
    secrets = tuple(dict.fromkeys(from_environment(*SECRET_VARIABLES, *filter(None, [key_variable]))))

    if outer:
        options = options_through_outer_run(options, outer, home)
    elif calls_a_model and not options.rehearse:
        check_table_is_for(home, options, table)
    scripted = ObedientUpstream(model, player, home) if options.rehearse else None
    finder = ProviderFinder(Redactor(secrets), scripted, outer)
    sources = {wire.name: finder.access_to(wire) for wire in WIRES if wire is not home}
    sources[home.name] = finder.access_to(home, options.base_url, table.base_url or home.default_url, key_variable)
    if calls_a_model:
        no_wire_is_usable = all(source.lack for source in sources.values())
        needs_key = for_workers.needs_key and bool(needs_home or key_variable or no_wire_is_usable)
        check_key(home, sources[home.name], is_needed=needs_key)

    routes = build_routes(options, table, sources, home)
    dialect = DIALECTS[api or home.api_for(model, sources[home.name].priced_at)]
    outer_mode = os.environ.get("QUALIFY_REHEARSAL", "")
    setup = Setup(
        options=options,
        route=build_route(options, table, routes, dialect, model, must_generate=needs_home),
        routes=routes,
        limit_nanousd=int(Decimal(str(options.budget_usd)) * NANO),
        key_env=key_variable or home.key_variables[0],
        secrets=secrets,
        script=script,
        player=player,
        rehearsal=options.rehearse or outer_mode not in ("", "replay"),
        replay="chained" if outer and outer_mode == "replay" else None,
        dictates=dictates,
    )
    return setup.played_by(player) if dictates and player is not play else setup


def with_agents(setup: Setup, agents: Sequence[str]) -> Setup:
    """Return a copy of the setup with more agents, each given as NAME or NAME=MODEL."""
    routes = dict(setup.agents)
    for agent in agents:
        name, equals, model = agent.partition("=")
        if not re.fullmatch(NAME_PATTERN, name) or (equals and not model.strip()):
            raise UsageError(f"--agent takes NAME or NAME=MODEL; got {agent!r}")
        routes[name] = (
            agent_route(setup.route, setup.routes, model) if model and model != setup.route.model else setup.route
        )
    return replace(setup, agents=routes)


def resolve_for_command(options: Options, *, calls_a_model: bool = True) -> Setup:
    """Work out the setup for a user's program, which is held to one model only on the default wire."""
    setup = resolve(options, calls_a_model=calls_a_model).unlocked(but=HOME_WIRE)
    if not calls_a_model:  # Then it needs no way to the provider, such as a proxy that works.
        setup = setup.refusing("this run is not live, so it may call no model")
    return replace(setup, has_default_lock=options.model is None)


def _check_limits(options: Options) -> None:
    if not 0 <= options.budget_usd < NANO:
        raise UsageError(f"--budget-usd must be a finite amount, zero or more; got {options.budget_usd}")
    if options.max_attempts is not None and options.max_attempts < 0:
        raise UsageError(f"--max-attempts must be zero or more; got {options.max_attempts}")
    if options.deadline is not None and not 0 < options.deadline < math.inf:
        raise UsageError(f"--deadline must be a finite number of seconds above zero; got {options.deadline}")
