"""Running the world's and the built-in residents' real logic again, as a fold over the evidence.

What came from outside is fed back in as it was recorded: upstream replies and failures, other processes' actions, and
shutdown. There is no socket, no clock and no write.
"""

import os
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from qualify.base import jsonio
from qualify.base.config import validate
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, inert
from qualify.base.version import __version__
from qualify.evidence import Reader
from qualify.evidence import events as ev
from qualify.run.fingerprint import OWN_CODE, own_code
from qualify.transcript.calls import reply_of
from qualify.world import rules
from qualify.world.residents import mind
from qualify.world.spec import PROBE, World, find_world, load_world
from qualify.world.state import Action, Setting, initial

Kind = Literal["observation", "agent", "environment"]

_MEANINGS: dict[Kind, str] = {
    "observation": "what a participant is shown differs",
    "agent": "a resident chooses differently after the same observations",
    "environment": "the world gives the same action another result",
}


@dataclass
class _Divergence(Exception):
    step_id: int
    kind: Kind
    actor: str
    field: str
    recorded: Any
    replayed: Any


def replay(
    directory: Path,
    world: str | Path | None = None,
    *,
    include_content: bool = False,
    step: rules.Rules = rules.step,
    think: mind.Think = mind.think,
) -> Json:
    reader, edited = Reader(directory), load_world(find_world(world)) if world else None
    start: ev.RunStarted | None = None
    fold: _Fold | None = None
    divergence = None
    argv: list[str] = []
    for event in reader:  # To the end even after a divergence, which altered evidence could fake.
        if isinstance(event, ev.RunStarted):
            start = event
        elif isinstance(event, ev.ChildStarted) and event.name == ev.TARGET and not fold:
            argv = event.argv
        elif isinstance(event, ev.WorldCreated) and start:
            fold = _Fold(start, event, edited, step, think, include_content)
        elif fold and divergence is None:
            try:
                fold.take(event)
            except _Divergence as found:
                divergence = found
    if reader.damage:
        raise UsageError(f"{reader.path} is corrupt: {reader.damage}")
    verdict, cause = _decide(start, fold, divergence, reader.sealed)
    if command := start and _replay_command(start, argv, reader.path.parent):
        cause = "there is nothing to run again here, since that takes your own command"
    result: Json = inert(
        {
            "schema": "qualify.replay.v1",
            "run_id": start.run_id if start else None,
            "mode": "replay",
            "verdict": verdict,
            "cause": cause,
            "command": command,
            "steps": fold.steps if fold else 0,
            "divergence": asdict(divergence) if divergence else None,
            "differences": fold.differences() if fold else [],
        }
    )
    return result


def _replay_command(start: ev.RunStarted, argv: list[str], directory: Path) -> str | None:
    """It is printed and never run: a run's directory may come from anyone."""
    is_elsewhere = os.path.isdir(start.project) and not os.path.samefile(start.project, ".")
    tape = ["--replay", str(directory.resolve() if is_elsewhere else directory)]
    words = {"scenario": [start.subject, *tape], "meter": [*tape, "--", *argv]}.get(start.job)
    if words is None:
        return None
    return f"cd {shlex.quote(start.project)} && " * is_elsewhere + shlex.join(["qualify", start.job, *words])


def _decide(
    start: ev.RunStarted | None, fold: "_Fold | None", divergence: _Divergence | None, sealed: bool
) -> tuple[ev.Verdict, str]:
    if divergence:
        return "fail", f"step {divergence.step_id} diverges ({divergence.kind}): {_MEANINGS[divergence.kind]}"
    if fold is None or not fold.steps:
        what = f"this {start.job} run" if start else "this run"
        return "unknown", f"there is nothing to run again: {what} has no world steps and no built-in residents"
    if not sealed:
        return "unknown", f"{count(fold.steps, 'step')} replayed alike, but the evidence stops short of the run's end"
    return "ok", f"{count(fold.steps, 'step')} replayed with no divergence"


@dataclass
class _Turn:
    observation: Json
    state: mind.Mind
    intent: mind.Intent


class _Fold:
    def __init__(
        self,
        start: ev.RunStarted,
        created: ev.WorldCreated,
        edited: World | None,
        step: rules.Rules,
        think: mind.Think,
        include_content: bool,
    ) -> None:
        self.steps = 0
        self._start, self._created, self._step, self._think = start, created, step, think
        self._include_content = include_content
        self._recorded = validate(created.spec, World, "the recorded world")
        self._spec = edited or self._recorded
        self._setting = Setting(self._spec, start.run_id, created.seed, created.token)
        self._snapshot = initial()
        self._memories: dict[str, mind.Memory] = {}
        self._turns: dict[str | None, _Turn] = {}

    def differences(self) -> list[str]:
        found = []
        if self._start.version != __version__:
            found.append(f"recorded by qualify {self._start.version}, replayed by {__version__}")
        elif self._start.fingerprint.get(OWN_CODE, own_code()).partition("@")[0] != own_code():
            found.append(f"recorded by another build of qualify {__version__}")
        if self._created.rules_version != rules.RULES_VERSION:
            found.append(
                f"recorded under world rules {self._created.rules_version}, replayed under {rules.RULES_VERSION}"
            )
        if where := _first_difference(self._recorded.model_dump(), self._spec.model_dump(), "world"):
            found.append(f"the world is not the recorded one, first at {where[0]}")
        return found

    def take(self, event: ev.Event) -> None:
        if isinstance(event, ev.Step):
            self._take_step(event)
        elif isinstance(event, ev.CallEvent) and (turn := self._turns.get(event.turn)):
            if isinstance(event, ev.CallAdmitted):
                self.steps += 1
                self._compare(
                    event, event.caller, "agent", _described(mind.CallModel(event.request)), _described(turn.intent)
                )
            elif isinstance(event, ev.CallEnded) and event.outcome == "completed":
                self._observe(turn, mind.Replied(reply_of(turn.state.api, event)))

    def _take_step(self, event: ev.Step) -> None:
        self.steps += 1
        action, turn = Action(event.actor, event.action_name, event.input), self._turns.get(_turn_of(event))
        if turn and action.name != "cut_turn":
            self._check_choice(event, turn)
        if isinstance(event, ev.RequestOpened) and event.actor == PROBE and self._start.job == "handoff":
            self._compare(
                event, event.to, "observation", {"request": event.input["text"]}, {"request": self._spec.request}
            )
        if isinstance(event, ev.RequestClosed) and event.reason == "stranded":
            stranded = event.request in self._snapshot.state.stranded()
            self._compare(event, event.actor, "environment", {"stranded": True}, {"stranded": stranded}, private=False)

        self._snapshot, again = self._step(self._setting, self._snapshot, action)
        self._compare(event, event.actor, "environment", _result(event), _result(again), private=False)
        self._compare(event, event.actor, "observation", event.output, again.output)

        if isinstance(again, ev.ResidentJoined) and not self._recorded.residents[again.actor].command:
            self._memories[again.actor] = mind.Memory(self._born(again.actor, again.output))
        elif isinstance(again, ev.TurnStarted) and (memory := self._memories.get(again.actor)):
            self._turns[again.turn] = _Turn(
                again.output, *self._think(memory.recall(again.output), mind.Woken(again.output))
            )
        elif turn and isinstance(again, ev.TurnEnded):
            self._memories[again.actor].keep(turn.observation, turn.state)
            del self._turns[again.turn]
        elif turn:
            self._observe(turn, mind.Acted(again.output))

    def _born(self, name: str, briefing: Json) -> mind.Mind:
        route, own = self._start.route, self._spec.residents[name].model
        model = route.get("agents", {}).get(name, route["model"])
        if own != self._recorded.residents[name].model:
            model = own or route["model"]
        sampling = self._spec.sampling.model_dump(exclude_none=True)
        return mind.Mind(briefing, route["api"], model, sampling, history_version=self._created.history_version)

    def _check_choice(self, event: ev.Step, turn: _Turn) -> None:
        given = event.input
        if event.action_name != "end_turn":
            recorded: mind.Intent = mind.Act(given["tool"], given["arguments"])
        else:
            recorded = mind.EndTurn(given["receipt"], given["error"])
            if recorded.error and isinstance(turn.intent, mind.CallModel):  # When to give up is the driver's business.
                self._observe(turn, mind.CallFailed(recorded.error))
        self._compare(event, event.actor, "agent", _described(recorded), _described(turn.intent))

    def _observe(self, turn: _Turn, observation: mind.Observation) -> None:
        turn.state, turn.intent = self._think(turn.state, observation)

    def _compare(
        self, event: ev.Event, actor: str, kind: Kind, recorded: Any, replayed: Any, *, private: bool = True
    ) -> None:
        if recorded != replayed and (found := _first_difference(recorded, replayed, "")):
            where, *sides = found
            if private and not self._include_content and where != "intent":
                sides = list(map(_masked, sides))
            raise _Divergence(event.seq, kind, actor, where, *sides)


def _turn_of(event: ev.Step) -> str | None:
    return event.turn if isinstance(event, ev.ToolUsed | ev.TurnEnded) else None


def _described(intent: mind.Intent) -> Json:
    return {"intent": type(intent).__name__, **intent._asdict()}


def _result(step: ev.Step) -> Json:
    return {"result_code": step.result_code, "kind": step.kind, **step.fields(content=False)}


def _first_difference(old: Any, new: Any, path: str) -> tuple[str, Any, Any] | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(f"{path}.{key}".removeprefix("."), old.get(key), new.get(key)) for key in {**old, **new}]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [(f"{path}[{index}]", a, b) for index, (a, b) in enumerate(zip(old, new, strict=True))]
    else:
        return path, old, new
    return next((found for where, a, b in pairs if (found := _first_difference(a, b, where))), None)


def _masked(value: Any) -> Any:
    """Text may be a prompt or the token."""
    if not jsonio.strings(value):
        return value
    return f"[{count(len(jsonio.strings(value)), 'character')} of content, digest {jsonio.digest(value)[:8]}]"
