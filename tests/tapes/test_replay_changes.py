"""What a replay forgives: what follows the clock, what is new on every run, and the environment's secrets."""

import asyncio
import html
import json
import time
from base64 import b64encode, urlsafe_b64encode
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote
from uuid import NAMESPACE_DNS, uuid4, uuid5

import pytest

from qualify.gateway.call_path import Exchange
from qualify.tapes.bodies import to_parts
from qualify.tapes.recording import write_tape
from qualify.tapes.tape import read_tape
from qualify.wire import CLIENTS, DIALECTS, MOCKS, ApiRequest, Reply, Tool, ToolCall
from tests.tapes.test_recorded import MODEL, RECORDED, answer, delivered, played, player_of, tape

A, B, X, Y = (str(uuid4()) for _ in range(4))


@pytest.fixture(autouse=True)
def in_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC0")
        time.tzset()
        yield
    time.tzset()


def asking(text, **fields):
    return ApiRequest("/chat/completions", {"model": MODEL, "messages": [{"role": "user", "content": text}], **fields})


def saying(text, **fields):
    return {"data": {"text": text, **fields}}


def after(**elapsed):
    return RECORDED + timedelta(**elapsed)


def matches(then, now, at=RECORDED):
    return played(tape("chat", [asking(then)]), [asking(now)], at=at)[1] == []


def said(answerer):
    return asyncio.run(delivered(answerer))[1]["text"]


@pytest.mark.parametrize(
    ("then", "now", "days"),
    [
        ("2026-06-30", "2019-06-30", 0),
        ("account 1712345678", "account 1899999999", 0),
        ("account 1712345678", "account 1712345679", 0),
        ("2027-01-05", "2027-01-06", 0),
        ("2027-01-05", "2027-01-04", 0),
        ("2027-01-05", "2027-01-09", 3),
        ("2027-02-04", "2027-03-09", 3),
        ("2027-01-05", "08/01/2027", 3),
        ("2027-01-05", "Friday, 2027-01-08", 3),
        ("2027-01-08", "2027-01-15", 0),
        ("March 2027", "April 2027", 3),
        ("at 09:00", "at 17:00", 3),
        ("at 9:00 AM", "at 9:00 PM", 0),
        ("2027-01-08 09:00 EST", "2027-01-08 09:00 PST", 0),
        ("2027-01-05T10:20:30", "2027-01-05T11:20:30", 0),
        ("1990-05-01", "1990-05-04", 3),
        ("2027-01-05", "\u2039time\u203a", 0),
    ],
)
def test_a_date_or_number_that_did_not_move_with_the_clock_is_drift(then, now, days):
    assert not matches(then, now, after(days=days))


@pytest.mark.parametrize(
    ("then", "now", "hours"),
    [
        ("30 days ago: 2026-12-06", "30 days ago: 2026-12-09", 72),
        ("tomorrow: 2027-01-06T09:00:00", "tomorrow: 2027-01-09T09:00:00", 73),
        ("this hour: 2027-01-05 10:00", "this hour: 2027-01-05 13:00", 3),
        ("in half an hour: 10:50", "in half an hour: 13:50", 27),
        ("next Monday: Jan 11", "next Monday: Jan 18", 24 * 8),
        ("2027-01-01 to 2027-01-31", "2027-02-01 to 2027-02-28", 24 * 40),
        ("in a month: 5 February 2027", "in a month: 14 March 2027", 24 * 40),
        ("in Tokyo: 2027-01-05", "in Tokyo: 2027-01-06", 6),
        ("in New York: 2027-01-05 05:20 EST", "in New York: 2027-07-04 06:20 EDT", 24 * 180),
        ("expires 1799148030000", "expires 1799151630250", 1),
    ],
)
def test_what_is_reckoned_from_the_clock_is_not_drift(then, now, hours):
    assert matches(then, now, after(hours=hours))


def test_drift_shows_the_date_that_was_edited_and_not_the_one_that_moved():
    then, now = (
        asking("Today is 2027-01-05.\n\n\nSince 2026-06-30."),
        asking("Today is 2027-01-06.\n\n\nSince 2019-06-30."),
    )
    [drift] = played(tape("chat", [then]), [now], at=after(days=1))[1]
    assert (drift.kind, drift.field) == ("changed", "a user message (messages[0].content)")
    assert drift.diff == "- Since 2026-06-30.\n+ Since 2019-06-30.\n(2019-06-30 did not move with the clock)"


@pytest.mark.parametrize(
    ("booking", "booked"), [("2027-01-05", "2027-01-05"), ("January 5", "2027-01-05"), ("today", "2027-01-06")]
)
def test_a_fixed_date_that_was_also_today_stays_in_the_reply(booking, booked):
    then, now = (asking(f"Today is 2027-01-0{day}. Book for {booking}.") for day in (5, 6))
    assert said(answer(tape("chat", [then], [saying("2027-01-05")]), now, at=after(days=1))) == booked


def test_a_crew_may_repeat_a_date_as_the_replay_gave_it():
    recorded = tape("chat", [asking("It is January 5"), asking("January 5, 2027")], [saying("January 5, 2027")])
    now = [asking("It is January 8"), asking("January 8, 2027")]
    assert played(recorded, now, at=after(days=368)) == ([1, 2], [])


def test_a_call_for_each_recent_day_replays_a_day_later():
    then, now = ([asking(f"2027-01-0{day}") for day in days] for days in ((3, 4, 5), (4, 5, 6)))
    assert played(tape("chat", then), now, at=after(days=1)) == ([1, 2, 3], [])


@pytest.mark.parametrize("has_stamps", [True, False])
@pytest.mark.parametrize(
    ("then", "now", "is_drift"),
    [
        ("2027-01-05 10:20", "2027-02-04 10:20", False),
        ("10:20:30", "10:20:31", False),
        ("due 2027-01-19", "due 2027-02-18", False),
        ("2027-01-05, due 2027-01-19", "2027-02-04, due 2027-02-18", False),
        ("2027-01-05, due 2027-01-19", "2027-02-04, due 2027-01-25", True),
        ("2026-06-30", "2019-06-30", True),
        ("2026-06-30", "2027-06-30", True),
        ("1712345678", "1899999999", True),
        ("09:00", "17:00", True),
    ],
)
def test_a_tape_that_holds_no_time_is_held_to_what_can_be_known(then, now, is_drift, has_stamps):
    reply = saying("", created=int(RECORDED.timestamp()) if has_stamps else 1_700_000_000)
    drifts = played(tape("chat", [asking(then)], [reply], at=None), [asking(now)], at=after(days=30))[1]
    assert bool(drifts) == is_drift


@pytest.mark.parametrize(
    ("then", "now", "answers"),
    [
        ([f"{A} pays {B}", f"thank {A}"], [f"{X} pays {Y}", f"thank {X}"], [1, 2]),
        ([f"{A} pays {B}", f"thank {A}"], [f"{X} pays {Y}", f"thank {Y}"], [1, None]),
        ([f"{A} pays {B}"], [f"{X} pays {X}"], [None]),
        ([f"{A} pays {A}"], [f"{X} pays {Y}"], [None]),
        ([f"{A} pays {B}"], [f"{B} pays {A}"], [None]),
        ([f"open {A}", f"close {B}"], [f"open {X}", f"close {X}"], [1, None]),
        ([f"open {A}", f"close {A}"], [f"open {A}", f"close {X}"], [1, None]),
        ([str(uuid5(NAMESPACE_DNS, "a"))], [str(uuid5(NAMESPACE_DNS, "b"))], [None]),
    ],
    ids=["kept", "mixed up", "merged", "split", "swapped", "reused", "lost", "made from a name"],
)
def test_each_new_id_stands_for_one_recorded_id(then, now, answers):
    assert played(tape("chat", map(asking, then)), map(asking, now))[0] == answers


def test_an_id_that_the_model_made_up_must_be_passed_on():
    recorded = tape("chat", [asking("Make an id."), asking(f"Use {A}")], [saying(A)])
    assert played(recorded, [asking("Make an id."), asking(f"Use {X}")])[0] == [1, None]


def test_many_calls_that_differ_only_in_their_ids_may_come_in_any_order():
    then, now = ([uuid4() for _ in range(100)] for _ in range(2))
    recorded = tape("chat", [asking(f"{verb} {id}") for verb in ("open", "close") for id in then])
    asked = [*(asking(f"open {id}") for id in now), *(asking(f"close {id}") for id in reversed(now))]
    assert played(recorded, asked)[0][100:] == list(range(200, 100, -1))


def test_after_a_fault_a_crew_may_try_again_with_a_new_id():
    assert played(tape("chat", [asking(A)]), [asking(X), asking(Y)], repeats=True)[0] == [1, 1]


def with_tool_calls(api, ids=("a", "b"), answered=None, required=("order", "amount")):
    client, calls = CLIENTS[api], [ToolCall(id, "look", "{}") for id in ids]
    results = [client.tool_result(ToolCall(id, "look", "{}"), f"result {n}") for n, id in enumerate(answered or ids)]
    history = [client.user_message("Go."), *client.echo(Reply(tool_calls=calls)), *results]
    tools = [Tool("look", "Looks.", {"type": "object", "required": list(required)})]
    return ApiRequest(client.path(MODEL), client.request(MODEL, "", history, tools, {}))


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize(
    ("change", "forgiven"),
    [
        ({"ids": ("call_8f", "call_3c")}, {"tool_call_id": 2}),
        ({"required": ("amount", "order")}, {"order": 1}),
        ({"required": ("order",)}, None),
        ({"ids": ("x", "y"), "answered": ("y", "x")}, None),
        ({"ids": ("x", "x")}, None),
        ({"ids": ("x", "y"), "answered": ("a", "b")}, None),
    ],
)
def test_the_order_of_required_names_and_a_clients_own_call_ids_do_not_matter(api, change, forgiven):
    player = player_of(tape(api, [with_tool_calls(api)]), goes_live=True)
    answerer = player(Exchange(1, None, DIALECTS[api], with_tool_calls(api, **change), {}), None)
    assert (player.forgiven if answerer else None) == forgiven


def test_a_schema_inside_a_prompt_may_be_reordered_too():
    then = 'Answer as {"required": ["a", "b"], "steps": ["x", "y"]}'
    assert matches(then, then.replace('"a", "b"', '"b", "a"'))
    assert not matches(then, then.replace('"x", "y"', '"y", "x"'))


def kept(recorded):
    write_tape(Path("t.tape"), recorded)
    return read_tape(Path("t.tape"))


@pytest.mark.parametrize(
    ("name", "template", "secret", "spell"),
    [
        ("STRIPE_SECRET_KEY", "{}", "sk_live_51Hx9aaaa", str),
        ("PAYMENTS", "{}", "sk_live_51Hx9aaaaBBBB", str),
        ("PGPASSWORD", "{}", "hunter2", str),
        ("db_pass", "{}", 'a"b\\c/d!e', lambda text: json.dumps({"password": text})),
        ("SMTP_PASSWORD", "{}", "p@ss/w0rd", lambda text: quote(text, safe="")),
        ("SMTP_PASSWORD", "{}", "p@ss/w0rd", quote),
        ("SMTP_PASSWORD", "{}", "p&ss<w0rd", html.escape),
        ("SMTP_PASSWORD", "{}", "p'ss\"w0rd", lambda text: str({"password": text})),
        ("GH_TOKEN", "{}", "0123abcd4567", lambda text: b64encode(text.encode()).decode()),
        ("DATABASE_URL", "postgres://app:{}@db/shop", "swordfish", str),
        ("REDIS", "redis://:{}@cache", "s3cr3t-word", str),
        ("ODBC", "Server=db;Password={};", "s3cr3t-word", str),
    ],
)
def test_a_secret_is_not_on_the_tape_and_may_have_another_value_in_a_replay(name, template, secret, spell, monkeypatch):
    monkeypatch.setenv(name, template.format(secret))
    recorded = kept(tape("chat", [asking(f"Use {spell(secret)}.")], [saying(f"Used {secret}.")]))
    assert (json.dumps(secret)[1:-1] in Path("t.tape").read_text(), recorded.secrets) == (False, [name])
    monkeypatch.setenv(name, template.format("Use"))
    assert said(answer(recorded, asking(f"Use {spell('Use')}."))) == "Used Use."
    assert answer(recorded, asking(f"Use {spell('something else')}.")) is None


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("MAX_TOKENS", "1000000"),
        ("PASSWORD_FILE", "/run/pw-1"),
        ("DB_PASSWORD", "postgres"),
    ],
)
def test_what_is_no_secret_stays_on_the_tape(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert kept(tape("chat", [asking(value)])).calls[0].request == asking(value).body


@pytest.mark.parametrize("api", CLIENTS)
def test_a_secret_is_found_in_the_pieces_of_a_stream(api, monkeypatch):
    monkeypatch.setenv("API_TOKEN", secret := "tok-0123456789-abcdefghij")
    reply = Reply(id="r", text=f"It is {secret}", tool_calls=[ToolCall("c", "t", json.dumps({"token": secret}))])
    recorded = tape(api, [ApiRequest(CLIENTS[api].path(MODEL), {})])
    recorded.calls[0].reply.extend(to_parts(b"".join(MOCKS[api].write_stream(reply, {})), streamed=True))
    kept(recorded)
    assert [piece for piece in ("tok-", "6789", "ghij") if piece in Path("t.tape").read_text()] == []


@pytest.mark.parametrize("user", ["", "a", "ap", "app"])
@pytest.mark.parametrize(
    "encode",
    [
        lambda data: "Basic " + b64encode(data).decode(),
        lambda data: json.dumps("File:\n" + b64encode(b"\xff\xfe" + data + b"\nmore").decode()),
        lambda data: "/login/" + urlsafe_b64encode(b"\xff\xff\xff" + data).decode().rstrip("="),
    ],
    ids=["header", "file", "link"],
)
def test_a_secret_inside_base64_is_not_on_the_tape_and_replays(user, encode, monkeypatch):
    def text(password, user=user):
        return encode(f"{user}:{password}".encode())

    monkeypatch.setenv("DB_PASSWORD", secret := "swordfish-0123456789")
    recorded = kept(tape("chat", [asking(text(secret))], [saying(text(secret))]))
    assert (text(secret)[-24:-12] in Path("t.tape").read_text(), recorded.secrets) == (False, ["DB_PASSWORD"])
    assert said(answer(recorded, asking(text(secret)))) == text(secret)
    assert answer(recorded, asking(text(secret, user="root"))) is None
    monkeypatch.setenv("DB_PASSWORD", other := "another-one-of-23-chars")
    assert said(answer(recorded, asking(text(other)))) == text(other)


def test_a_reply_is_given_no_secret_that_the_crew_has_not_sent(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tok-0123456789")
    marker = "<secret:API_TOKEN>"
    recorded = tape("chat", [asking(marker)], [saying(marker)]).model_copy(update={"secrets": ["API_TOKEN"]})
    assert said(answer(recorded, asking(marker))) == marker


def test_a_diff_shows_no_secret(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "tok-0123456789")
    [drift] = played(kept(tape("chat", [asking("Use tok-0123456789")])), [asking("Try tok-0123456789")])[1]
    assert drift.diff == "- Use <secret:API_TOKEN>\n+ Try <secret:API_TOKEN>"


def test_only_a_tape_with_a_date_in_it_says_when_it_was_recorded():
    assert [kept(tape("chat", [asking(text)])).recorded is None for text in ("Hello", "May 5")] == [True, False]
