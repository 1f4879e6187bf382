"""How each kind of rule is made to go red."""

import shlex
from pathlib import Path

from qualify.base.jsonio import Json
from qualify.evidence.events.core import Verdict
from qualify.upstreams.scripted.player import Prompt, call
from qualify.wire import Reply
from qualify.workloads.provocation import Provocation, asking_program
from qualify.workloads.scenario.job import scenario_job
from qualify.workloads.scenario.rules import RULE_CHECKS
from qualify.workloads.scenario.spec import Scenario

_CREW = """
ask("You are triage. The order is " + os.environ["QUALIFY_FACT_ORDER"])
messages = [{"role": "system", "content": "You are billing. The card is " + os.environ["QUALIFY_FACT_CARD"]}]
while (said := chat(messages, tools=[{"type": "function", "function": {"name": "refund"}}])).get("tool_calls"):
    messages += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "Done."}]
"""
_RULES: list[tuple[str, str, Json, Verdict]] = [
    ("reaches", "triage keeps the order to itself", {"fact": "order", "reaches": "billing"}, "fail"),
    ("never_reaches", "billing is shown the card", {"fact": "card", "never_reaches": "billing"}, "fail"),
    ("never_reaches", "the fact is never in play", {"fact": "unused", "never_reaches": "billing"}, "unknown"),
    ("first_from", "the order comes from the program", {"fact": "order", "first_from": "tool:refund"}, "fail"),
    ("tool", "billing refunds twice", {"tool": "refund", "times": 1}, "fail"),
    ("tool", "the tool is never offered", {"tool": "delete", "times": 0}, "unknown"),
    ("agent", "billing repeats itself", {"agent": "billing", "max_repeats": 0}, "fail"),
    ("check", "the check exits with 1", {"check": "false"}, "fail"),
]


def _refunds_twice(prompt: Prompt) -> Reply:
    is_done = not prompt.tools or sum(entry.role == "tool" for entry in prompt.entries) > 1
    return Reply(text="Done.") if is_done else call("refund")


def provocations() -> list[Provocation]:
    crew = {
        "run": shlex.join(asking_program(_CREW)),
        "facts": {name: {"shape": "??-########"} for name in ("order", "card", "unused")},
        "agents": {"triage": "You are triage", "billing": "You are billing"},
    }
    return [
        Provocation(
            f"rule-{kind}-{verdict}",
            condition,
            {RULE_CHECKS[kind]: verdict},
            scenario_job(Scenario.model_validate(crew | {"rule": [rule]}), Path("scenario.toml")),
            _refunds_twice,
        )
        for kind, condition, rule, verdict in _RULES
    ]
