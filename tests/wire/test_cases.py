"""What providers and clients get wrong, in each dialect, plain and streamed, through real sockets.

Each test runs on the forms whose own code it reaches.
"""

import asyncio
import json
import threading
from collections import Counter
from dataclasses import dataclass

import pytest

from qualify.wire import DIALECTS, MOCKS
from tests.support.clock import WarpLoop
from tests.support.gateway import through_gateway
from tests.support.running import KEY, evidence, outcomes, verdicts
from tests.support.upstream import SSE, Raw, events
from tests.wire import samples

SAMPLES = samples.load()
FORMS = [(api, stream) for api, sample in SAMPLES.items() for stream in (False, True)[: 1 + sample.streams]]
CAP = 2000


def on(is_wanted):
    """Run a test on each form for which `is_wanted(sample, stream)` holds."""
    chosen = [(api, stream) for api, stream in FORMS if is_wanted(SAMPLES[api], stream)]
    names = [f"{api}-{'streamed' if stream else 'plain'}" for api, stream in chosen]
    return pytest.mark.parametrize("form", chosen, ids=names, indirect=True)


def is_first_of_its_wire(sample):
    return sample is next(each for each in SAMPLES.values() if each.dialect.wire is sample.dialect.wire)


every_form = on(lambda sample, stream: True)
every_dialect = on(lambda sample, stream: not stream)
# For reading replies, which some dialects leave to another's code.
every_reader = on(lambda sample, stream: sample.has_own_reader)
every_stream = on(lambda sample, stream: sample.has_own_reader and stream)
# For keys and errors, which the dialects of a wire share. One stream shows that streaming changes nothing.
every_wire = on(lambda sample, stream: sample.api == "chat" if stream else is_first_of_its_wire(sample))
# For the relay, which is the same for all.
plain_and_streamed = on(lambda sample, stream: sample.api == "chat")


@dataclass
class Form:
    """A dialect, plain or streamed, with a provider that `run` starts."""

    sample: samples.Sample
    stream: bool
    upstream: object
    monkeypatch: pytest.MonkeyPatch
    server: object = None

    def run(self, respond, scene=None, **options):
        """Return a run's report, and what its `scene` returned.

        `respond` is a function of what the provider saw, or a list of replies, each of which is then asked for once.
        """
        replies = respond if isinstance(respond, list) else None
        wire = self.sample.dialect.wire
        self.server = self.upstream((lambda seen: replies[seen.number - 1]) if replies else respond)
        self.monkeypatch.setenv(wire.url_variable, self.server.url)
        self.monkeypatch.setenv(wire.key_variables[0], f"{KEY}\n")

        async def in_turn(client):
            return [await self.post(client) for _ in replies or [None]]

        terms = {"allow_model": ["*"], "model_price": [f"{self.sample.model}=1,1"]}
        return through_gateway(self.server, scene or in_turn, **terms | options)

    def request(self, client, model=None, cap=CAP, key=None, **fields):
        sample, wire, model = self.sample, self.sample.dialect.wire, model or self.sample.model
        key = key or client.variables[wire.key_variables[0]]
        request = client.http.build_request(
            "POST",
            client.variables[wire.url_variable] + sample.path(model, self.stream),
            json=sample.request(model, self.stream, cap) | fields,
        )
        del request.headers["authorization"]
        request.headers[sample.key_header] = f"Bearer {key}" if sample.key_header == "authorization" else key
        return request

    async def post(self, client, **fields):
        return await client.http.send(self.request(client, **fields))

    def good(self, usage=(21, 7, 28), model=None):
        """Return a reply with nothing wrong, unless its usage or its model is made so."""
        said = self.sample.model if model is None else model, usage and self.sample.usage(*usage)
        return events(*self.sample.events(*said)) if self.stream else Raw(self.sample.reply(*said))

    def start(self):
        """Return the first bytes of a reply that is not finished."""
        return b"".join(self.sample.events(self.sample.model, None)[:2]) if self.stream else b""


@pytest.fixture
def form(request, upstream, monkeypatch):
    return Form(SAMPLES[request.param[0]], request.param[1], upstream, monkeypatch)


def keeps_its_reservation(call):
    return call.committed_usd == call.reserved_usd > 0


def test_every_dialect_has_a_sample():
    assert SAMPLES.keys() == DIALECTS.keys()


@every_form
def test_a_good_reply_is_read_and_settled_and_only_the_real_key_goes_upstream(form):
    report, (response,) = form.run([form.good()])
    generates, (seen,) = form.sample.dialect.generates, form.server.requests
    assert (response.status_code, report.verdict) == (200, "ok")
    assert report.calls[0].usage == {"input_tokens": 21, "output_tokens": 7 * generates}
    assert report.budget.committed_usd == pytest.approx((21 + 7 * generates) / 1e6)
    assert evidence(report).transcript.calls[0].reply.text == samples.TEXT * generates
    assert seen.path == "/v1" + form.sample.path(form.sample.model, form.stream)
    assert {value.removeprefix("Bearer ") for value in seen.headers.values()} >= {KEY}
    assert "qk-" not in str(seen.headers)


@on(lambda sample, stream: sample.api in MOCKS and (sample.has_own_reader or not stream))
def test_the_scripted_model_answers(form):
    report, _ = through_gateway(None, form.post, allow_model=["*"])
    assert (report.verdict, outcomes(report)) == ("ok", ["completed"])
    assert 0 < report.budget.committed_usd < report.calls[0].reserved_usd


@every_wire
def test_of_eight_calls_with_budget_for_one_seven_get_402(form):
    report, responses = form.run(
        lambda _: form.good(None),
        lambda client: asyncio.gather(*(form.post(client) for _ in range(8))),
        budget_usd=(one := form.run([form.good(None)])[0].calls[0].reserved_usd) * 1.5,
    )
    assert Counter(response.status_code for response in responses) == {200: 1, 402: 7}
    assert (len(form.server.requests), report.budget.committed_usd) == (1, one)
    refused = next(response for response in responses if response.status_code == 402)
    assert refused.headers["x-should-retry"] == "false"
    assert refused.json()["error"].keys() >= form.sample.error(402, "")["error"].keys()


@plain_and_streamed
def test_a_client_that_hangs_up_cancels_the_call_and_keeps_its_reservation(form):
    async def scene(client):
        call = asyncio.ensure_future(form.post(client))
        await asyncio.to_thread(form.server.asked.wait, 30)
        call.cancel()
        return await asyncio.to_thread(form.server.hung_up.wait, 30)

    report, closed_before_shutdown = form.run(lambda seen: seen.trickle(b": wait\n\n", form.start()), scene)
    assert (closed_before_shutdown, outcomes(report)) == (True, ["cancelled"])
    assert keeps_its_reservation(report.calls[0])
    assert verdicts(report)["shutdown.clean"] == "ok"


@every_wire
def test_a_mistyped_model_is_refused_with_near_names(form):
    mistyped = f"{form.sample.model[0] * 2}{form.sample.model[2:]}"
    report, response = form.run(None, lambda c: form.post(c, model=mistyped), price=None)
    assert (response.status_code, outcomes(report), form.server.requests) == (400, ["refused"], [])
    assert form.sample.model in response.text


@every_reader
def test_implausible_usage_completes_and_keeps_the_reservation(form):
    usages = [None, (0, 0, 0), (-5, 3, -2), ("21", "3", "24"), (True, 1.5, None)]
    report, _ = form.run([form.good(usage) for usage in usages])
    assert [(call.outcome, call.usage) for call in report.calls] == [("completed", None)] * len(usages)
    assert all(map(keeps_its_reservation, report.calls))


@on(lambda sample, stream: sample.has_own_reader and sample.has_total and sample.dialect.generates)
def test_tokens_that_only_the_total_shows_are_charged_as_output(form):
    report, _ = form.run([form.good((21, 0, 81))], model_price=[f"{form.sample.model}=0,1"])
    assert (report.calls[0].usage, report.budget.committed_usd) == ({"input_tokens": 21, "output_tokens": 60}, 0.00006)


@every_reader
def test_a_bill_above_the_reservation_is_recorded_in_full_and_stops_further_calls(form):
    read, written = (1, 49_999) if form.sample.dialect.generates else (50_000, 0)
    report, responses = form.run([form.good((read, written, 50_000)), None])
    assert ([each.status_code for each in responses], verdicts(report)["limits.held"]) == ([200, 402], "fail")
    assert report.budget.committed_usd == 0.05


@on(lambda sample, stream: sample.has_own_reader or not stream)
def test_another_model_stops_further_calls_and_an_empty_name_does_not(form):
    replies = [form.good(model=""), form.good(model="other"), None]
    report, responses = form.run(replies, model_alias=[f"{form.sample.model}=mine"])
    assert ([each.status_code for each in responses], verdicts(report)["upstream.route"]) == ([200, 200, 402], "fail")


@every_wire
def test_errors_reach_the_client_unchanged_are_not_retried_and_cost_only_if_they_may_be_billed(form):
    id_header = form.sample.dialect.wire.request_id_header
    headers = {"retry-after": "277403", id_header: "req_1", "x-odd": "a\x01b"}
    replies = [Raw(form.sample.error(status, "no"), status, headers) for status in (401, 403, 404, 429, 500)]
    report, responses = form.run(replies)
    assert [(r.status_code, r.content) for r in responses] == [(r.status, json.dumps(r.body).encode()) for r in replies]
    assert {(r.headers["retry-after"], r.headers[id_header]) for r in responses} == {("277403", "req_1")}
    assert (outcomes(report), len(form.server.requests)) == (["failed"] * 5, 5)
    assert [call.committed_usd for call in report.calls] == [0, 0, 0, 0, report.calls[4].reserved_usd]


@plain_and_streamed
def test_a_redirect_is_followed_by_neither_the_gateway_nor_its_client(form, upstream):
    elsewhere = upstream()
    report, (response,) = form.run(lambda seen: Raw(b"", 307, {"location": elsewhere.url + seen.path}))
    assert (response.status_code, outcomes(report), elsewhere.requests) == (502, ["failed"], [])
    assert "location" not in response.headers


@plain_and_streamed
def test_an_upstream_that_only_keeps_the_connection_alive_is_cut_off_at_the_deadline(form):
    loop, filler = WarpLoop(), b": keepalive\n\n" if form.stream else b" "
    report, _ = form.run(lambda seen: loop.skip(60) or seen.trickle(filler), loop=loop, deadline=60)
    assert (report.verdict, outcomes(report)) == ("unknown", ["cancelled"])
    assert keeps_its_reservation(report.calls[0])


@every_reader
def test_the_key_is_redacted_from_what_is_relayed(form):
    replies = [Raw(form.sample.error(401, f"bad {KEY}"), 401, {"x-echo": KEY})]
    report, responses = form.run(replies + [events(form.sample.error_event(f"bad {KEY}"))] * form.stream)
    assert all("bad [redacted]" in response.text for response in responses)
    assert KEY not in "".join(each.text + str(each.headers) for each in responses) + report.to_json()


@every_reader
def test_garbage_with_status_200_is_a_failed_attempt(form):
    faults = [
        Raw(form.sample.error(500, "out of GPUs")),
        Raw(b"<html>hello</html>", headers={"content-type": "text/html"}),
        Raw(b"[" * 100_000),
        Raw(b""),
        Raw({}),
        Raw(iter([b'{"id": ', None])),
        Raw(b"not gzip", headers={"content-encoding": "gzip"}),
    ]
    report, _ = form.run(faults)
    assert outcomes(report) == ["failed"] * len(faults)
    assert all(map(keeps_its_reservation, report.calls))
    assert evidence(report).attempts[0].ended.error == "out of GPUs"


@every_stream
def test_a_stream_that_ends_early_is_a_failed_attempt(form):
    endings = [[], [None], ["[DONE]"], [form.sample.error_event("no")], [b"data: {oops\n\n"]]
    report, _ = form.run([events(form.start(), *ending) for ending in endings])
    assert outcomes(report) == ["failed"] * len(endings)
    assert all(map(keeps_its_reservation, report.calls))


@every_stream
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"], ids=["lf", "crlf"])
def test_a_stream_with_odd_events_arrives_byte_for_byte_before_its_end_is_sent(form, newline):
    odd, good = form.sample.odd_event(), form.sample.events(form.sample.model, None)
    first, *rest = (event.replace(b"\n", newline) for event in (odd, good[0], b": ping\n", odd, *good[1:]))
    first_seen, later = threading.Event(), b"".join(rest)

    def chunks():
        yield first
        assert first_seen.wait(30)
        yield from (later[n : n + 37] for n in range(0, len(later), 37))

    async def scene(client):
        response = await client.http.send(form.request(client), stream=True)
        return b"".join([first_seen.set() or chunk async for chunk in response.aiter_bytes()])

    report, received = form.run([Raw(chunks(), headers=SSE)], scene)
    assert (received, outcomes(report)) == (first + later, ["completed"])


@on(lambda sample, stream: sample.dialect.generates and (sample.has_own_reader or not stream))
def test_the_routes_cap_is_set_and_the_rewrite_is_recorded(form):
    async def scene(client):
        for cap in (None, 16_000, -1, 50):
            await form.post(client, cap=cap)

    report, _ = form.run(lambda _: form.good(), scene)
    assert [form.sample.caps(seen.body) for seen in form.server.requests] == [[CAP], [CAP], [CAP], [50]]
    imposed = [form.sample.dialect.imposed_cap(each.admitted.rewrites) for each in evidence(report).attempts]
    assert imposed == [(0, CAP), (16_000, CAP), (0, CAP), None]


@every_dialect
def test_a_request_whose_bytes_do_not_bound_its_cost_is_refused_by_name(form):
    cases = [*form.sample.unbounded, ({"unheard_of": 1}, "unheard_of")]

    async def scene(client):
        return [await form.post(client, **fields) for fields, _ in cases]

    report, responses = form.run(None, scene)
    for (_, name), response in zip(cases, responses, strict=True):
        assert (response.status_code, f"--allow-field {name}" in response.text) == (400, True), response.text
    assert (form.server.requests, outcomes(report), report.budget.attempts) == ([], ["refused"] * len(cases), 0)


@every_dialect
def test_sealed_state_and_fields_that_the_user_allows_pass(form):
    cases = [fields for fields, _ in form.sample.unbounded] + [form.sample.opaque or {}]

    async def scene(client):
        return [(await form.post(client, **fields)).status_code for fields in cases]

    allowed = [name for _, name in form.sample.unbounded]
    _, statuses = form.run(lambda _: form.good(), scene, allow_field=allowed, max_attempts=None, budget_usd=100)
    assert statuses == [200] * len(cases)
    assert form.run([form.good()], lambda client: form.post(client, **cases[-1]))[1].status_code == 200
    assert cases[-1].items() <= form.server.requests[0].body.items()


@every_wire
def test_a_caller_without_this_runs_key_gets_401_and_costs_nothing(form):
    report, response = form.run(None, lambda client: form.post(client, key=KEY))
    assert (response.status_code, outcomes(report), form.server.requests) == (401, ["refused"], [])
