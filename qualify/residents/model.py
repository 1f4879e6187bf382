"""A built-in resident's model calls: the openai SDK, with the only layer of retries."""

import random
from collections.abc import Callable
from functools import lru_cache

import anyio
import httpx2
import openai
import tenacity

from qualify import jsonio
from qualify.jsonio import Json
from qualify.wire import Api, Reply
from qualify.wire.common import LONGEST_RETRY_WAIT_S, retry_after_s

MAX_TRIES = 3


class CallError(Exception):
    def __init__(self, message: str, *, retryable: bool, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retryable, self.retry_after_s = retryable, retry_after_s


@lru_cache(maxsize=1)
def _sdk_client(http: httpx2.AsyncClient) -> openai.AsyncOpenAI:
    """One for every resident of a campaign, since each request names its own address and key."""
    return openai.AsyncOpenAI(
        api_key="unused", base_url="http://unused.invalid", http_client=http, max_retries=0, timeout=None
    )


class Model:
    def __init__(
        self, http: httpx2.AsyncClient, base_url: str, key: str, api: Api, time_left_s: Callable[[], float]
    ) -> None:
        self._client, self._url = _sdk_client(http), base_url + api.path
        self._key, self._api, self._time_left_s = key, api, time_left_s

    async def call(self, body: Json, turn: str) -> Reply:
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, CallError) and error.retryable),
            wait=_backoff_s,
            stop=self._should_stop,
            sleep=anyio.sleep,
            reraise=True,
        )
        reply: Reply = await retrying(self._try, body, turn)
        return reply

    def _should_stop(self, state: tenacity.RetryCallState) -> bool:
        too_long = state.upcoming_sleep >= min(self._time_left_s(), LONGEST_RETRY_WAIT_S)
        return state.attempt_number >= MAX_TRIES or too_long

    async def _try(self, body: Json, turn: str) -> Reply:
        # An Authorization line in OPENAI_CUSTOM_HEADERS would outrank api_key, but not this.
        headers = {"Authorization": f"Bearer {self._key}", "x-qualify-turn": turn}
        try:
            # Raw both ways: the SDK lets garbage replies through unvalidated, so the wire module reads them.
            response = await self._client.post(
                self._url, content=jsonio.dumps(body), cast_to=httpx2.Response, options={"headers": headers}
            )
        except openai.APIStatusError as error:
            raise _from_status(error) from None
        except openai.APIConnectionError:
            raise CallError("the gateway could not be reached", retryable=True) from None
        reply = self._api.read(response.content)
        if reply.error is not None:
            raise CallError("the model's reply was unusable", retryable=True)
        return reply


def _from_status(error: openai.APIStatusError) -> CallError:
    status, headers = error.status_code, error.response.headers
    passing = status in (408, 409, 429) or status >= 500
    final = "insufficient_quota" in (error.code, error.type) or headers.get("x-should-retry") == "false"
    message = f"the model call ended with HTTP {status}"
    return CallError(message, retryable=passing and not final, retry_after_s=retry_after_s(headers))


def _backoff_s(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, CallError) and error.retry_after_s is not None:
        return error.retry_after_s
    return 0.25 * 2.0 ** (state.attempt_number - 1) * random.uniform(1, 1.5)
