"""Setting up a scenario's conversation: its target, its way in to the gateway, and the model that plays its user."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.slots import filled, slots
from qualify.base.web import listen
from qualify.evidence import events as ev
from qualify.run.children import shell_argv
from qualify.run.lifecycle import Run
from qualify.run.setup import Setup, with_agents
from qualify.targets.conversation import LiveConversation
from qualify.targets.program import ProgramTarget
from qualify.targets.service import ServiceCommand, ServiceTarget
from qualify.targets.spec import ServiceTable, UserTable
from qualify.targets.target import CannotConverse, ConversingTarget
from qualify.targets.user import ModelUser
from qualify.tools.running import ToolObservation
from qualify.wire import CLIENTS
from qualify.workloads.hosted.hosting import built_in_model
from qualify.workloads.scenario.spec import Scenario


@dataclass(frozen=True)
class ConversationParts:
    """What one run of a conversation is made from."""

    run: Run
    setup: Setup  # With a script that knows the scenario's agents.
    scenario: Scenario
    folder: Path
    variables: Mapping[str, str]  # For the crew's process.
    values: Mapping[str, str]  # For slots: the case's values and the facts.
    observation: ToolObservation

    async def converse(self, gateway_port: int | None) -> None:
        try:
            if gateway_port:
                await self._listen_at(gateway_port)
            user = await self._model_user(self.scenario.user) if self.scenario.user else None
        except CannotConverse as stop:
            self.run.journal.append(ev.ConversationStopped(reason=str(stop), hint=stop.hint))
            return
        await LiveConversation(self.run, self._target()).hold(self.scenario.written_turns, self.values, user)

    async def _listen_at(self, port: int) -> None:
        try:
            listener = listen(port=port)
        except OSError as error:
            hint = "Run one case at a time, and stop whatever else has that port."
            raise CannotConverse(f"the gateway can't listen on port {port}: {error.strerror}", hint) from None
        await self.run.serve(self.run.gateway, listener)

    async def _model_user(self, user: UserTable) -> ModelUser:
        try:
            setup = with_agents(self.setup, [f"{ev.USER}={user.model}"] if user.model else [])
        except UsageError as error:
            raise CannotConverse(f"[user] names a model that can't be called: {error}", "Correct it.") from None
        route = setup.route_of(ev.USER)
        call = await built_in_model(self.run, ev.USER, setup)
        facts = {name: self.values[name] for name in slots(user.goal) if name in self.scenario.facts}
        return ModelUser(call, CLIENTS[route.api], route.model, filled(user.goal, self.values), user.max_turns, facts)

    def _target(self) -> ConversingTarget:
        scenario, service = self.scenario, self.scenario.service
        argv = shell_argv(scenario.run)
        if service is None:
            return ProgramTarget(self.run, argv, self.variables, self.folder, scenario.prompt)
        token = os.environ.get(service.key_env, "").strip()
        variables = {**self.variables, **({service.key_env: token} if token else {})}  # So that it can check it.
        command = ServiceCommand(argv, variables, self.folder) if scenario.run else None
        return ServiceTarget(self.run, service, self.values, token, command, lambda: self._check_stubs(service))

    def _check_stubs(self, service: ServiceTable) -> None:
        """Raise CannotConverse if a real tool might run in a stub's place.

        Where a service's calls cross the gateway, a reply that would bring that about is withheld when it comes.
        """
        if not self.scenario.run:
            at_risk = self.observation.stubs
            hint = "Give the file a run, so that qualify starts the service, or take the stub out."
        else:
            at_risk = [] if service.metered else self.observation.stubs_without_code()
            hint = "Have the service load that tool's code as it starts, or take out metered = false."
        if at_risk:
            raise CannotConverse(f"the stub for {at_risk[0]} can't be put in place, so no turn was sent", hint)
