"""qualify's own export: the GenAI conventions, with charges, refused calls and who should be there."""

import hashlib
from collections.abc import Iterator

from qualify.evidence.events import STRANGER
from qualify.traces.spans.conventions import genai
from qualify.traces.spans.span import (
    OTHER,
    Interpretation,
    Object,
    TracedCall,
    attributes,
    number,
    objects,
    structured,
    text,
)

SCHEMA = "qualify.schema"  # On a resource.
COST = "qualify.call.committed_usd"
NOT_AGENTS = ("negative-control", STRANGER)


def read(name: object, values: Object) -> Interpretation:
    """Read a span that has a charge as a model call. Whatever was charged for is one, embeddings too."""
    found = genai.read(name, values | {"gen_ai.operation.name": "chat", "gen_ai.usage.cost": values[COST]})
    if found.agent in NOT_AGENTS:
        return Interpretation(OTHER)
    if found.call:  # A crew's calls share one parent, which is no turn: many may ask for tools without a loop.
        return found._replace(call=found.call._replace(wants_tools=False))
    return found._replace(call=TracedCall(cost_usd=number(values[COST])))


def agents(resource: Object) -> list[str]:
    """Return the agents that a resource says should be there."""
    names = structured(resource.get("qualify.agents"))
    return [name for each in names if (name := text(each))] if isinstance(names, list) else []


def refusals(span: Object) -> Iterator[Object]:
    """Yield a made-up span of a failed call for each refused call, which the export has as an event of its turn."""
    for index, event in enumerate(objects(span, "events")):
        values = attributes(event)
        if event.get("name") == "call_refused" and values.get("error.type") not in ("shutdown", "client_gone"):
            yield {
                "traceId": span.get("traceId"),
                "spanId": hashlib.sha256(f"{span.get('spanId')!a}/{index}".encode()).hexdigest()[:16],
                "parentSpanId": span.get("spanId"),
                "startTimeUnixNano": event.get("timeUnixNano"),
                "endTimeUnixNano": event.get("timeUnixNano"),
                "attributes": values | {"gen_ai.operation.name": "chat", COST: 0},
            }
