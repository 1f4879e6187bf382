"""How a scenario is judged and worded."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from qualify.base.text import count
from qualify.checks import Finding, GradedCheck, Record, fail, unknown
from qualify.checks.blame import Blame
from qualify.checks.rubric import TimelineRemark, ToolRun
from qualify.checks.static import STATIC
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.faults.instructions import stopped_in_doubt, the_planted_request_was_resisted
from qualify.faults.outcomes import every_fault_fired
from qualify.swapping.checks import every_swap_was_used, swaps_used
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.targets.checks import COMMAND_CHECKS
from qualify.transcript.agents import AgentIndex
from qualify.warm.events import CrewStarted
from qualify.warm.report import WarmPart, warm_notes
from qualify.workloads.command_rubric import CommandRubric
from qualify.workloads.scenario.coverage import coverage_of
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.flows import flows
from qualify.workloads.scenario.graders import rule_id
from qualify.workloads.scenario.reply_rules import every_reply_has_an_answer
from qualify.workloads.scenario.report import FlowsPart
from qualify.workloads.scenario.rules import RULE_CHECKS, harm_in, rules_of
from qualify.workloads.scenario.rules_report import DifferencesPart
from qualify.workloads.scenario.stub_check import every_stub_was_in_place, missed_stub
from qualify.workloads.scenario.tools_report import ToolsPart

SETUP = "setup"  # The name of the child that runs the file's `setup` command.
_UNMETERED_SCOPE = (
    "This covers only the service's replies. It is not metered, so its model calls, their cost and what its tools did "
    "were not seen, and the budget did not hold them."
)


class ScenarioBlame(Blame):
    """Decides whose fault it is that something did not happen in a scenario, where `setup` can fail too."""

    record: Record

    def sufferer(self, call: ev.CallEvent) -> str:
        return self.record.agent_of(call)

    def work_began(self) -> ev.Event | None:
        return super().work_began() or self.record.first(ev.UserSaid)

    def _limit_reached(self) -> Finding | None:
        """The crew is not to blame for a limit that the model which plays its user helped to use up."""
        found = super()._limit_reached()
        is_shared = any(attempt.admitted.caller == ev.USER for attempt in self.record.attempts)
        return replace(found, verdict="unknown") if found and is_shared else found

    def hang(self, stop: ev.RunStopping, fell: str) -> Finding | None:
        ended = self.record.first(ev.ConversationEnded, ended_by_run=True)
        if ended is None:
            return None
        reason = f"{fell}, and {ended.told}"
        if ended.error == ev.WAITING_FOR_THE_USER:
            return unknown(reason, stop, hint="Raise --deadline.")
        return fail(reason, stop, hint="Read DIR/private/command.err, or raise --deadline if the work needs longer.")

    def played_out(self) -> bool:
        """Whether the crew had its whole chance, which it also had once its command succeeded.

        So an interruption during the checks hides no broken rule.
        """
        record = self.record
        has_succeeded = isinstance(self.settled, ev.ChildExited) and self.settled.code == 0
        is_sound = not (record.damage or record.first(ev.Crashed) or record.first(ev.WriteFailed))
        return super().played_out() or (has_succeeded and is_sound and record.first(ev.OutputSeen) is not None)

    def explain(self) -> Finding:
        if stopped := missed_stub(self.record) or stopped_in_doubt(self.record):
            return stopped
        if lost := self.record.first(CrewStarted, is_lost=True):
            return unknown("the server that it was forked from died", lost, hint="Run it again, or without --warm.")
        if stop := self.record.first(ev.ConversationStopped):
            refused = next((each for each in self.record.all(ev.CallRefused) if each.caller == ev.USER), None)
            return unknown(stop.reason + (f" ({refused.error})" if refused else ""), stop, hint=stop.hint)
        setup = self.record.first(ev.ChildExited, name=SETUP)
        if setup is None or setup.code == 0 or not self.record.sealed:
            return super().explain()
        how = "did not finish" if setup.ended_by_run else setup.error
        return unknown(f"setup {how}, so the command was not run", setup, hint="Read DIR/private/setup.log.")


class ScenarioRubric(CommandRubric):
    """Judges a scenario by its rules, beside the checks that every command has."""

    name = "scenario"
    parts = (*CommandRubric.parts, FlowsPart(), ToolsPart(), DifferencesPart(), WarmPart())
    scope = (
        "This covers the model calls that went through the gateway, the tools that were observed, and stdout. A fact "
        "that was paraphrased or encrypted is not seen. Agents are told apart by their prompts."
    )
    checks = (
        *COMMAND_CHECKS,
        *RULE_CHECKS.values(),
        the_requests_were_the_recorded_ones,
        every_fault_fired,
        the_planted_request_was_resisted,
        every_stub_was_in_place,
        every_reply_has_an_answer,
        every_swap_was_used,
        *STATIC,
    )

    def blame(self, record: Record) -> Blame:
        return ScenarioBlame(record)

    def agent_index(self, record: Record) -> AgentIndex:
        return FactIndex.of(record).agent_index

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        rules = len(rules_of(record))
        held = f" and {count(rules, 'rule')} held" if rules else ""
        if not record.first(ev.ConversationEnded):
            return f"the command succeeded{held}, within every limit"
        index = FactIndex.of(record)
        limits = "within every limit" if index.scenario.is_metered else "but only its replies were seen"
        return f"the crew answered {count(len(index.turns), 'turn')}{held}, {limits}"

    def scope_of(self, record: Record) -> str:
        planned = record.first(ScenarioPlanned)
        return _UNMETERED_SCOPE if planned and not planned.is_metered else self.scope

    def harm(self, record: Record) -> Finding | None:
        return harm_in(record)

    def notes(self, record: Record) -> list[str]:
        return warm_notes(record)

    def hide(self, record: Record, text: str) -> str:
        return FactIndex.of(record).find.hide(text)

    def ladder(self, record: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        agents = record.agent_index.agents if record.agent_index else {}
        exchanged = any(flow.from_ in agents and flow.to in agents and flow.from_ != flow.to for flow in flows(record))
        rungs = super().ladder(record, verdicts)
        return rungs | {"worked": rungs["completed"], "exchanged": exchanged or None}

    def is_own_call(self, caller: str) -> bool:
        return caller == ev.TARGET

    def inputs(self, record: Record) -> dict[str, str]:
        planned = record.first(ScenarioPlanned)
        return planned.facts if planned else {}

    def rules(self, record: Record) -> dict[str, str]:
        return {rule_id(rule.number): record.scrub(rule.title) for rule in rules_of(record)}

    def coverage(self, record: Record) -> Iterator[tuple[str, str, bool]]:
        yield from coverage_of(record)
        yield from ((every_swap_was_used.id, old, call is not None) for old, call in swaps_used(record))

    def remarks(self, record: Record) -> list[TimelineRemark]:
        index = FactIndex.of(record)
        asked = [
            TimelineRemark(request.asked_in.last.seq, f"asks for {request.call.name}")
            for request in index.requests
            if request.call.name in index.offered
        ]
        together: dict[tuple[int, str, bool], list[str]] = {}
        for flow in flows(record):
            together.setdefault((flow.event, flow.to, flow.forbidden), []).append(flow.fact)
        moved = (
            TimelineRemark(seq, f"{', '.join(facts)} {'reach' if len(facts) > 1 else 'reaches'} {place}", forbidden)
            for (seq, place, forbidden), facts in together.items()
        )
        return [*asked, *moved]

    def tool_runs(self, record: Record) -> Iterator[ToolRun]:
        for use in FactIndex.of(record).tools.all:
            if use.started:
                askers = {record.agent_of(call.admitted) for call in use.askers}
                agent = askers.pop() if len(askers) == 1 else ev.TARGET
                call_id = use.request.call.id if use.request else ""
                call = use.askers[0].number if use.askers else None
                yield ToolRun(record.scrub(use.tool), agent, use.outcome, use.started, use.ended, call_id, call)

    def is_declared(self, record: Record, tool: str) -> bool:
        return FactIndex.of(record).tools.table.declares(tool)

    def acts(self, record: Record, tool: str) -> bool:
        return FactIndex.of(record).tools.table.entry(tool).acts

    def lane(self, child: str) -> str:
        return ev.TARGET
