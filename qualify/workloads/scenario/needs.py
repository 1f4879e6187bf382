"""What scenarios need of their run's setup: keys, a way in for a running service, and a script that fits."""

import os
from dataclasses import dataclass, field, replace

from qualify.base.errors import UsageError
from qualify.run.options import Options
from qualify.run.setup import Setup, WorkerOptions, resolve
from qualify.workloads.scenario.rehearsing import agents_for_a_script, check_script
from qualify.workloads.scenario.spec import Scenario

GATEWAY_KEY_VARIABLE = "QUALIFY_GATEWAY_KEY"
_SHORTEST_GATEWAY_KEY = 8


@dataclass
class ScenarioNeeds:
    """The needs of one scenario, or of all the cases of a suite."""

    gateway_port: int | None = None
    agents: dict[str, str] = field(default_factory=dict)
    token_variables: set[str] = field(default_factory=set)
    calls_a_model: bool = False
    has_a_running_service: bool = False

    def add(self, scenario: Scenario) -> "ScenarioNeeds":
        self.agents |= agents_for_a_script(scenario)
        self.calls_a_model |= scenario.is_metered or scenario.user is not None
        self.has_a_running_service |= not scenario.run
        if scenario.service and scenario.service.key_env:
            self.token_variables.add(scenario.service.key_env)
        return self

    def setup(self, options: Options) -> Setup:
        """Return the setup that meets them, or raise UsageError."""
        if not self.calls_a_model:
            options = replace(WorkerOptions(**vars(options)), needs_key=False)
        setup = resolve(options).unlocked()
        check_script(setup, self.agents)
        tokens = [_token(name, setup) for name in sorted(self.token_variables)]
        if self.gateway_port is not None:
            tokens.append(self._gateway_key(self.gateway_port, setup))
        return replace(setup, secrets=(*setup.secrets, *tokens))

    def _gateway_key(self, port: int, setup: Setup) -> str:
        if not self.has_a_running_service:
            raise UsageError("--gateway-port is for a [service] that is already up, in a file with no run")
        if not 0 < port < 2**16:
            raise UsageError(f"--gateway-port must be from 1 to 65535; got {port}")
        key = _token(GATEWAY_KEY_VARIABLE, setup)
        if len(key) < _SHORTEST_GATEWAY_KEY or "." in key:
            raise UsageError(f"{GATEWAY_KEY_VARIABLE} needs {_SHORTEST_GATEWAY_KEY} characters or more, and no dot")
        return key


def _token(variable: str, setup: Setup) -> str:
    """Return the secret in a variable, if it can go into a header and is no provider's key."""
    token = os.environ.get(variable, "").strip()
    if not token:
        raise UsageError(f"{variable} is not set, and the service needs it")
    if not (token.isascii() and token.isprintable()):
        raise UsageError(f"{variable} has a character that a header can't carry")
    if token in setup.secrets:
        raise UsageError(f"{variable} holds a provider's key, which qualify gives to no service: use another secret")
    return token
