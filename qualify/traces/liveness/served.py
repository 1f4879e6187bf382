"""Asking a served world, over HTTP."""

import secrets
from collections.abc import Sequence

import httpx

from qualify.base import jsonio
from qualify.base.http import checked_url, connection_settings
from qualify.base.jsonio import Json, as_list, as_text
from qualify.base.text import one_line
from qualify.wire import CLIENTS, HOME_API

TIMEOUT_S = 10
PAST_TIMEOUT_S = 300  # For a question about the past, the server reads its log from the start.
ROLL_CALL_S = 5
_ROLL_CALL_LISTS = ("reached", "not_reached", "silent")


class Unreachable(Exception):
    """The server gave no liveness answer. The message says why."""


class ServedWorld:
    """A client of a served world, or of a receiver of traces."""

    def __init__(self, url: str, *keys: str) -> None:
        """Take every key that may fit, since a world and a receiver each have their own. Each is tried."""
        self._url = checked_url(url, "--url").removesuffix("/v1") + "/v1"
        usable = [key for key in keys if key and key.isascii() and key.isprintable()]
        self._key, *self._spare_keys = usable or [""]

    def _send(self, path: str, timeout_s: float, body: Json | None = None, query: Json | None = None) -> httpx.Response:
        proxy, verify = connection_settings(self._url)
        try:
            return httpx.request(
                "POST" if body else "GET",
                self._url + path,
                json=body,
                params=query,
                headers={"authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=timeout_s,
                proxy=proxy,
                verify=verify,
                trust_env=False,
            )
        except httpx.HTTPError as error:
            raise Unreachable(f"{self._url} did not answer: {one_line(str(error)) or type(error).__name__}") from None

    def liveness(self, at: str | None, window: str, stall_after: str, loop_after: int, expect: Sequence[str]) -> Json:
        """Return the server's own liveness answer. Raises Unreachable."""
        query = {"window": window, "stall_after": stall_after, "loop_after": loop_after, "expect": list(expect)}
        if at:
            query["at"] = at
        response = self._send("/liveness", PAST_TIMEOUT_S if at else TIMEOUT_S, query=query)
        if response.status_code == 401 and self._spare_keys:
            self._key = self._spare_keys.pop()
            return self.liveness(at, window, stall_after, loop_after, expect)
        if response.status_code in (401, 403):
            raise Unreachable(
                f"{self._url} needs a key: set QUALIFY_OPERATOR_KEY, or for a receiver QUALIFY_MONITOR_KEY"
            )
        try:
            result = jsonio.load_object(response.content)
        except ValueError:
            result = {}
        if response.status_code == 400 and (refusal := as_text(result.get("message"))):
            raise Unreachable(f"{self._url} refused the question: {one_line(refusal)}")
        if result.get("schema") != "qualify.liveness.v1":
            raise Unreachable(f"{self._url} answered HTTP {response.status_code}, but not as a served world")
        return result

    def ping(self, timeout_s: float) -> Json:
        """Send the world a challenge, then call the roll of the residents whom that did not reach."""
        result = self._challenge(timeout_s)
        body = {"trace_id": result["trace_id"], "wait_s": min(timeout_s, ROLL_CALL_S)}
        try:
            response = self._send("/roll-call", TIMEOUT_S + ROLL_CALL_S, body)
            if response.status_code == 404:  # Served by an earlier version.
                return result | {"cause": f"{result['cause']}; this server can't say whom it reached"}
            heard = jsonio.load_object(response.content)
        except (Unreachable, ValueError):
            heard = {}
        names = {key: [as_text(name) for name in as_list(heard.get(key))] for key in _ROLL_CALL_LISTS}
        reached, missed, silent = (", ".join(names[key]) for key in _ROLL_CALL_LISTS)
        if not reached and not missed:
            said = "whom it reached is not known" if result["verdict"] == "ok" else ""
        else:
            said = f"it reached {reached or 'no one'}"
            if missed:
                said += f", and did not reach {missed}"
            if silent:
                said += f"; {silent} did not answer a roll call either"
        if result["verdict"] == "ok" and (silent or not reached):
            result["verdict"] = "unknown"
        return result | names | {"cause": one_line("; ".join(filter(None, [result["cause"], said])), 1000)}

    def _challenge(self, timeout_s: float) -> Json:
        """Ask the world to repeat a fresh text, which no cache can answer, and judge its reply."""
        challenge = f"ping-{secrets.token_hex(4)}"
        client = CLIENTS[HOME_API]
        question = f"This is a health check, so ask no one. Answer with exactly this text: {challenge}"
        try:
            response = self._send(
                client.dialect.path, timeout_s, client.request("world", "", [client.user_message(question)], [], {})
            )
        except Unreachable as error:
            return {"verdict": "unknown", "cause": f"the ping got no answer: {error}", "trace_id": None}
        reply = client.dialect.read(response.content)
        trace = {"trace_id": response.headers.get("x-request-id")}
        if reply.error is None and challenge in reply.text:
            return {"verdict": "ok", "cause": "the ping was answered right", **trace}
        if reply.error is None:
            return {"verdict": "fail", "cause": "the ping was answered wrongly", **trace}
        verdict = "fail" if reply.error_code == "unanswered" else "unknown"
        return {"verdict": verdict, "cause": f"the ping failed: {one_line(reply.error)}", **trace}
