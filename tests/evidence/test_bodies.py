"""Replies are stored as they came, and each message is stored once."""

import json
from pathlib import Path
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qualify.base.redaction import Redactor
from qualify.evidence import events as ev
from qualify.evidence.bodies import Packer, Unpacker
from qualify.inspection.stored import regrade
from qualify.wire import Reply
from tests.support.gateway import through_gateway
from tests.support.running import KEY, edited, evidence
from tests.support.upstream import Raw, events

VALUES = st.recursive(st.none() | st.integers(0, 3) | st.text(max_size=3), st.lists, max_leaves=4)
LONG_LISTS = st.integers(0, 600).map(lambda n: list(range(n)))


@settings(max_examples=15)
@given(st.lists(st.dictionaries(st.text(max_size=2), VALUES | LONG_LISTS, max_size=3), max_size=4))
@example([{"a": list(range(600))}, {"a": list(range(601))}])
def test_any_request_comes_back_as_it_went_in(requests):
    packer, pieces = Packer(Redactor()), {}
    for request in requests:
        packed = packer.pack(request)
        pieces |= dict(packer.new.values())
        packer.keep()
        assert json.dumps(Unpacker(pieces.get).unpack(packed)) == json.dumps(request)


def test_a_long_conversation_grows_with_what_is_new_even_if_its_system_prompt_changes():
    async def talk(client):
        history = []
        for turn in range(60):
            history += [{"role": role, "content": f"{role} {turn} " + "x" * 1000} for role in ("assistant", "user")]
            await client.post(messages=[{"role": "system", "content": f"It is {turn} o'clock."}, *history])
        return history

    report, history = through_gateway(None, talk, price="0,0", max_attempts=None)
    stored = Path(report.directory, "evidence.db").read_bytes()
    assert (len(stored) < 3 * len(json.dumps(history)), stored.count(b"user 7 x")) == (True, 1)
    calls = evidence(report).all(ev.CallAdmitted)
    assert calls[-1].request["messages"][1:] == history
    assert calls[-1].request["messages"][1] is calls[0].request["messages"][1]


@pytest.mark.parametrize(
    "raw",
    [
        Raw(b'{ "choices": [{"message": {"content": "\\u00e9"}, "finish_reason": "length"}], "odd": 1.10 }'),
        Raw(b"\xff<html>", 503, {"content-type": "text/html", "retry-after": "7"}),
    ],
)
def test_a_reply_is_kept_as_it_came(upstream, raw):
    report, _ = through_gateway(upstream(lambda _: raw), lambda client: client.post())
    ended = evidence(report).first(ev.CallEnded)
    assert (ended.body, ended.status, ended.headers) == (
        raw.body,
        raw.status,
        {"content-type": "application/json"} | raw.headers,
    )


def test_a_stream_is_kept_as_far_as_it_got(upstream):
    sent = [b": hello\r\n", b'data: {"choices": [{"delta": {"content": "Hel"}}]}\r\n\r\n', b'data: {"cho']
    report, _ = through_gateway(upstream(lambda _: events(*sent, None)), lambda client: client.post(stream=True))
    (call,) = evidence(report).transcript.calls
    assert (call.ended.body, call.reply.text, call.completed) == (b"".join(sent), "Hel", False)


def test_a_key_that_a_stream_spells_out_in_pieces_is_not_kept(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server = upstream(lambda seen: seen.play(lambda _: Reply(text=KEY)))
    report, _ = through_gateway(server, lambda client: client.post(stream=True))
    assert evidence(report).transcript.calls[0].reply.text == "[redacted]"
    assert KEY[10:20].encode() not in Path(report.directory, "evidence.db").read_bytes()


@pytest.mark.parametrize("graded_on_content", [True, False])
def test_an_altered_body_is_never_ok_even_where_no_check_reads_it(tmp_path, graded_on_content):
    report, _ = through_gateway(None, lambda client: client.post(), graded_on_content=graded_on_content)
    assert report.verdict == "ok"
    statements = [
        "UPDATE pieces SET data = '\"x\"' WHERE number = 2",
        "DELETE FROM pieces WHERE number = 2",
        "UPDATE pieces SET number = -number",
        "UPDATE pieces SET seq = seq + 1",
    ]
    unlock = "DROP TRIGGER no_piece_update; DROP TRIGGER no_piece_delete"
    for number, statement in enumerate(statements):
        again = regrade(edited(report, tmp_path / f"copy-{number}", f"{unlock}; {statement}"))
        assert (again.verdict, "altered" in again.cause) == ("unknown", True), statement


def prose(seed, words):
    chance = Random(seed)
    return " ".join("".join(chance.choices("etaoinshrdlué\n", k=5)) for _ in range(words))


NOTES = [prose(turn, 300) for turn in range(60)]


@pytest.mark.parametrize(
    "body",
    [
        lambda n: {"messages": [{"role": "user", "content": f"Step {n**3}.{''.join(NOTES[: n + 1])} Go on."}]},
        lambda n: {"input": "".join(NOTES[max(0, n - 30) : n + 1])},
        lambda n: json.dumps({"id": n**3, "instructions": "".join(NOTES), "output": n}, ensure_ascii=False).encode(),
    ],
    ids=["a scratchpad", "a sliding window", "a reply that echoes its instructions"],
)
def test_text_that_is_repeated_inside_one_value_is_stored_once(body):
    packer, pieces = Packer(Redactor()), {}
    for turn in range(60):
        packed = packer.pack(body(turn))
        pieces |= dict(packer.new.values())
        packer.keep()
        assert Unpacker(pieces.get).unpack(packed) == body(turn)
    assert sum(map(len, pieces.values())) < 3 * len(json.dumps(NOTES))
