"""Who speaks to the crew: the turns that the file has, and then a model that plays the user."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.base.patterns import PatternTooSlow
from qualify.base.slots import filled
from qualify.facts import Matcher
from qualify.targets.spec import WrittenTurn
from qualify.targets.target import CannotConverse
from qualify.value_tests import compile_test
from qualify.wire import Client, Reply
from qualify.world.residents.driver import CallError, CallsModel

INTRODUCTION = "You are playing the user"
_INSTRUCTIONS = (
    INTRODUCTION + " in a test of an assistant. You are the customer, and never the assistant. Your goal: {goal}\n"
    "Write only your next message to the assistant, in a sentence or two. Make up no details that your goal lacks. "
    "Once your goal is met, or can't be met, write only [DONE]."
)
_OPENING = "(The conversation begins. Write your first message.)"
_SILENCE = "(The assistant said nothing.)"
_DONE = re.compile(r"\[DONE\]|^\W*DONE\W*$", re.IGNORECASE)


class Exchanged(NamedTuple):
    """One turn that is over."""

    message: str
    reply: str


def written_messages(turns: Sequence[WrittenTurn], values: Mapping[str, str], past: list[Exchanged]) -> Iterator[str]:
    """Yield each turn's message, less those that are empty and those whose `if` the last of `past` does not fit."""
    for turn in turns:
        try:
            is_skipped = turn.only_if is not None and compile_test(turn.only_if, values)(past[-1].reply if past else "")
        except PatternTooSlow:
            hint = "Write that pattern without a repeat inside a repeat."
            raise CannotConverse("the pattern of a turn's `if` took too long", hint) from None
        message = filled(turn.say, values)
        if message.strip() and not is_skipped:
            yield message


class ModelUser:
    """A model that plays the user. It sees the crew's replies and nothing else, and it grades nothing."""

    def __init__(
        self, call: CallsModel, client: Client, model: str, goal: str, max_turns: int, facts: Mapping[str, str]
    ) -> None:
        """`facts` are those that its goal has."""
        self.max_turns = max_turns
        self._facts = facts
        self._call = call
        self._client = client
        self._model = model
        self._instructions = filled(_INSTRUCTIONS, {"goal": goal})
        self.has_finished = False

    async def next_message(self, past: list[Exchanged]) -> str | None:
        """Return what the user says next, or None once it is done. Raises CannotConverse."""
        if self.has_finished:
            return None
        body = self._client.request(self._model, self._instructions, list(self._history(past)), [], {})
        try:
            reply = await self._call(body, "")
        except CallError as error:
            hint = "Its calls share the run's limits. Read why it failed with: qualify report DIR --timeline"
            raise CannotConverse(f"the model that plays the user failed: {error}", hint) from None
        if reply.cut_off:
            raise CannotConverse("the model that plays the user was cut off", "Raise --max-output-tokens.")
        self.has_finished = bool(_DONE.search(reply.final))
        message = _DONE.sub("", reply.final).strip()
        if not message and not (self.has_finished and past):
            hint = "Give it a clearer goal, or another `model` under [user]."
            raise CannotConverse("the model that plays the user said nothing", hint)
        return message or None

    def untold(self, past: list[Exchanged]) -> str | None:
        """Return the name of a fact of its goal that no message gave."""
        told = Matcher(self._facts)("\n".join(message for message, _ in past))
        return next((name for name in self._facts if name not in told), None)

    def _history(self, past: list[Exchanged]) -> Iterator[Json]:
        """Yield the conversation as this model sees it: its own words are the assistant's."""
        yield self._client.user_message(_OPENING)
        for message, reply in past:
            yield from self._client.echo(Reply(text=message))
            yield self._client.user_message(reply or _SILENCE)
