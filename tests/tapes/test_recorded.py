"""Tapes, and the matching of requests, without a run."""

import asyncio
import copy
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qualify import UsageError
from qualify.base import jsonio
from qualify.base.clock import Clock
from qualify.base.errors import HttpError
from qualify.gateway.call_path import Exchange
from qualify.tapes.bodies import carried, to_bytes, to_parts
from qualify.tapes.drift import drifts
from qualify.tapes.player import IndexedTape, TapePlayer
from qualify.tapes.sharing import Expander, Sharer
from qualify.tapes.tape import Tape, TapedCall, TapeTerms, TapeTime, read_tape, tape_text
from qualify.tapes.volatile import VolatileMask
from qualify.wire import CLIENTS, MOCKS, ApiRequest, Reply, Tool, ToolCall

TERMS = TapeTerms(model="m", api="chat", price="0,0", max_output_tokens=9)
MODEL = "m-2024-08-06"
RECORDED = datetime(2027, 1, 5, 10, 20, 30, tzinfo=UTC)  # A Tuesday.


def conversation(api, note="Today is 2026-12-25."):
    client, history = CLIENTS[api], []
    asked = Reply(text="Wait.", tool_calls=[ToolCall("c1", "look", '{"order": "A-1234"}')])
    tools = [Tool("look", "Looks it up.", {"type": "object", "properties": {"order": {"type": "string"}}})]
    for more in (
        [client.user_message("Refund 12 items.")],
        [*client.echo(asked), client.tool_result(asked.tool_calls[0], note)],
    ):
        history += more
        body = client.request(MODEL, f"You are the billing agent. {note}", list(history), tools, {"temperature": 0.5})
        yield ApiRequest(client.path(MODEL), json.loads(json.dumps(body)))


def tape(api, requests, replies=(), at=RECORDED):
    calls = [
        TapedCall(agent="billing", api=api, path=request.path, request=request.body, reply=list(replies[n : n + 1]))
        for n, request in enumerate(requests)
    ]
    recorded = at and TapeTime(start=int(at.timestamp()), end=int(at.timestamp()) + 1, utc_offset_s=0)
    return Tape(rehearsed=False, recorded=recorded, terms=TERMS, calls=calls)


def player_of(recorded, ignore=(), at=RECORDED, extra_body=None, **how):
    how = {"goes_live": False, "clock": Clock(unix=at.timestamp)} | how
    return TapePlayer(IndexedTape(recorded, VolatileMask(ignore)), extra_body or {}, **how)


def played(recorded, requests, ignore=(), at=RECORDED, **how):
    player, answers = player_of(recorded, ignore, at, **how), []
    for number, request in enumerate(requests, 1):
        try:
            answers.append(
                player(Exchange(number, None, CLIENTS[recorded.calls[0].api].dialect, request, {}), None).taped
            )
        except HttpError:
            answers.append(None)
    return answers, list(drifts(player))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.sampled_from(list(CLIENTS)), st.integers(0, 1), st.data())
def test_any_edit_of_any_field_of_any_request_is_drift(api, which, data):
    recorded = list(conversation(api))
    edited = copy.deepcopy(recorded)
    holder, key = data.draw(st.sampled_from(list(places(edited[which].body))))
    old, how = holder[key], data.draw(st.sampled_from(["remove", "replace", "insert"]))
    if how == "remove":
        del holder[key]
    elif how == "insert" and isinstance(old, str):
        at = data.draw(st.integers(0, len(old)))
        holder[key] = old[:at] + data.draw(st.sampled_from("x 7.\n")) + old[at:]
    else:
        holder[key] = data.draw(
            st.sampled_from([None, 0, True, "other", [], {"a": 1}, 1_700_000_000]).filter(lambda new: new != old)
        )
    answers, found = played(tape(api, recorded), edited)
    assert answers[which] is None and found[0].call == which + 1


FORMS = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S.%f+00:00",
    "%Y-%m-%d %H:%M",
    "%A, %B %d, %Y",
    "%d %b %Y at %I:%M %p",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%c",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%Y%m%dT%H%M%SZ",
    "%H:%M:%S",
    "%s",
    "%B %-d, %Y (%A)",
    "%x %X",
    "%Y%m%d",
    "%Y%m%d%H%M%S",
    "%Y%m%d-%H%M",
    "%Y-%m-%d_%H-%M-%S",
    "%B %Y",
    "%A, %B %e",
    "%A %-d %B",
    "%b %e %H:%M:%S",
    "%d/%b/%Y:%H:%M:%S +0000",
    "%Y\u5e74%-m\u6708%-d\u65e5 %-H:%M:%S",
    "%-m/%-d/%Y, %-I:%M:%S\u202f%p",
    "%Y-%m-%d %-H:%M",
    "%-I:%M p.m.",
    "logged:\\n%Y-%m-%d",
    "datetime.datetime(%Y, %-m, %-d, %-H, %-M, %-S)",
]
MOMENTS = st.datetimes(datetime(2021, 1, 1), datetime(2033, 1, 1), timezones=st.just(UTC))


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=6)
@given(
    st.sampled_from(list(CLIENTS)),
    st.tuples(MOMENTS, MOMENTS),
    st.tuples(st.uuids(version=4), st.uuids(version=4)),
)
def test_the_time_of_the_run_and_new_ids_are_never_drift(form, api, moments, ids):
    def written(at):
        half = "p.m." if at.hour > 11 else "a.m."
        return at.strftime(form.replace("%s", str(int(at.timestamp()))).replace("p.m.", half))

    then, now = (
        conversation(api, f"It is {written(at)}.\nRun {id}, trace_{id.hex}")
        for at, id in zip(moments, ids, strict=True)
    )
    assert played(tape(api, then, at=moments[0]), now, at=moments[1]) == ([1, 2], [])


@pytest.mark.parametrize(
    "around", ["in {}/a", "`{}`", "file://{}", "dir:{}", "/Users/J Doe{}", "f(/a/)" * 10**5 + " {}"], ids=len
)
def test_the_scratch_folder_may_differ_however_it_is_set_off(around):
    then, now = (conversation("chat", around.format(f"/reports/{run}/private/scratch")) for run in "12")
    assert played(tape("chat", then), now) == ([1, 2], [])


@pytest.mark.parametrize(
    "text",
    ["A-171234567{}", "171234567{}0", "v1.2.2{}", "3:1{}", "Take {} May", "{}/4/10", "$202{}.10", "12345{}78", "202{}"],
)
def test_what_only_looks_like_a_date_is_drift(text):
    then, now = (conversation("chat", text.format(digit)) for digit in "12")
    assert played(tape("chat", then), now)[0] == [None, None]


def test_a_value_is_not_carried_into_a_longer_number():
    reply = [{"data": {"text": "1/5/2026, not 11/5/2026"}}]
    assert carried(reply, {"1/5/2026": "2/6/2026"}) == [{"data": {"text": "2/6/2026, not 11/5/2026"}}]


@pytest.mark.parametrize(
    ("old", "new", "field", "diff"),
    [
        ("billing agent.", "billing clerk.", "the system prompt (messages[0].content)", "+ You are the billing clerk."),
        ("Looks it up", "Finds it", "a tool's schema (tools[0].function)", "- Looks it up."),
        ('"content": "Today is', '"content": "Late since', "a tool's result (messages[3].content)", "+ Late since"),
        (MODEL, "m-2024-11-20", "model", "+ m-2024-11-20"),
        ("0.5", "0.7", "temperature", "- 0.5\n+ 0.7"),
    ],
)
def test_drift_names_the_agent_the_call_and_the_field(old, new, field, diff):
    first, second = conversation("chat")
    edited = second._replace(body=json.loads(json.dumps(second.body).replace(old, new)))
    [found] = played(tape("chat", [first, second]), [first, edited])[1]
    assert (found[:4], diff in found.diff) == (("changed", 2, "billing", field), True)


def test_a_request_too_many_is_extra_and_one_too_few_is_missing():
    first, second = conversation("chat")
    assert [drift[:3] for drift in played(tape("chat", [first]), [first, first])[1]] == [("extra", 2, "billing")]
    assert [drift[:3] for drift in played(tape("chat", [first, second]), [first])[1]] == [("missing", 2, "billing")]


def test_equal_requests_get_their_replies_in_order_and_one_with_its_own_date_gets_its_own():
    monday, tuesday = (next(conversation("chat", f"On 2026-01-0{day}")) for day in (5, 6))
    assert played(tape("chat", [monday, monday, tuesday]), [tuesday, monday, monday])[0] == [3, 1, 2]


def test_only_what_is_ignored_may_differ_too():
    then, now = (list(conversation("chat", f"Host: {host}")) for host in ("alpha", "beta"))
    assert (played(tape("chat", then), now)[0], played(tape("chat", then), now, [r"(?<=Host: )\w+$"])[0]) == (
        [None, None],
        [1, 2],
    )


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("api", CLIENTS)
def test_a_reply_carries_the_new_value_even_across_the_pieces_of_a_stream(api, streamed):
    def reply(date, id):
        return Reply(
            id="r", text=f"On {date}, as {id}.", tool_calls=[ToolCall("c", "t", json.dumps({"id": id, "on": date}))]
        )

    old, new = (
        ("May 5, 2026", "3f2a9c1e-aaaa-4bbb-8ccc-0123456789ab"),
        ("December 25, 2026", "0" * 8 + "-0000-4000-8000-" + "0" * 12),
    )
    mock = MOCKS[api]
    body = (
        b"".join(mock.write_stream(reply(*old), {}))
        if streamed
        else json.dumps(mock.write(reply(*old)), indent=3).encode()
    )
    written = to_bytes(carried(to_parts(body, streamed=streamed), dict(zip(old, new, strict=True))))
    read = mock.dialect.read(written, streamed=streamed)
    assert (read.text, json.loads(read.tool_calls[0].arguments)) == (reply(*new).text, {"id": new[1], "on": new[0]})
    assert b"3f2a9c1e" not in written


@given(
    st.lists(
        st.binary(max_size=8) | st.sampled_from([b'data: {"a": "\\u00e9"}', b'{"a":"\xc3\xa9"}', b"\n\n", b"\r\n"])
    ),
    st.booleans(),
)
def test_a_reply_comes_back_byte_for_byte(pieces, streamed):
    body = b"".join(pieces)
    assert to_bytes(json.loads(json.dumps(to_parts(body, streamed=streamed)))) == body


WORDS = st.sampled_from(["@same", "@items", "a/b", "~", "x" * 150, "Some words. " * 40, "y" * 700])
VALUES = st.recursive(
    WORDS | st.integers(0, 3), lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=3)
)


@given(st.lists(VALUES, max_size=5))
def test_what_is_shared_reads_back_the_same(values):
    values, sharer, expander = [*values, values, values[1:]], Sharer(), Expander()
    assert [expander.read(sharer.write(value, str(n)), str(n)) for n, value in enumerate(values)] == values


@pytest.mark.parametrize("grows", ["as messages", "as one text"])
def test_a_tape_grows_with_what_is_new_in_each_call(grows):
    def size(calls):
        steps = [f"Step {n} was taken, and nothing much came of it at all. " * 4 for n in range(calls)]
        histories = (
            [{"content": step} for step in steps[:n]] if grows == "as messages" else [{"content": "".join(steps[:n])}]
            for n in range(calls)
        )
        return len("".join(tape_text(tape("chat", [ApiRequest("/", {"messages": each}) for each in histories]))))

    assert size(100) < 2.1 * size(50)


def edited(text, **call):
    document = json.loads(text)
    del document["digest"]
    document["calls"][0] |= call
    return json.dumps(document)


def referring(*calls):
    """Each call holds an earlier one's request, so many times."""
    requests = [{"a": "x"}, *({"a": [{"@same": f"{earlier}/request"}] * times} for earlier, times in calls)]
    made = [{"agent": "a", "api": "chat", "path": "/", "request": request} for request in requests]
    return json.dumps({"qualify_tape": 1, "calls": made})


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: edited(text, headers={"location": "/"}), "such a header"),
        (lambda text: "[1]", "not a tape"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace("Refund", "Refunt"), "digest"),
        (lambda text: text.replace('"qualify_tape": 3', '"qualify_tape": 4'), "upgrade qualify"),
        (lambda text: referring(*((n, 99) for n in range(1, 9))) + " " * 2**20, "more than 256 MiB"),
        (lambda text: referring((1, 99), (2, 99), *[(3, 1)] * 50), "more than 8 MiB, too much for its size"),
        (lambda text: edited(text, request={"a": {"@number": "NaN"}}), "@number"),
        (lambda text: referring(*((n, 1) for n in range(1, 999))), "nested too deeply"),
        (lambda text: json.dumps({"qualify_tape": 1, "calls": [{"request": {"@same": "9"}}]}), "damaged"),
    ],
)
def test_a_damaged_tape_is_refused_in_one_line(damage, words):
    whole, path = tape("chat", conversation("chat")), Path("t.tape")
    text = "".join(tape_text(whole))
    path.write_text(text, newline="\r\n")
    assert read_tape(path) == whole
    path.write_text(damage(text))
    with pytest.raises(UsageError, match=words):
        read_tape(path)


def formatted(text):
    """As JSON.stringify writes numbers, and as `jq -S` orders keys."""

    def number(written):
        return int(float(written)) if float(written).is_integer() else float(written)

    return json.dumps(json.loads(text, parse_float=number, parse_int=number), sort_keys=True)


def test_a_tape_that_went_through_a_formatter_is_the_same_tape():
    body = {"z": "x" * 200, "a": "x" * 200, "temperature": 1.0, "seed": 2**63 - 1}
    whole = tape("chat", [ApiRequest("/", body)], [{"data": {"amount": 20.0}}])
    whole = whole.model_copy(update={"terms": TERMS.model_copy(update={"extra_body": {"top_p": 1.0}})})
    Path("t.tape").write_text(formatted("".join(tape_text(whole))))
    read = read_tape(Path("t.tape"))
    assert (read, to_bytes(read.calls[0].reply)) == (whole, b'{"amount":20.0}')


@pytest.mark.parametrize("numbers", [{"temperature": 1.0, "top_p": 1.0}, {"temperature": 0.0, "minimum": 0.0}])
def test_a_tape_of_version_1_replays_after_a_formatter_and_not_after_an_edit(numbers):
    request = ApiRequest("/chat/completions", {"messages": [], "n": 1, **numbers})
    call = {"agent": "a", "api": "chat", "path": request.path, "request": request.body}
    document = {"qualify_tape": 1, "rehearsed": False, "terms": TERMS.model_dump(), "calls": [call]}
    text = formatted(json.dumps(document | {"digest": jsonio.digest(document)}))
    Path("t.tape").write_text(text)
    assert played(read_tape(Path("t.tape")), [request]) == ([1], [])
    Path("t.tape").write_text(text.replace('"n": 1', '"n": 2'))
    with pytest.raises(UsageError, match="digest"):
        read_tape(Path("t.tape"))


def answer(recorded, request, planted=None, extra_body=None, ignore=(), at=RECORDED):
    player = player_of(recorded, ignore, at, extra_body, goes_live=True)
    return player(Exchange(1, None, CLIENTS[recorded.calls[0].api].dialect, request, planted or {}), None)


def test_what_the_path_the_flags_and_the_gateway_add_to_a_request_is_part_of_it():
    first = next(conversation("gemini"))
    first.body["seed"] = 1_700_000_000
    recorded = tape("gemini", [first])
    others = [
        answer(recorded, first._replace(path=first.path.replace(MODEL, "another"))),
        answer(recorded, first._replace(path=first.path.replace(":generate", ":streamGenerate"))),
        answer(recorded, first._replace(body=first.body | {"seed": 1_700_000_001})),
        answer(recorded, first, planted={"code": "ABCD"}),
        answer(recorded, first, extra_body={"top_k": 1}),
    ]
    assert (answer(recorded, first).taped, others) == (1, [None] * 5)


async def delivered(answerer):
    async with answerer.upstream.open(None) as incoming:
        return incoming.headers, json.loads(b"".join([chunk async for chunk in incoming.chunks]))


def test_neither_a_models_name_nor_a_short_value_is_carried():
    then, now = (next(conversation("chat", note)) for note in ("2024-08-06 on a", "2026-01-01 on b"))
    recorded = tape(
        "chat", [then], [{"data": {"model": MODEL, "text": "a day, 2024-08-06"}}], datetime(2024, 8, 6, tzinfo=UTC)
    )
    _, reply = asyncio.run(
        delivered(answer(recorded, now, ignore=["(?<= on ).$"], at=datetime(2026, 1, 1, tzinfo=UTC)))
    )
    assert reply == {"model": MODEL, "text": "a day, 2026-01-01"}


@pytest.mark.parametrize(("seconds", "hint"), [("7", "1"), ("3600", None)])
def test_a_client_that_would_retry_is_told_to_do_so_at_once(seconds, hint):
    recorded = tape("chat", [request := next(conversation("chat"))], ["{}"])
    call = recorded.calls[0].model_copy(update={"status": 429, "headers": {"retry-after": seconds}})
    headers, _ = asyncio.run(delivered(answer(recorded.model_copy(update={"calls": [call]}), request)))
    assert headers.get("retry-after-ms") == hint
