"""A built-in resident's model calls: the openai SDK, with the only layer of retries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, cast

import anyio
import httpx
import openai
import tenacity

from qualify.base import jsonio
from qualify.base.clock import Clock
from qualify.base.http import LONGEST_RETRY_WAIT_S, retry_after_s
from qualify.base.jsonio import Json
from qualify.wire import Client, Reply
from qualify.world.residents.driver import CallError

MAX_TRIES = 3
_FIRST_BACKOFF_S = 0.25


@lru_cache(maxsize=1)
def _sdk_client(http: httpx.AsyncClient) -> openai.AsyncOpenAI:
    """Return the SDK's client. All residents of a campaign share it, since each request names its address and key."""
    return openai.AsyncOpenAI(
        api_key="unused", base_url="http://unused.invalid", http_client=cast(Any, http), max_retries=0, timeout=None
    )


@dataclass(frozen=True)
class ModelClient:
    """Calls one resident's model through the gateway."""

    http: httpx.AsyncClient
    url: str
    key: str
    client: Client
    time_left_s: Callable[[], float]
    clock: Clock
    chance: Random

    async def call(self, body: Json, turn: str) -> Reply:
        """Send a request in a turn, and retry while the failure may pass and there is time. Raises CallError."""
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, CallError) and error.retryable),
            wait=self._backoff_s,
            stop=self._should_stop,
            sleep=anyio.sleep,
            reraise=True,
        )
        reply: Reply = await retrying(self._call_once, body, turn)
        return reply

    def _backoff_s(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        if isinstance(error, CallError) and error.retry_after_s is not None:
            return error.retry_after_s
        return _FIRST_BACKOFF_S * 2.0 ** (state.attempt_number - 1) * self.chance.uniform(1, 1.5)

    def _should_stop(self, state: tenacity.RetryCallState) -> bool:
        too_long = state.upcoming_sleep >= min(self.time_left_s(), LONGEST_RETRY_WAIT_S)
        return state.attempt_number >= MAX_TRIES or too_long

    async def _call_once(self, body: Json, turn: str) -> Reply:
        # An Authorization line in OPENAI_CUSTOM_HEADERS would outrank api_key, but not this.
        headers = {"Authorization": f"Bearer {self.key}", **self.client.headers(self.key), "x-qualify-turn": turn}
        try:
            # Raw both ways: the SDK lets garbage replies through unvalidated, so the dialect reads them.
            response = await _sdk_client(self.http).post(
                self.url, content=jsonio.dumps(body), cast_to=httpx.Response, options={"headers": headers}
            )
        except openai.APIStatusError as error:
            raise self._call_error_for(error) from None
        except openai.APIConnectionError:
            raise CallError("the gateway could not be reached", retryable=True) from None
        reply = self.client.dialect.read(response.content)
        if reply.error is not None:
            raise CallError("the model's reply was unusable", retryable=not self.client.is_final(response.content))
        return reply

    def _call_error_for(self, error: openai.APIStatusError) -> CallError:
        status, headers = error.status_code, error.response.headers
        is_transient = status in (408, 409, 429) or status >= 500
        final = self.client.is_final(error.response.content) or headers.get("x-should-retry") == "false"
        asked_s = retry_after_s(headers, self.clock.unix())
        if asked_s is None:
            asked_s = self.client.dialect.wire.retry_after_s(error.response.content)
        return CallError(
            f"the model call ended with HTTP {status}", retryable=is_transient and not final, retry_after_s=asked_s
        )
