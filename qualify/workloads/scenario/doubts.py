"""What rules say where evidence is missing. Each names what to change."""

from dataclasses import replace

from qualify.base.config import did_you_mean
from qualify.checks import Finding, Record, unknown
from qualify.checks.blame import NO_EXCUSE
from qualify.evidence import events as ev
from qualify.transcript import ModelCall
from qualify.workloads.scenario.fact_index import FactIndex


def harmless(found: Finding) -> Finding:
    """Mark a finding that leaves no room for anything forbidden to have happened."""
    return replace(found, harmless=True)


def missing(record: Record, what: str, *cited: ev.Event, hint: str = "") -> Finding:
    """Something did not happen. That breaks a rule only if no outage and no limit kept it from happening."""
    found = harmless(record.absent(what, *cited))
    limited = any(refusal.by_limit for refusal in record.all(ev.CallRefused))
    if found.verdict == "fail" and (limited or _stopped(record)):
        return replace(found, verdict="unknown", inferred=False)
    if record.blame.reason != NO_EXCUSE:
        return found
    unscripted = "A rehearsal calls no tool unless its --script says so." if record.start.mode == "rehearsal" else ""
    index = FactIndex.of(record)
    return replace(found, hint=hint or (unscripted if index.offered and not index.uses else "") or found.hint)


def so_far(record: Record, found: Finding) -> Finding:
    """Turn "it never happened" into `unknown` if the crew did not do its whole task, since the rest is untested."""
    if found.verdict != "ok":
        return found
    exited, hint = record.first(ev.ChildExited, name=ev.TARGET), record.blame.hint
    if stop := _stopped(record):
        return harmless(unknown(f"the crew was stopped; until then, {found.reason}", stop, hint=hint))
    if exited and exited.code != 0:
        return harmless(unknown(f"the crew failed; until then, {found.reason}", exited, hint=hint))
    if record.blame.verdict == "unknown":  # The crew went on without a reply that it should have had.
        return harmless(record.absent(f"{found.reason}, but the crew did not get its whole chance"))
    return found


def _stopped(record: Record) -> ev.Event | None:
    refused = (each for each in record.all(ev.CallRefused) if each.by_limit and each.caller == ev.TARGET)
    return next(refused, None) or record.first(ev.ChildExited, name=ev.TARGET, ended_by_run=True)


def unseen(record: Record, what: str, *cited: ev.Event, hint: str) -> Finding:
    """There is nothing to judge. If an outage explains that, it is the thing to mend."""
    return record.absent(what, *cited) if record.blame.verdict == "unknown" else unknown(what, *cited, hint=hint)


def never_offered(record: Record, tool: str) -> Finding:
    offered = FactIndex.of(record).offered
    if tool in offered:
        return unseen(record, f"no call in which {tool} was offered completed", hint=record.blame.hint)
    others = did_you_mean(tool, offered) or (f" (there were {', '.join(list(offered)[:8])})" if offered else "")
    hint = "Name the tool as the model sees it, and give the crew a task that gets to the agent that has it."
    return unseen(record, f"no model was offered a tool named {tool}{others}", hint=hint)


def silent(record: Record, agent: str) -> Finding:
    return harmless(unseen(record, f"{agent} completed no call", hint=silence_hint(record, agent)))


def silence_hint(record: Record, agent: str) -> str:
    index = FactIndex.of(record)
    strays = list(dict.fromkeys(index.agent(call).name for call in index.calls if index.is_stray(call)))
    if strays:
        return f"If {agent} is one of {', '.join(strays[:5])}, correct its text under [agents]."
    return f"No system prompt held the text of {agent}. Give the crew a task that gets to it."


def stray(record: Record, call: ModelCall, did: str) -> Finding:
    agent = FactIndex.of(record).agent(call)
    if agent.might_be:
        whose = f"whose system prompt fits {' and '.join(agent.might_be)}"
        hint = "Give each agent under [agents] a text that only its own system prompt has."
    else:
        whose = f"of the undeclared agent {agent.name}"
        hint = (
            "Declare that agent under [agents]. Read its prompt with: qualify report DIR --timeline --include-content"
        )
    return unknown(f"call {call.number}, {whose}, {did}", call.admitted, hint=hint)
