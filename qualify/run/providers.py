"""Finding the address, the key and the upstream of each wire's provider."""

from dataclasses import dataclass

from qualify.base.errors import UsageError
from qualify.base.http import checked_url, is_loopback
from qualify.base.redaction import Redactor
from qualify.gateway.routes import ProviderAccess
from qualify.run.chaining import OuterRun, key_for_outer_run
from qualify.run.dictation import OuterGateway
from qualify.run.keys import find_key, from_environment, missing_key_advice
from qualify.run.options import Options
from qualify.run.routing import first_given
from qualify.upstreams.http import HttpUpstream
from qualify.upstreams.protocol import Upstream
from qualify.wire import DIALECTS, HOME_API, Wire
from qualify.world.spec import RouteTable


@dataclass(frozen=True)
class ProviderFinder:
    """Decides who answers a wire's calls: the scripted model, an outer run's gateway, or the real provider."""

    redactor: Redactor
    scripted: Upstream | None
    outer: OuterRun | None

    def access_to(
        self, wire: Wire, given_url: str | None = None, home_url: str | None = None, key_variable: str | None = None
    ) -> ProviderAccess:
        """Return how to reach a wire's provider, or what is lacking for that.

        Only the wire of the run's own route has a `home_url`, which is its default address. Only there is a bad address
        a UsageError, and only there does a loopback server need no key.
        """
        if self.scripted:
            url = given_url or home_url or wire.default_url
            if url:
                url = checked_url(url)
            return ProviderAccess(url, self.scripted, priced_at=url)
        key, lack = find_key(wire, key_variable)
        if self.outer:
            url = self.outer.origin + wire.prefix
        else:
            url = first_given(given_url, *from_environment(wire.url_variable), home_url, wire.default_url)
        try:
            url = checked_url(url, "the base URL" if home_url else wire.url_variable)
        except UsageError as error:
            if home_url:
                raise
            lack = str(error) if url else f"no address in {wire.url_variable}"
            return ProviderAccess("", HttpUpstream("", "", self.redactor), lack)
        if self.outer:
            gateway = OuterGateway(url, key_for_outer_run(self.outer, key), self.redactor)
            return ProviderAccess(url, gateway, self.outer.lacks[wire.name], self.outer.priced_at[wire.name])
        needs_no_key = home_url and not key_variable and lack.startswith("no key") and is_loopback(url)
        return ProviderAccess(url, HttpUpstream(url, key, self.redactor), "" if needs_no_key else lack, url)


def check_key(wire: Wire, access: ProviderAccess, *, is_needed: bool) -> None:
    """Raise UsageError if a wire can't be used. A key that is merely missing is an error only if it is needed."""
    if access.lack.startswith("no key"):
        if is_needed:
            raise UsageError(f"{access.lack}: {missing_key_advice(wire)}")
    elif access.lack:
        raise UsageError(access.lack)


def check_table_is_for(home: Wire, options: Options, table: RouteTable) -> None:
    """Refuse a world file's address or key that is meant for another wire. A key goes only to its own provider."""
    meant = DIALECTS.get(table.api or HOME_API)
    for name in ("base_url", "api_key_env"):
        if meant and meant.wire is not home and getattr(table, name) and not getattr(options, name):
            way_out = f"set its api, or give --{name.replace('_', '-')}"
            raise UsageError(f"the world's {name} is for {meant.wire.title}'s wire, not {home.title}'s: {way_out}")
