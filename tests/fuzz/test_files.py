"""Any tape, scenario or file of spans is read and can be used, or is refused."""

import gzip
import json
import tomllib
from contextlib import suppress
from pathlib import Path
from random import Random

from google.protobuf.json_format import ParseDict
from hypothesis import example, given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from qualify.base import jsonio
from qualify.base.errors import HttpError, UsageError
from qualify.base.slots import filled
from qualify.facts import Matcher
from qualify.gateway.call_path import Exchange
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.tapes.bodies import carried, to_bytes, to_parts
from qualify.tapes.drift import drifts
from qualify.tapes.player import IndexedTape, TapePlayer
from qualify.tapes.replaying import replay_options
from qualify.tapes.tape import TapedCall, TapeTerms, read_tape, tape_text
from qualify.tapes.volatile import VolatileMask
from qualify.traces.liveness import describe
from qualify.traces.liveness.model import Question
from qualify.traces.liveness.traces import survey_traces
from qualify.wire import CLIENTS, DIALECTS, MOCKS
from qualify.workloads.scenario.files import read_template
from qualify.workloads.scenario.rule_keys import RULE_KEYS
from tests.fuzz.mutation import ODD, as_json, bounded, damaged, fuzzing, mutated, words_in
from tests.fuzz.test_wires import CALLING
from tests.support.running import ROOT
from tests.tapes.test_recorded import conversation, tape

OTLP = ROOT / "tests/fixtures/otlp"


def read_or_refused(use, data):
    (path := Path("input")).write_bytes(data)
    with bounded():
        try:
            use(path)
        except UsageError as refusal:
            assert str(refusal)


def tapes():
    documents = []
    for api in CLIENTS:
        [part] = to_parts(jsonio.dumps(MOCKS[api].write(CALLING)), streamed=False)
        document = json.loads("".join(tape_text(tape(api, conversation(api), [part, part]))))
        del document["digest"]
        document["calls"][0] |= {"status": 503, "headers": {"retry-after": "1"}, "error": ["a", "b"], "nanousd": 5}
        documents.append(document | {"facts": {"order": "A-1234"}})
    words = [
        *words_in("tapes/tape.py", "tapes/bodies.py", "tapes/player.py"),
        *TapedCall.model_fields,
        *TapeTerms.model_fields,
    ]
    return damaged(mutated(documents, words).map(as_json))


def with_reply(parts):
    return "".join(tape_text(tape("chat", conversation("chat"), parts))).encode()


def play(path):
    recorded = read_tape(path)
    player = TapePlayer(indexed := IndexedTape(recorded, VolatileMask()), {}, goes_live=False)
    assert indexed.recovered_failures <= set(range(len(recorded.calls)))
    for call in recorded.calls[:2]:
        to_bytes(carried(call.reply, {"A-1": "B-2"}))
    for api in {call.api for call in recorded.calls} & CLIENTS.keys():
        for number, request in enumerate(conversation(api, "Today is 2027-01-02."), 1):
            with suppress(HttpError):
                player(Exchange(number, None, DIALECTS[api], request, {}), None)
    list(drifts(player))
    jsonio.dumps(resolve(replay_options(Options(), recorded.terms, goes_live=False)).route.record())


@fuzzing(60)
@given(st.deferred(tapes))
@example(with_reply([{"data": "A-1"}]))
def test_a_tape_is_played_or_refused(data):
    read_or_refused(play, data)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return "1979-05-27" if value is None else str(value) if isinstance(value, float) else json.dumps(value)


def scenarios():
    text = (ROOT / "examples/support/refund.toml").read_text()
    sample = tomllib.loads(text)
    sample["facts"]["code"] = {"shape": "??-####", "plant": "billing"}
    sample["rule"] += [{"agent": "triage", "max_usd": 0.1, "max_calls": 2}, {"check": "true"}]
    odd = [*ODD, "ßßßß", "ﬃ ǅ ㎡", "一二三四", "####", "{card}", "model:[", "tool:", "a\nb", "ำำำำ", "#" * 1000]
    documents = mutated(
        [sample], [*words_in("workloads/scenario/spec.py"), *RULE_KEYS, "name", "value", "shape", "plant"], odd
    )
    lines = documents.map(lambda found: "".join(f"{json.dumps(k)} = {toml(v)}\n" for k, v in found.items()).encode())
    return damaged(lines) | damaged(st.just(text.encode()))


def prepare(path):
    scenario = read_template(path).scenario()
    facts = scenario.draw_facts(Random(0))
    find = Matcher(facts)
    assert all(rule.title for rule in scenario.rule)
    assert all(name in find(value) for name, value in facts.items())
    find.hide(filled(scenario.input, facts)[:2000])


@fuzzing(60)
@given(st.deferred(scenarios))
def test_a_scenario_is_ready_to_run_or_refused(data):
    read_or_refused(prepare, data)


def shortened(request):
    """Return a request with only a few of its spans, so that most changes fall where they are read."""
    for group in request["resourceSpans"]:
        del group["scopeSpans"][2:]
        for scope in group["scopeSpans"]:
            del scope["spans"][3:]
    return request


def span_words():
    return words_in("traces/spans/**/*.py")


def json_spans():
    texts = [gzip.decompress(path.read_bytes()) for path in sorted(OTLP.glob("conventions/*.jsonl.gz"))]
    requests = [json.loads(text.splitlines()[0]) for text in texts]
    requests.append(json.loads((ROOT / "examples/traces/failing.json").read_bytes()))
    layouts = st.sampled_from([as_json, as_json, lambda value: b"{\n" + as_json(value)[1:]])
    whole = st.builds(lambda value, write: write(value), mutated(list(map(shortened, requests)), span_words()), layouts)
    return damaged(whole) | damaged(whole.map(lambda data: gzip.compress(data, 1, mtime=0)))


def protobuf_spans():
    packed = sorted(OTLP.glob("conventions/*.pb.gz"))
    requests = [ExportTraceServiceRequest.FromString(gzip.decompress(path.read_bytes())) for path in packed]
    values = [
        {"doubleValue": "NaN"},
        {"intValue": -(2**63)},
        {"bytesValue": "/w=="},
        {"arrayValue": {}},
        {"boolValue": True},
    ]
    values += [
        {"arrayValue": {"values": values[:]}},
        {"kvlistValue": {"values": [{"key": "a"}]}},
        {"stringValue": "[" * 2000},
    ]

    @st.composite
    def retyped(draw):
        request = ExportTraceServiceRequest()
        request.CopyFrom(draw(st.sampled_from(requests)))
        spans = [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]
        for _ in range(draw(st.integers(0, 6))):
            attributes = draw(st.sampled_from(spans)).attributes
            is_new = not attributes or draw(st.booleans())
            item = (
                attributes.add(key=draw(st.sampled_from(words))) if is_new else draw(st.sampled_from(list(attributes)))
            )
            item.value.Clear()
            ParseDict(draw(st.sampled_from(values)), item.value)
        return request.SerializeToString()

    words = span_words()
    return damaged(retyped())


def survey(path):
    question = Question(2e10, window_s=2e10, stall_after_s=120)
    answer = json.loads(jsonio.dumps(describe(survey_traces(path, question), question)))
    assert answer["verdict"] != "ok" or answer["residents"]
    for resident in answer["residents"]:
        assert all((figure or 0) >= 0 for figure in resident["productivity"].values())


@fuzzing(40)
@given(st.deferred(json_spans))
def test_spans_in_json_are_surveyed_or_refused(data):
    read_or_refused(survey, data)


@fuzzing(25)
@given(st.deferred(protobuf_spans))
def test_spans_in_protobuf_are_surveyed_or_refused(data):
    read_or_refused(survey, data)
