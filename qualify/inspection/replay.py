"""`qualify replay`: run the world's rules and the built-in residents' logic again, over a run's evidence.

What came from outside is fed back in as it was recorded: upstream replies and failures, other processes' actions, and
shutdown. There is no socket, no clock and no write.
"""

import os
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from qualify.base import jsonio
from qualify.base.config import ConfigMistake, as_model
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.text import count, inert
from qualify.base.version import __version__
from qualify.evidence import Reader
from qualify.evidence import events as ev
from qualify.run.fingerprint import OWN_CODE, own_code_digest
from qualify.transcript.calls import reply_of
from qualify.world import rules
from qualify.world.residents import mind
from qualify.world.spec import PROBE, World, find_world, load_world
from qualify.world.state import Action, Episode, initial

Kind = Literal["observation", "agent", "environment"]

_MEANINGS: dict[Kind, str] = {
    "observation": "what a participant is shown differs",
    "agent": "a resident chooses differently after the same observations",
    "environment": "the world gives the same action another result",
}


@dataclass
class _Divergence(Exception):
    """The first place at which the replay differs from what was recorded."""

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
    """Replay a stored run, and report the first step that comes out otherwise.

    `world` is an edited world to use in place of the recorded one. `step` and `think` replace the world's rules and the
    residents' logic.
    """
    reader = Reader(directory)
    edited = load_world(find_world(world)) if world else None
    start: ev.RunStarted | None = None
    replayer: _Replayer | None = None
    divergence = None
    argv: list[str] = []
    for event in reader:  # To the end even after a divergence, which altered evidence could fake.
        if isinstance(event, ev.RunStarted):
            start = event
        elif isinstance(event, ev.ChildStarted) and event.name == ev.TARGET and not replayer:
            argv = event.argv
        elif isinstance(event, ev.WorldCreated) and start:
            replayer = _Replayer(start, event, edited, step, think, include_content)
        elif replayer and divergence is None:
            try:
                replayer.take(event)
            except _Divergence as found:
                divergence = found
    if reader.damage:
        raise UsageError(f"{reader.path} is corrupt: {reader.damage}")
    verdict, cause = _decide(start, replayer, divergence, reader.sealed)
    command = _replay_command(start, argv, reader.path.parent) if start else None
    if command:
        cause = "there is nothing to run again here, since that takes your own command"
    result: Json = inert(
        {
            "schema": "qualify.replay.v1",
            "run_id": start.run_id if start else None,
            "mode": "replay",
            "verdict": verdict,
            "cause": cause,
            "command": command,
            "steps": replayer.steps if replayer else 0,
            "divergence": asdict(divergence) if divergence else None,
            "differences": replayer.differences() if replayer else [],
        }
    )
    return result


def _replay_command(start: ev.RunStarted, argv: list[str], directory: Path) -> str | None:
    """Return the command that would replay a crew's run from its tape, or None for other kinds of run.

    It is printed and never run, since a run's directory may come from anyone.
    """
    is_elsewhere = os.path.isdir(start.project) and not os.path.samefile(start.project, ".")
    tape = ["--replay", str(directory.resolve() if is_elsewhere else directory)]
    words = {"scenario": [start.subject, *tape], "meter": [*tape, "--", *argv]}.get(start.job)
    if words is None:
        return None
    command = shlex.join(["qualify", start.job, *words])
    return f"cd {shlex.quote(start.project)} && {command}" if is_elsewhere else command


def _decide(
    start: ev.RunStarted | None, replayer: "_Replayer | None", divergence: _Divergence | None, sealed: bool
) -> tuple[ev.Verdict, str]:
    """Return the replay's verdict and its cause."""
    if divergence:
        return "fail", f"step {divergence.step_id} diverges ({divergence.kind}): {_MEANINGS[divergence.kind]}"
    if replayer is None or not replayer.steps:
        what = f"this {start.job} run" if start else "this run"
        return "unknown", f"there is nothing to run again: {what} has no world steps and no built-in residents"
    if not sealed:
        return (
            "unknown",
            f"{count(replayer.steps, 'step')} replayed alike, but the evidence stops short of the run's end",
        )
    return "ok", f"{count(replayer.steps, 'step')} replayed with no divergence"


@dataclass
class _Turn:
    """A built-in resident's open turn: what woke it, its state, and what it means to do next."""

    observation: Json
    state: mind.Mind
    intent: mind.Intent


class _Replayer:
    """Takes a run's events in order, works out each step again, and raises `_Divergence` where the two differ."""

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
        self._start = start
        self._created = created
        self._step = step
        self._think = think
        self._include_content = include_content
        try:
            self._recorded = as_model(created.spec, World)
        except ConfigMistake as mistake:
            raise UsageError(f"the recorded world: {mistake}") from None
        self._spec = edited or self._recorded
        self._setting = Episode(self._spec, start.run_id, created.seed, created.token)
        self._snapshot = initial()
        self._memories: dict[str, mind.Memory] = {}
        self._turns: dict[str | None, _Turn] = {}

    def differences(self) -> list[str]:
        """List what has changed since the recording, and so might explain a divergence."""
        found = []
        if self._start.version != __version__:
            found.append(f"recorded by qualify {self._start.version}, replayed by {__version__}")
        elif self._start.fingerprint.get(OWN_CODE, own_code_digest()).partition("@")[0] != own_code_digest():
            found.append(f"recorded by another build of qualify {__version__}")
        if self._created.rules_version != rules.RULES_VERSION:
            found.append(
                f"recorded under world rules {self._created.rules_version}, replayed under {rules.RULES_VERSION}"
            )
        if where := _first_difference(self._recorded.model_dump(), self._spec.model_dump(), "world"):
            found.append(f"the world is not the recorded one, first at {where[0]}")
        return found

    def take(self, event: ev.Event) -> None:
        """Replay one event: a step of the world, or a built-in resident's call to its model."""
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
        """Apply a recorded action to the world, compare the result, and show it to the resident that acted."""
        self.steps += 1
        action = Action(event.actor, event.action_name, event.input)
        turn = self._turns.get(_turn_of(event))
        if turn and action.name != "cut_turn":
            self._check_choice(event, turn)
        if isinstance(event, ev.RequestOpened) and event.actor == PROBE and self._start.job == "handoff":
            self._compare(
                event, event.to, "observation", {"request": event.input["text"]}, {"request": self._spec.request}
            )
        if isinstance(event, ev.RequestClosed) and event.reason == "stranded":
            stranded = event.request in self._snapshot.state.stranded()
            self._compare(event, event.actor, "environment", {"stranded": True}, {"stranded": stranded}, private=False)

        self._snapshot, replayed = self._step(self._setting, self._snapshot, action)
        self._compare(event, event.actor, "environment", _result(event), _result(replayed), private=False)
        self._compare(event, event.actor, "observation", event.output, replayed.output)

        if isinstance(replayed, ev.ResidentJoined) and not self._recorded.residents[replayed.actor].command:
            self._memories[replayed.actor] = mind.Memory(self._new_mind(replayed.actor, replayed.output))
        elif isinstance(replayed, ev.TurnStarted) and (memory := self._memories.get(replayed.actor)):
            self._turns[replayed.turn] = _Turn(
                replayed.output, *self._think(memory.recall(replayed.output), mind.Woken(replayed.output))
            )
        elif turn and isinstance(replayed, ev.TurnEnded):
            self._memories[replayed.actor].keep(turn.observation, turn.state)
            del self._turns[replayed.turn]
        elif turn:
            self._observe(turn, mind.Acted(replayed.output))

    def _new_mind(self, name: str, briefing: Json) -> mind.Mind:
        """Set up a resident that has just joined. It keeps its recorded model, unless the edited world changes that."""
        route = self._start.route
        own = self._spec.residents[name].model
        model = route.get("agents", {}).get(name, route["model"])
        if own != self._recorded.residents[name].model:
            model = own or route["model"]
        sampling = self._spec.sampling.model_dump(exclude_none=True)
        return mind.Mind(briefing, route["api"], model, sampling, history_version=self._created.history_version)

    def _check_choice(self, event: ev.Step, turn: _Turn) -> None:
        """Compare a resident's recorded action with the one that its logic chooses now."""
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
        """Raise `_Divergence` if the two values differ.

        Text in `private` ones is masked, unless content was asked for.
        """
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
    """Return what the world made of a step, without any content."""
    return {"result_code": step.result_code, "kind": step.kind, **step.fields(content=False)}


def _first_difference(old: Any, new: Any, path: str) -> tuple[str, Any, Any] | None:
    """Find the first place at which two JSON values differ, and return its path and the two values there."""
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
    """Replace a value that holds text by its length and digest, since the text may be a prompt or the token."""
    if not jsonio.strings(value):
        return value
    return f"[{count(len(jsonio.strings(value)), 'character')} of content, digest {jsonio.digest(value)[:8]}]"
