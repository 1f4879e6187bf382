"""How a handoff in a world is judged."""

from collections.abc import Mapping

from qualify.checks import Record
from qualify.checks.blame import Blame
from qualify.checks.static import limits_were_not_exceeded, nothing_was_left_open, upstream_named_only_the_routes_model
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.workloads.handoff import exchange, probes
from qualify.workloads.handoff.blame import HandoffBlame
from qualify.workloads.hosted.checks import every_resident_joined
from qualify.workloads.hosted.rubric import WorldRubric
from qualify.workloads.token import negative_run_passed

HANDOFF_CHECKS = (
    probes.arithmetic_needs_no_model,
    probes.novelty_changes_nothing,
    every_resident_joined,
    exchange.answer_is_the_token,
    exchange.request_then_reply_are_stored,
    exchange.token_came_from_the_holders_model,
    exchange.each_resident_worked_on_this_request,
    exchange.each_resident_completed_a_call,
    upstream_named_only_the_routes_model,
    probes.world_answers_while_busy,
    probes.receipts_agree_with_the_log,
    limits_were_not_exceeded,
    nothing_was_left_open,
)


class HandoffRubric(WorldRubric):
    """Judges a handoff between a world's residents."""

    name = "handoff"
    success = "the token passed from holder's model to seeker by private message, within every limit"
    scope = (
        "This covers one handoff in a disposable world. It does not show that collaboration helps, "
        "nor that a deployed world is alive."
    )
    checks = (*HANDOFF_CHECKS, *WorldRubric.checks, negative_run_passed)

    def blame(self, record: Record) -> Blame:
        return HandoffBlame(record)

    def ladder(self, record: Record, verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        rungs = super().ladder(record, verdicts)
        turns = exchange.linked_turns(record)
        if stored := verdicts.get(exchange.request_then_reply_are_stored.id):
            worked = any(call.turn in turns for call in record.all(ev.CallEnded, outcome="completed"))
            rungs |= {"worked": worked, "exchanged": stored == "ok"}
        return rungs

    def latency_s(self, record: Record) -> float:
        opened, answered = record.first(ev.RequestOpened), record.first(ev.RequestAnswered)
        return answered.t - opened.t if opened and answered else super().latency_s(record)
