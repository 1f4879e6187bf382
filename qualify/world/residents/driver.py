"""Carries a mind's intents to the world and the gateway, and brings back what happened."""

from collections.abc import Awaitable, Callable

import anyio

from qualify.base.jsonio import Json
from qualify.wire import Reply
from qualify.world.residents.mind import (
    Act,
    Acted,
    CallFailed,
    CallModel,
    Memory,
    Mind,
    Observation,
    Replied,
    Think,
    Woken,
)

MAX_OPEN_TURNS = 16

Post = Callable[[str, Json], Awaitable[tuple[int, Json]]]  # A world's path and a body, to the status and the reply.
CallsModel = Callable[[Json, str], Awaitable[Reply]]  # A request and its turn, to the reply.


class CallError(Exception):
    """A model call gave no usable reply."""

    def __init__(self, message: str, *, retryable: bool, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retryable, self.retry_after_s = retryable, retry_after_s


async def run_resident(post: Post, call_model: CallsModel, new_mind: Callable[[Json], Mind], think: Think) -> None:
    """Join a world and take turns until it closes."""
    _, briefing = await post("/v1/join", {})
    memory = Memory(new_mind(briefing))
    free_turns = anyio.Semaphore(MAX_OPEN_TURNS, fast_acquire=True)

    async def take(turn: Json, mind: Mind) -> None:
        observation: Observation = Woken(turn)
        while True:
            mind, intent = think(mind, observation)
            if isinstance(intent, CallModel):
                try:
                    observation = Replied(await call_model(intent.body, turn["turn"]))
                except CallError as error:
                    observation = CallFailed(str(error))
            elif isinstance(intent, Act):
                status, result = await post("/v1/actions", {"turn": turn["turn"], **intent._asdict()})
                refused = {"ok": False, "code": "refused", "detail": "the world could not read that"}
                observation = Acted(result if status == 200 else refused)
            else:
                memory.keep(turn, mind)
                await post("/v1/turns/end", {"turn": turn["turn"], **intent._asdict()})
                free_turns.release()
                return

    async with anyio.create_task_group() as turns:
        while True:
            await free_turns.acquire()
            status, turn = await post("/v1/turns", {})
            if status == 200:
                turns.start_soon(take, turn, memory.recall(turn))
            elif status == 204:  # Nothing to deliver yet.
                free_turns.release()
            else:
                return
