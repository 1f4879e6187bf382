"""How a scenario is judged and worded."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from qualify.base.jsonio import Json
from qualify.base.text import count
from qualify.checks import Finding, Graded, Record, Rubric, unknown
from qualify.checks.blame import Blame
from qualify.checks.command import COMMAND_CHECKS
from qualify.checks.faults import every_fault_fired
from qualify.checks.rubric import Remark
from qualify.checks.static import STATIC
from qualify.checks.tapes import the_requests_were_the_recorded_ones
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.report.model import Flow
from qualify.transcript.agents import Cast
from qualify.workloads.scenario.origins import Arrival, first_arrivals, places_of
from qualify.workloads.scenario.rules import RULE_CHECKS, harm_in, rule_id
from qualify.workloads.scenario.trail import Trail

SETUP = "setup"
_flows: WeakKeyDictionary[Record, list[Flow]] = WeakKeyDictionary()


class ScenarioBlame(Blame):
    def sufferer(self, call: ev.CallEvent) -> str:
        return self.run.agent_of(call)

    def played_out(self) -> bool:
        """Also once the command has succeeded, so that an interruption during the checks hides no broken rule."""
        run = self.run
        has_succeeded = isinstance(self.settled, ev.ChildExited) and self.settled.code == 0
        is_sound = not (run.damage or run.first(ev.Crashed) or run.first(ev.WriteFailed))
        return super().played_out() or (has_succeeded and is_sound and run.first(ev.OutputSeen) is not None)

    def explain(self) -> Finding:
        setup = self.run.first(ev.ChildExited, name=SETUP)
        if setup is None or setup.code == 0 or not self.run.sealed:
            return super().explain()
        how = "did not finish" if setup.ended_by_run else setup.error
        return unknown(f"setup {how}, so the command was not run", setup, hint="Read DIR/private/setup.log.")


class ScenarioRubric(Rubric):
    name = "scenario"
    scope = (
        "This covers the model calls that went through the gateway, and stdout. A fact that was paraphrased or "
        "encrypted is not seen, nor is a tool that the program ran unasked. Agents are told apart by their prompts."
    )
    checks = (*COMMAND_CHECKS, *RULE_CHECKS.values(), the_requests_were_the_recorded_ones, every_fault_fired, *STATIC)

    def blame(self, run: Record) -> Blame:
        return ScenarioBlame(run)

    def cast(self, run: Record) -> Cast:
        return Trail.of(run).cast

    def passed(self, run: Record, graded: list[Graded]) -> str:
        rules = len(Trail.of(run).rules)
        held = f" and {count(rules, 'rule')} held" if rules else ""
        return f"the command succeeded{held}, within every limit"

    def harm(self, run: Record) -> Finding | None:
        return harm_in(run)

    def hide(self, run: Record, text: str) -> str:
        return Trail.of(run).find.hide(text)

    def ladder(self, run: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        agents = run.cast.agents if run.cast else {}
        passed = any(flow.from_ in agents and flow.to in agents and flow.from_ != flow.to for flow in flows(run))
        rungs = super().ladder(run, verdicts)
        return rungs | {"worked": rungs["completed"], "exchanged": passed or None}

    def report_fields(self, run: Record) -> Json:
        trail = Trail.of(run)
        return {"flows": flows(run), "facts": list(trail.plan.facts), "places": list(map(run.scrub, places_of(trail)))}

    def rules(self, run: Record) -> dict[str, str]:
        return {rule_id(number): run.scrub(rule.title) for number, rule in enumerate(Trail.of(run).rules, 1)}

    def remarks(self, run: Record) -> list[Remark]:
        trail = Trail.of(run)
        asked = [
            Remark(use.asked_in.last.seq, f"asks for {use.call.name}")
            for use in trail.uses
            if use.call.name in trail.offered
        ]
        together: dict[tuple[int, str, bool], list[str]] = {}
        for flow in flows(run):
            together.setdefault((flow.event, flow.to, flow.forbidden), []).append(flow.fact)
        moved = (
            Remark(seq, f"{', '.join(facts)} {'reach' if facts[1:] else 'reaches'} {place}", forbidden)
            for (seq, place, forbidden), facts in together.items()
        )
        return [*asked, *moved]

    def lane(self, child: str) -> str:
        return ev.COMMAND


def flows(run: Record) -> list[Flow]:
    if run not in _flows:
        trail = Trail.of(run)
        _flows[run] = [_flow(run, each) for each in first_arrivals(trail, places_of(trail))]
    return _flows[run]


def _flow(run: Record, arrival: Arrival) -> Flow:
    rules = (rule for rule in Trail.of(run).rules if rule.fact == arrival.fact)
    return Flow.model_validate(
        {
            "fact": arrival.fact,
            "from": run.scrub(arrival.origin.source),
            "to": run.scrub(arrival.place),
            "event": arrival.sighting.event.seq,
            "forbidden": any(arrival.place in (rule.never_reaches or []) for rule in rules),
        }
    )
