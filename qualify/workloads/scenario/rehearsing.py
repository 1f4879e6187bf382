"""The scripted model in a scenario, where a script may name the file's agents and facts."""

from qualify.base.errors import UsageError
from qualify.base.slots import filled, slots
from qualify.evidence.events.conversations import USER
from qualify.facts import Matcher
from qualify.run.setup import Setup
from qualify.targets.user import INTRODUCTION
from qualify.transcript.agents import DeclaredAgents
from qualify.upstreams.scripted.player import Prompt, play
from qualify.workloads.scenario.rule_validators import unknown_name
from qualify.workloads.scenario.spec import Scenario


def agents_for_a_script(scenario: Scenario) -> dict[str, str]:
    """Return the agents that a script may name: the crew's, and the model that plays the user."""
    return scenario.agents | ({USER: INTRODUCTION} if scenario.user else {})


def check_script(setup: Setup, agents: dict[str, str]) -> None:
    """Refuse a script that names an agent which the scenario lacks. An outer run's may serve other scenarios too."""
    if not (setup.script and setup.options.script and agents.keys() - {USER}):
        return
    for rule in setup.script.reply:
        if rule.agent and rule.agent not in agents:
            raise UsageError(f"{setup.options.script} {unknown_name('agent', rule.agent, agents)}")


def rehearsed(setup: Setup, declared: DeclaredAgents, facts: dict[str, str], values: dict[str, str]) -> Setup:
    """Return the setup with a script that knows the scenario's agents, and fills in its facts and values."""
    find = Matcher(facts)

    def fill(text: str, prompt: Prompt) -> str:
        """Fill in a scripted reply. Like a real model, it can say only what it was shown."""
        shown = {name for each in prompt.texts() for name in find(each)} if slots(text) else set()
        for name in (values.keys() - facts.keys()) & set(slots(text)):
            if any(values[name] in each for each in prompt.texts()):
                shown.add(name)
        known = {name: value if name in shown else "(not known)" for name, value in (values | facts).items()}
        return filled(text, known)

    if setup.script is None:
        return setup
    return setup.played_by(setup.script.before(play, declared.is_of, fill))
