"""A model call in qualify's own export: the GenAI conventions, and what it was charged."""

from qualify.traces.spans.conventions import genai
from qualify.traces.spans.span import OTHER, Call, Object, Reading, number

COST = "qualify.call.committed_usd"
NOT_AGENTS = ("negative-control",)  # qualify's own check.


def read(name: object, values: Object) -> Reading:
    found = genai.read(name, values | {"gen_ai.usage.cost": values[COST]})
    if found.agent in NOT_AGENTS:
        return Reading(OTHER)
    if found.call is None and "qualify.call.outcome" in values:  # It says itself how the call ended.
        return found._replace(call=Call(cost_usd=number(values[COST])))
    return found
