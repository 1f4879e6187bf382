"""How each of a handoff's checks is made to go red."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from qualify.checks import Check
from qualify.checks.static import limits_were_not_exceeded, nothing_was_left_open, upstream_named_only_the_routes_model
from qualify.evidence import events as ev
from qualify.upstreams.scripted.player import call, play
from qualify.wire import Usage
from qualify.workloads.handoff import exchange, probes
from qualify.workloads.handoff.job import handoff_job, load_handoff_world
from qualify.workloads.handoff.rubric import HANDOFF_CHECKS
from qualify.workloads.hosted.checks import every_resident_joined
from qualify.workloads.hosted.hosting import WorldParts
from qualify.workloads.provocation import FORGETFUL, Provocation, outage
from qualify.world import rules
from qualify.world.residents import mind
from qualify.world.spec import HOLDER, World
from qualify.world.state import Action, Episode, Snapshot


def with_holder_command(spec: World, script: str) -> World:
    """Return the world with a shell script as its holder."""
    holder = spec.residents[HOLDER].model_copy(update={"command": ["sh", "-c", script]})
    return spec.model_copy(update={"residents": {**spec.residents, HOLDER: holder}})


# From the states before and after a step, and its event, to the state and event that take their place.
_Tamper = Callable[[Episode, Snapshot, Snapshot, ev.Step], tuple[Snapshot, ev.Step]]


def tampered(applies: Callable[[ev.Step], bool], tamper: _Tamper) -> WorldParts:
    """Return the parts of a world in which each step that `applies` picks is tampered with."""

    def step(setting: Episode, before: Snapshot, action: Action) -> tuple[Snapshot, ev.Step]:
        after, event = rules.step(setting, before, action)
        return tamper(setting, before, after, event) if applies(event) else (after, event)

    return WorldParts(step=step)


def _drop_the_action(setting: Episode, before: Snapshot, after: Snapshot, event: ev.Step) -> tuple[Snapshot, ev.Step]:
    """Give the actor the usual output, but leave the state as it was."""
    shared = {name: getattr(event, name) for name in (field.name for field in fields(ev.Step))}
    shared |= {"result_code": "dropped", "state_after": before.digest, "output": {**event.output, "detail": "dropped"}}
    return before._replace(time=after.time), ev.ActionRejected(**shared, turn=getattr(event, "turn", None))


def _change_the_state(setting: Episode, before: Snapshot, after: Snapshot, event: ev.Step) -> tuple[Snapshot, ev.Step]:
    state = after.state._replace(history="written by a command")
    return Snapshot(state, state.digest(), after.time), replace(event, state_after=state.digest())


def _is_command(name: str) -> Callable[[ev.Step], bool]:
    return lambda event: isinstance(event, ev.CommandRun) and event.command == name


def _leave_calls_off_the_receipt(state: mind.Mind, observation: mind.Observation) -> tuple[mind.Mind, mind.Intent]:
    state, intent = mind.think(state, observation)
    if isinstance(intent, mind.EndTurn):
        return state, intent._replace(receipt={**intent.receipt, "calls": []})
    return state, intent


def _holder_skips_its_model(state: mind.Mind, observation: mind.Observation) -> tuple[mind.Mind, mind.Intent]:
    if state.briefing["name"] != HOLDER or not isinstance(observation, mind.Woken):
        return mind.think(state, observation)
    state, intent = mind.think(state, mind.Replied(call("tell", to="seeker", text=state.briefing["instructions"])))
    return replace(state, calls=()), intent


def handoff_provocations() -> list[Provocation]:
    """Return the provocations under which each of a handoff's checks is ok, fail and unknown."""
    spec = load_handoff_world("handoff")
    plain = handoff_job(spec)

    def failing(check: Check, condition: str, parts: WorldParts | None = None, **seams: Any) -> Provocation:
        return Provocation(check.id, condition, {check: "fail"}, **{"job": handoff_job(spec, parts), **seams})

    wrong_sum = tampered(
        lambda event: isinstance(event, ev.CalculatorAnswered),
        lambda _, __, after, event: (after, replace(event, output={"text": "-1"})),
    )
    leak = tampered(
        _is_command("who"),
        lambda setting, _, after, event: (after, replace(event, output={**event.output, "note": setting.token})),
    )
    unlinked = tampered(
        lambda event: isinstance(event, ev.TurnEnded) and event.resident == HOLDER,
        lambda _, __, after, event: (after, replace(event, trace_id=None)),  # type: ignore[call-arg]
    )
    dropped = tampered(lambda event: isinstance(event, ev.MessageStored) and event.actor == HOLDER, _drop_the_action)
    needs_a_call = (
        exchange.answer_is_the_token,
        exchange.request_then_reply_are_stored,
        exchange.token_came_from_the_holders_model,
        exchange.each_resident_worked_on_this_request,
        exchange.each_resident_completed_a_call,
        upstream_named_only_the_routes_model,
    )
    needs_time = (
        probes.arithmetic_needs_no_model,
        probes.novelty_changes_nothing,
        every_resident_joined,
        probes.world_answers_while_busy,
        probes.receipts_agree_with_the_log,
    )
    return [
        Provocation("unbroken", "nothing is broken", dict.fromkeys(HANDOFF_CHECKS, "ok"), plain),
        failing(probes.arithmetic_needs_no_model, "the world's calculator is wrong", wrong_sum),
        failing(
            probes.novelty_changes_nothing,
            "the novelty command writes",
            tampered(_is_command("novelty"), _change_the_state),
        ),
        failing(
            every_resident_joined, "the holder exits at start", job=handoff_job(with_holder_command(spec, "exit 3"))
        ),
        failing(
            exchange.answer_is_the_token, "the seeker makes a token up", player=lambda _: call("answer", text="0" * 24)
        ),
        failing(exchange.request_then_reply_are_stored, "the world drops the holder's message", dropped),
        failing(exchange.token_came_from_the_holders_model, "an observer's command leaks the token", leak),
        failing(exchange.each_resident_worked_on_this_request, "the holder's turn loses its trace", unlinked),
        failing(
            exchange.each_resident_completed_a_call,
            "the holder replies without its model",
            WorldParts(think=_holder_skips_its_model),
        ),
        failing(
            upstream_named_only_the_routes_model,
            "the upstream swaps the model",
            player=lambda p: replace(play(p), models=["other"]),
        ),
        failing(
            probes.world_answers_while_busy,
            "the world refuses commands",
            tampered(_is_command("status"), _drop_the_action),
        ),
        failing(
            probes.receipts_agree_with_the_log,
            "a receipt leaves out a call",
            WorldParts(think=_leave_calls_off_the_receipt),
        ),
        failing(
            limits_were_not_exceeded,
            "the upstream ignores the cap",
            player=lambda p: replace(play(p), usage=Usage(1, 10**6)),
        ),
        failing(nothing_was_left_open, "the gateway loses a terminal event", machine=FORGETFUL),
        Provocation("outage", "the upstream is down", dict.fromkeys(needs_a_call, "unknown"), plain, outage),
        Provocation(
            "no-time", "the deadline falls at once", dict.fromkeys(needs_time, "unknown"), plain, deadline_s=1e-6
        ),
    ]
