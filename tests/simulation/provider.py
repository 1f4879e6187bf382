"""Every vendor at once: it answers, misbehaves as the case says, and keeps its own bill."""

import asyncio
import json
import math

import httpx

from tests.simulation.books import ARRIVALS, LINE, TRIAL, Request
from tests.simulation.models import think
from tests.simulation.wires import APIS, Said, Tokens, sse

BASE_URLS = {
    "OPENAI_BASE_URL": "http://openai.invalid/v1",
    "ANTHROPIC_BASE_URL": "http://anthropic.invalid",
    "GOOGLE_GEMINI_BASE_URL": "http://gemini.invalid",
    "AZURE_OPENAI_ENDPOINT": "http://azure.invalid",
}
KEYS = {
    "OPENAI_API_KEY": "sk-Simulated-K7pQ2xOpenai",
    "ANTHROPIC_API_KEY": "sk-Simulated-W3nB8vAnthropic",
    "GEMINI_API_KEY": "AIzaSimulated-R5tY1mGemini",
    "AZURE_OPENAI_API_KEY": "Az-Simulated-J9cD4hAzure",
}
MODELS = {"anthropic": "claude-haiku-4-5", "gemini": "gemini-2.5-flash"} | dict.fromkeys(
    ["chat", "responses", "azure"], "gpt-4o-mini"
)
LISTED_PRICES = {"anthropic": (1000, 5000), "gemini": (300, 2500)} | dict.fromkeys(
    ["chat", "responses", "azure"], (150, 600)
)

_STATUSES = {  # With their headers, and their error's code.
    "bad_request": (400, {}, "invalid_request_error"),
    "bad_key": (401, {}, "authentication_error"),
    "forbidden": (403, {}, "permission_error"),
    "not_found": (404, {}, "not_found_error"),
    "rate_limit": (429, {"retry-after": "1"}, "rate_limit_error"),
    "long_rate_limit": (429, {"retry-after": "277403"}, "rate_limit_error"),
    "no_quota": (429, {}, "insufficient_quota"),
    "server_error": (500, {}, "api_error"),
    "overloaded": (529, {"retry-after-ms": "300"}, "overloaded_error"),
    "redirect": (307, {"location": "http://elsewhere.invalid/"}, "moved"),
}
UNBILLED = ("unreachable", "bad_key", "forbidden", "not_found", "rate_limit", "long_rate_limit", "no_quota")
BREAK_THE_DEAL = ("wrong_model", "overbilled")
HARMLESS = (None, "large", "echoed_key")
USABLE = (*HARMLESS, *BREAK_THE_DEAL, "slow", "no_usage", "zero_usage")  # The client gets what the model said.
FAULTS = (
    *_STATUSES,
    *filter(None, USABLE),
    *("unreachable", "reset", "silence", "trickle", "html", "error_inside", "broken", "cut_short", "unterminated"),
    *("aborted", "cut_at_cap"),
)


class Provider:
    """It stands where the gateway's HTTP client would."""

    timeout = httpx.Timeout(None)

    def __init__(self, case, books, chance):
        self._case, self._books, self._chance = case, books, chance
        self._loop = asyncio.get_running_loop()

    async def aclose(self):
        pass

    async def send(self, sent, stream):
        count = len(self._books.requests)
        try:
            return await self._answer(sent)
        except BaseException:
            self._books.requests[count].is_open = False
            raise

    async def _answer(self, sent):
        books, chance, url = self._books, self._chance, str(sent.url)
        name = sent.url.host.partition(".")[0]
        name = name if name in APIS else "responses" if url.endswith("/responses") else "chat"
        api, body, number = APIS[name], json.loads(sent.content), len(books.requests) + 1
        sitting, now_s = len(books.sittings) - 1, self._loop.time()
        request = Request(number, TRIAL.get(), sitting, now_s, self._case.fault(number), LINE.get(), name)
        books.requests.append(request)
        ARRIVALS.get([]).append(request)
        fault, key = request.fault, KEYS[api.key_variable]
        shown = repr(sent.headers.raw) + url + sent.content.decode()
        books.exposures += [f"{v} went to {name}" for v, other in KEYS.items() if other != key and other in shown]
        if fault == "unreachable":
            raise httpx.ConnectError("nothing listens")
        assert key in sent.headers.get(api.key_header, ""), "the provider was not sent its key"

        model, cap, streamed = api.terms(url, body)
        said, on_heard = think(self._case.workload, books.current, sent.content.decode(), number)
        used = self._bill(request, name, len(sent.content), cap)
        await asyncio.sleep(chance.uniform(5, 200) if fault == "slow" else chance.uniform(0.05, 1.5))
        if fault == "silence":
            await asyncio.Event().wait()
        if fault == "reset":
            raise httpx.ReadError("the connection was reset")
        if fault in _STATUSES:
            status, headers, code = _STATUSES[fault]
            error = {"error": {"type": code, "code": code, "message": f"No service for the key {key}."}}
            return _Response(
                request, status, {**headers, "x-echo": key}, self._chunks(request, [json.dumps(error).encode()])
            )

        request.has_tool_call = bool(said.calls)
        said = {
            "aborted": said._replace(ending="abort"),
            "cut_at_cap": Said(thought="Let me see", ending="cut"),
            "echoed_key": said._replace(thought=key),
            "large": said._replace(thought="Hm. " * 2000),
        }.get(fault, said)
        if fault in BREAK_THE_DEAL and chance.random() < 0.5:
            said = said._replace(thought="Hm. " * 2000)
        shown = {"no_usage": None, "zero_usage": Tokens(0, 0, 0, 0)}.get(fault, used)
        reply = (f"reply-{number}", "other-model" if fault == "wrong_model" else model)
        if streamed:
            parts, tail = list(map(sse, api.events(*reply, said, shown))), list(map(sse, api.tail(*reply, shown, body)))
        else:
            parts, tail = [json.dumps(api.whole(*reply, said, shown)).encode()], []
        chunks = self._chunks(request, self._spoiled(fault, parts, tail, streamed), on_heard, streamed)
        return _Response(
            request, 200, {"content-type": "text/event-stream" if streamed else "application/json"}, chunks
        )

    def _bill(self, request, api, size, cap):
        """Any call may cost all that its bytes and its cap allow, whether or not its reply arrives."""
        chance, most = self._chance, cap or 128_000
        read = chance.choice([size, size // 4])
        written = most if request.fault == "cut_at_cap" else chance.choice([most, chance.randint(2, 60)])
        cached = chance.choice([0, read // 2])
        rate_in, rate_out = self._case.price or LISTED_PRICES[api]
        extra = 10**6 * (request.fault == "overbilled")
        if request.fault not in UNBILLED:
            paid_for = read if self._case.price else read - cached  # The listed rate for cached input is lower.
            request.excess_nanousd = extra * rate_out
            request.billed_nanousd = paid_for * rate_in + (written + extra) * rate_out
        return Tokens(read, cached, written + extra, chance.choice([0, written // 2]))

    def _spoiled(self, fault, parts, tail, streamed):
        whole = b"".join(parts)
        begun = whole[: self._chance.randrange(len(whole) - 2)]
        match fault:
            case "html":
                return [b"<html>Please sign in to the network.</html>"]
            case "error_inside":
                error = {"type": "error", "error": {"type": "api_error", "message": "Something broke."}}
                return [*parts[:-1], sse(error)] if streamed else [json.dumps(error).encode()]
            case "broken" | "cut_short" | "trickle":
                return [begun]
            case "unterminated":
                return [whole[: -1 if streamed else -2]]
        return [*parts, *tail]

    async def _chunks(self, request, parts, on_heard=None, streamed=False):
        """Some parts come together and some in two pieces, and a key is often split."""
        chance, fault, held = self._chance, request.fault, b""
        for index, part in enumerate(parts, 1):
            held += part
            if index < len(parts) and chance.random() < 0.5:
                continue
            if chance.random() < 0.4:
                cut = held.find(b"Simulated") if b"Simulated" in held else chance.randrange(len(held) + 1)
                yield held[:cut]
                held = held[cut:]
                await asyncio.sleep(chance.uniform(0, 0.2))
            if fault in USABLE and not request.is_served and (index >= len(parts) - 2):
                request.is_served = True
                on_heard()
            yield held
            held = b""
            if streamed and fault == "wrong_model":
                self._notice(request)
            if index < len(parts):
                await asyncio.sleep(chance.uniform(0, 0.2))
        if fault == "broken":
            raise httpx.RemoteProtocolError("the peer closed the connection")
        while fault == "trickle":
            await asyncio.sleep(20)
            yield b" "
        if fault == "wrong_model" or request.excess_nanousd:
            self._notice(request)

    def _notice(self, request):
        """On the loop's next pass. A process that dies before then has had no chance to write anything."""

        def note():
            request.noticed_at_s = min(request.noticed_at_s or math.inf, self._loop.time())

        self._loop.call_soon(note)


class _Response:
    def __init__(self, request, status, headers, chunks):
        self._request, self.status_code, self.headers, self._chunks = request, status, httpx.Headers(headers), chunks

    def aiter_bytes(self):
        return self._chunks

    async def aclose(self):
        self._request.is_open = False
        await self._chunks.aclose()
