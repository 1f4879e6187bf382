"""Whatever a client or a provider sends is read or refused, by all that the gateway and the transcript do with it."""

import json
import re
from functools import cache
from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qualify.base import jsonio
from qualify.base.errors import HttpError
from qualify.base.web import parse_json
from qualify.gateway.budget import Price
from qualify.gateway.planting import Plant, planted
from qualify.gateway.prices import find_listing
from qualify.gateway.route import Route, prepare
from qualify.report.build import build_report
from qualify.tapes.bodies import carried, to_bytes, to_parts
from qualify.tapes.tape import read_tape, tape_text
from qualify.tapes.volatile import VolatileMask
from qualify.upstreams.scripted.upstream import ScriptedUpstream
from qualify.wire import CLIENTS, DIALECTS, MOCKS, ApiRequest, Reply, ToolCall, Usage
from qualify.wire.sse import EventSplitter
from qualify.wire.stored_conversations import StoredConversations
from tests.fuzz.mutation import SPLICES, as_json, bounded, damaged, fuzzing, mutated, words_in
from tests.support.histories import History
from tests.tapes.test_recorded import conversation, tape
from tests.wire.samples import event, load

SAMPLES = load()
OWN_READERS = [api for api, sample in SAMPLES.items() if sample.has_own_reader]
CALLING = Reply("r1", "Wait.", "Hm.", [ToolCall("c1", "look", '{"order": "A-1"}')], models=["m"], usage=Usage(7, 3))


def words(api):
    return words_in(f"wire/{DIALECTS[api].wire.name.replace('azure', 'openai')}/*.py")


@cache
def route(api):
    dialect, model = DIALECTS[api], SAMPLES[api].model
    listing, cap_field = find_listing(model, dialect, ""), "".join(dialect.cap_fields[:1])
    return Route(None, dialect.wire.default_url, api, model, Price(1, 1), 100, cap_field, listing=listing)


@cache
def requests(api):
    sample = SAMPLES[api]
    plain = sample.request(sample.model, sample.streams, 50)
    talks = [each.body for each in conversation(api)] if api in CLIENTS else []
    others = [plain | fields for fields in (sample.opaque or {}, *(fields for fields, _ in sample.unbounded))]
    return mutated([*(talks[-1:] or [plain]) * 3 * len(others), plain, *others], words(api)).map(as_json)


@cache
def replies(api):
    sample = SAMPLES[api]
    bodies = [sample.reply(sample.model, sample.usage(7, 3, 10)), sample.error(429, "Slow down.")]
    return damaged(mutated([*bodies, MOCKS[api].write(CALLING)], words(api)).map(as_json))


@cache
def streams(api):
    sample = SAMPLES[api]
    said = sample.events(sample.model, sample.usage(7, 3, 10))
    called = MOCKS[api].write_stream(CALLING, sample.request(sample.model, True, 50))
    whole = map(b"".join, (said, called, [*said[:2], sample.error_event("Overloaded.")]))
    events = [list(map(json.loads, re.findall(rb"data: (\{.*)", stream))) for stream in whole]
    return damaged(mutated(events, words(api)).map(lambda each: b"".join(map(event, each))))


def admit(api, data):
    """Do all that a run does with a request: read it, bound it, answer it on the scripted model, and keep it."""
    dialect, sample, mock = DIALECTS[api], SAMPLES[api], MOCKS[api]
    path, _, query = sample.path(sample.model, sample.streams).partition("?")
    request = ApiRequest(path, parse_json(data), query)
    StoredConversations().expand(dialect, request.body)
    dialect.wire.free_reply(request.path, [sample.model], request.body)
    request, _ = planted([Plant("code", "A-1234")], dialect, request)
    prepared = prepare(route(api), dialect, request, {})
    assert prepared.reserve_nanousd > 0
    assert min(prepared.most_stored) >= 0
    dialect.imposed_cap(prepared.rewrites)
    sent = request._replace(body=json.loads(prepared.data))
    least = 0 if api == "anthropic" else 1  # There a cap of 0 only fills the cache. Elsewhere it may mean none.
    assert not dialect.generates or all(least <= cap <= 100 for cap in sample.caps(sent.body))
    reply = ScriptedUpstream(sample.model).reply(mock, sent)
    written = (
        mock.write_stream(reply, sent.body) if prepared.streamed else [jsonio.dumps(mock.write_for(reply, sent.body))]
    )
    assert dialect.read(b"".join(written), streamed=prepared.streamed).error is None
    keep(api, request, b"".join(written), prepared.streamed)


def keep(api, request, body, streamed):
    """Check that a call which was admitted is reported, and comes back from a tape as it went in."""
    run = History()
    asked = run.ask()
    asked.api, asked.path, asked.request = api, request.path, request.body
    run.end(asked, body=body, streamed=streamed)
    assert json.loads(build_report(run.record(), include_content=True).to_json())["calls"][0]["outcome"] == "completed"
    recorded = tape(api, [request])
    recorded.calls[0].reply.extend(to_parts(body, streamed=streamed))
    Path("kept.tape").write_text("".join(tape_text(recorded)))
    [call] = read_tape(Path("kept.tape")).calls
    assert (call.request, to_bytes(call.reply)) == (request.body, body)
    to_bytes(carried(call.reply, {"A-1": "B-2"}))
    VolatileMask().request(call.request)


def settle(api, data, streamed):
    """Do all that a run does with a reply: read it, bill it, keep it, and send it back as history."""
    dialect = DIALECTS[api]
    reply = dialect.read(data, streamed=streamed)
    texts = [reply.id, reply.finish_reason, reply.said, reply.spoken, *reply.models, *chain(*reply.tool_calls)]
    assert all(type(text) is str for text in (*texts, reply.error or "", reply.error_code or ""))
    assert reply.error != ""
    assert all(type(tokens) is int and tokens >= 0 for tokens in (*(reply.usage or ()), *(reply.least_usage or ())))
    assert route(api).bill_nanousd(dialect, reply, 1_800_000_000, 2) >= 0
    assert dialect.restore(reply.content()).said == reply.said
    assert (dialect.wire.retry_after_s(data) or 0) >= 0
    sample = SAMPLES[api]
    keep(api, ApiRequest(dialect.path, sample.request(sample.model, streamed, 50)), data, streamed)
    if client := CLIENTS.get(api):
        client.is_final(data)
        if reply.error is None:  # A resident sends it back.
            history = [*client.echo(reply), *(client.tool_result(call, "ok") for call in reply.tool_calls)]
            jsonio.dumps(client.request("m", "", [*history, *client.before_user(history)], [], {}))


@pytest.mark.parametrize("api", [*OWN_READERS, "azure-chat"])  # That one bounds a request in its own way.
@fuzzing(12)
@given(st.data())
def test_a_request_is_bounded_or_refused(api, data):
    request = data.draw(requests(api))
    with bounded():
        try:
            admit(api, request)
        except HttpError as refusal:
            assert refusal.status == 400 and refusal.message
            jsonio.dumps(DIALECTS[api].wire.error_body(refusal))


@pytest.mark.parametrize("api", OWN_READERS)
@fuzzing(12)
@given(st.data())
def test_a_reply_is_read_and_billed(api, data):
    reply = data.draw(replies(api))
    with bounded():
        settle(api, reply, False)


@pytest.mark.parametrize("api", [api for api in OWN_READERS if SAMPLES[api].streams])
@fuzzing(12)
@given(st.data())
def test_a_stream_is_read_and_billed(api, data):
    stream = data.draw(streams(api) | replies(api))
    with bounded():
        settle(api, stream, True)


@pytest.mark.parametrize("api", SAMPLES)
def test_a_plain_request_is_admitted_so_that_refusing_all_can_not_pass(api):
    sample = SAMPLES[api]
    admit(api, as_json(sample.request(sample.model, sample.streams, 50)))


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(as_json({"text": "a" + "\n" * 500}), id="a run of blank lines"),
        pytest.param(b'{"text":  "\\ud800"}', id="half a character in oddly spaced JSON"),
    ],
)
def test_a_reply_that_once_broke_a_tape(reply):
    settle("chat", reply, False)


def split(chunks):
    splitter = EventSplitter()
    return [*(each for chunk in chunks for each in splitter.feed(chunk)), (splitter.ends_an_event, *splitter.flush())]


@fuzzing(60)
@given(
    st.lists(st.sampled_from([*SPLICES, b"data: {}", b": ping", b"\n\n"]) | st.binary(max_size=4)), st.integers(1, 9)
)
def test_events_are_the_same_wherever_the_stream_is_cut_and_no_byte_is_lost(pieces, size):
    whole = b"".join(pieces)
    events = split([whole])
    assert split(pieces) == split(whole[at : at + size] for at in range(0, len(whole), size)) == events
    assert b"".join(each[-2] for each in events) == whole
