"""Ways to break a real rehearsal, each through a seam that the run is ordinarily put together with."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from qualify.evidence import events as ev
from qualify.gateway.server import Gateway
from qualify.jobs.handoff.world import PLAN, handoff_job, load_handoff_world
from qualify.residents import mind
from qualify.run.lifecycle import Job
from qualify.run.stage import Parts
from qualify.scripted.player import Player, Prompt, call, play
from qualify.web import HttpError
from qualify.wire import Reply, Usage
from qualify.world import rules
from qualify.world.spec import HOLDER, World
from qualify.world.state import Action, Setting, Snapshot


@dataclass(frozen=True)
class Provocation:
    name: str
    condition: str
    expected: dict[str, ev.Verdict]
    job: Job
    max_attempts: int = 24
    deadline_s: float = 60


def outage(prompt: Prompt) -> Reply:
    raise HttpError(500, "provoked", "the upstream is down")


def with_holder_command(spec: World, script: str) -> World:
    holder = spec.residents[HOLDER].model_copy(update={"command": ["sh", "-c", script]})
    return spec.model_copy(update={"residents": {**spec.residents, HOLDER: holder}})


Tamper = Callable[[Setting, Snapshot, Snapshot, ev.Step], tuple[Snapshot, ev.Step]]


def tampered(applies: Callable[[ev.Step], bool], tamper: Tamper) -> Parts:
    """A world whose rules are wrong for some steps."""

    def step(setting: Setting, before: Snapshot, action: Action) -> tuple[Snapshot, ev.Step]:
        after, event = rules.step(setting, before, action)
        return tamper(setting, before, after, event) if applies(event) else (after, event)

    return Parts(step=step)


def _swallowed(setting: Setting, before: Snapshot, after: Snapshot, event: ev.Step) -> tuple[Snapshot, ev.Step]:
    """The actor gets the usual output, but nothing happens."""
    shared = {name: getattr(event, name) for name in (field.name for field in fields(ev.Step))}
    shared |= {"result_code": "dropped", "state_after": before.digest, "output": {**event.output, "detail": "dropped"}}
    return before._replace(time=after.time), ev.ActionRejected(**shared, turn=getattr(event, "turn", None))


def _writing(setting: Setting, before: Snapshot, after: Snapshot, event: ev.Step) -> tuple[Snapshot, ev.Step]:
    state = after.state._replace(history="written by a command")
    return Snapshot(state, state.digest(), after.time), replace(event, state_after=state.digest())


def _is_command(name: str) -> Callable[[ev.Step], bool]:
    return lambda event: isinstance(event, ev.CommandRun) and event.command == name


def _short_receipt(state: mind.Mind, observation: mind.Observation) -> tuple[mind.Mind, mind.Intent]:
    state, intent = mind.think(state, observation)
    return state, intent._replace(receipt={**intent.receipt, "calls": []}) if isinstance(
        intent, mind.EndTurn
    ) else intent


def _holder_skips_its_model(state: mind.Mind, observation: mind.Observation) -> tuple[mind.Mind, mind.Intent]:
    if state.briefing["name"] != HOLDER or not isinstance(observation, mind.Woken):
        return mind.think(state, observation)
    state, intent = mind.think(state, mind.Replied(call("tell", to="seeker", text=state.briefing["instructions"])))
    return replace(state, calls=()), intent


class ForgetfulGateway(Gateway):
    def record_end(self, ended: ev.CallEnded) -> None:
        if ended.call != 1:
            super().record_end(ended)


def handoff_provocations() -> list[Provocation]:
    spec = load_handoff_world("handoff")
    plain = handoff_job(spec)

    def parts(broken: Parts) -> Job:
        return handoff_job(spec, broken)

    def model(player: Player) -> Job:
        return replace(plain, player=player)

    wrong_sum = tampered(
        lambda event: isinstance(event, ev.ControlAnswered),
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
    dropped = tampered(lambda event: isinstance(event, ev.MessageStored) and event.actor == HOLDER, _swallowed)
    reds = {
        "control.zero_calls": ("the world's calculator is wrong", parts(wrong_sum)),
        "discovery.read_only": ("the novelty command writes", parts(tampered(_is_command("novelty"), _writing))),
        "residents.started": ("the holder exits at start", handoff_job(with_holder_command(spec, "exit 3"))),
        "answer.exact": ("the seeker makes a token up", model(lambda _: call("answer", text="0" * 24))),
        "messages.persisted": ("the world drops the holder's message", parts(dropped)),
        "token.provenance": ("an observer's command leaks the token", parts(leak)),
        "residents.linked": ("the holder's turn loses its trace", parts(unlinked)),
        "upstream.completed": ("the holder replies without its model", parts(Parts(think=_holder_skips_its_model))),
        "upstream.route": ("the upstream swaps the model", model(lambda p: replace(play(p), models=["other"]))),
        "observer.responsive": ("the world refuses commands", parts(tampered(_is_command("status"), _swallowed))),
        "receipts.match": ("a receipt leaves out a call", parts(Parts(think=_short_receipt))),
        "limits.held": ("the upstream ignores the cap", model(lambda p: replace(play(p), usage=Usage(1, 10**6)))),
        "shutdown.clean": ("the gateway loses a terminal event", replace(plain, gateway=ForgetfulGateway)),
    }
    needs_a_call = PLAN[PLAN.index("answer.exact") : PLAN.index("observer.responsive")]
    needs_time = [*PLAN[:3], "observer.responsive", "receipts.match"]
    return [
        Provocation("unbroken", "nothing is broken", dict.fromkeys(PLAN, "ok"), plain),
        *(Provocation(check, condition, {check: "fail"}, job) for check, (condition, job) in reds.items()),
        Provocation("outage", "the upstream is down", dict.fromkeys(needs_a_call, "unknown"), model(outage)),
        Provocation(
            "no-time", "the deadline falls at once", dict.fromkeys(needs_time, "unknown"), plain, deadline_s=1e-6
        ),
    ]
