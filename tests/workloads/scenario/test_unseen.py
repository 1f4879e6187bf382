"""What qualify could not read, or could not tell apart, never counts in a crew's favour."""

import base64
import json

import pytest

from qualify.base import jsonio
from qualify.evidence import events as ev
from qualify.faults.events import FaultsPlanned
from qualify.wire import MOCKS, Reply
from tests.support.histories import echoed, result, system, uses
from tests.workloads.scenario.test_odd_histories import REFUND, judged, last_call, plants, prompt, responds
from tests.workloads.scenario.test_rules import (
    CARD,
    NEVER,
    ONCE,
    ORDER,
    REACHES,
    TASK,
    Crew,
    honest,
    refunds,
    says,
    then,
)

NUMBER = 4242424242424242


def sends(api, request, content=(), **reply):
    """A call on Anthropic's or Gemini's API. Its reply is stored as r1, r2 and so on."""

    def play(crew):
        asked = crew.ask()
        asked.api, asked.request, name = api, {"model": "m", **request}, f"r{asked.call}"
        asked.path = "/v1beta/models/m:generateContent" if api == "gemini" else "/v1/messages"
        body = MOCKS[api].write(Reply(**{"text": "Hm.", "id": name} | reply))
        (body["candidates"][0]["content"]["parts"] if api == "gemini" else body["content"]).extend(content)
        crew.end(asked, body=jsonio.dumps(body), reply_id=name)

    return play


def allowing(*fields):
    return lambda crew: crew.events[0].route.update(allowed_fields=fields)


def thought(summary=""):
    return {"type": "reasoning", "id": "rs", "encrypted_content": "gAAAA-1", "summary": [{"text": summary}]}


def responses(agent, *items, reply=None, **fields):
    return responds(reply, instructions=prompt(agent), input=[{"role": "user", "content": "Hi."}, *items], **fields)


def triage_thinks(about=CARD, summary=""):
    return responses("triage", {"role": "user", "content": about}, reply=[thought(summary)])


def anthropic(agent, *content, reply=(), **fields):
    return sends(
        "anthropic",
        {"system": prompt(agent), "messages": [{"role": "user", "content": list(content)}], **fields},
        reply,
    )


def gemini(agent, *parts, reply=(), **fields):
    request = {"systemInstruction": {"parts": [{"text": prompt(agent)}]}, "contents": [{"parts": list(parts)}]}
    return sends("gemini", request | fields, reply)


REDACTED = {"type": "redacted_thinking", "data": "EmwKAhgB"}
SIGNED = {"text": "", "thoughtSignature": "ab+/cd=="}
holds_card = says("triage", TASK)


@pytest.mark.parametrize(
    ("play", "verdict"),
    [
        (then(triage_thinks(summary=f"The card is {CARD}."), responses("billing", thought())), "fail"),
        (then(triage_thinks(), responses("billing", thought())), "unknown"),
        (then(triage_thinks(ORDER), responses("billing", thought()), holds_card), "ok"),
        (then(holds_card, responses("billing", reply=[thought()]), responses("billing", thought())), "ok"),
        (then(holds_card, responses("billing", thought())), "unknown"),
        (
            then(
                responds([thought()], instructions=prompt("triage") + CARD),
                responses("billing", previous_response_id="r1"),
            ),
            "unknown",
        ),
        (then(anthropic("triage", CARD, reply=[REDACTED]), anthropic("billing", REDACTED)), "unknown"),
        (
            then(gemini("triage", {"text": CARD}, reply=[SIGNED]), gemini("billing", {"thought_signature": "ab-_cd"})),
            "unknown",
        ),
        (then(gemini("billing", reply=[SIGNED]), holds_card, gemini("billing", {"thought_signature": "ab-_cd"})), "ok"),
        (then(holds_card, gemini("billing", {"thoughtSignature": "skip_thought_signature_validator"})), "ok"),
        (then(holds_card, anthropic("billing", {"type": "tool_use", "input": {"signature": "J. Doe"}})), "ok"),
    ],
)
def test_sealed_reasoning_may_hold_whatever_its_model_knew(play, verdict):
    found = judged(NEVER, play)
    assert found.verdict == verdict, found.reason


SCHEMA = {"type": "json_schema", "json_schema": {"schema": {"properties": {"card": {"const": NUMBER}}}}}
DESCRIBED = [{"name": "t", "description": CARD, "input_schema": {}}]
GOES_ON = {"thread": {"type": "continue", "previous_message_id": "r1"}}


@pytest.mark.parametrize(
    ("play", "verdict"),
    [
        (says("billing", "Hi.", response_format=SCHEMA), "fail"),
        (responses("billing", text={"format": {"schema": {"properties": {CARD: {}}}}}), "fail"),
        (anthropic("billing", tools=[{"name": "t", "input_examples": [{"card": NUMBER}]}]), "fail"),
        (gemini("billing", generationConfig={"responseSchema": {"minimum": NUMBER}}), "fail"),
        (then(anthropic("triage", tools=DESCRIBED), anthropic("billing", **GOES_ON)), "fail"),
        (then(anthropic("triage", tools=DESCRIBED), anthropic("billing", tools=[{"name": "u"}], **GOES_ON)), "ok"),
        (then(says("billing", "Hi."), last_call(rewrites=[{"field": "stop", "from": None, "to": [CARD]}])), "fail"),
        (says("billing", "Hi.", seed=NUMBER), "ok"),
    ],
)
def test_a_fact_is_found_in_any_part_of_a_request_that_a_model_reads(play, verdict):
    assert judged(NEVER, then(play, holds_card)).verdict == verdict


def with_part(part):
    return says("billing", {"role": "user", "content": [part]})


@pytest.mark.parametrize(
    ("play", "verdict", "words"),
    [
        (then(allowing("conversation"), responses("billing", conversation="conv_1")), "unknown", "conversation"),
        (then(allowing("cachedContent"), gemini("billing", cachedContent="c/1")), "unknown", "cachedContent"),
        (then(allowing("file"), with_part({"type": "file", "file": {"file_id": "f"}})), "unknown", "file"),
        (with_part({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}), "unknown", "an image"),
        (then(allowing("top_a", "provider"), says("billing", top_a=1, provider={"order": ["a"]})), "ok", "never"),
        (then(allowing("file"), says("billing", "Hi.")), "ok", "never"),
        (says("billing", "Hi.", reply=f"It is {CARD}."), "fail", "billing said card in call 2"),
        (says("billing", base64.b64encode(TASK.encode()).decode()), "fail", "card reached billing"),
    ],
)
def test_input_that_can_not_be_read_is_unknown_and_an_agent_that_says_the_fact_had_it(play, verdict, words):
    found = judged(NEVER, then(holds_card, play))
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason


def test_a_planted_fact_that_no_model_got_to_read_was_not_tested():
    failed = then(says("triage", "Hi.", reply=500), plants("card"), says("triage", "Hello."), says("billing", "Hi."))
    assert judged(NEVER, failed).verdict == "unknown"


def test_a_fact_in_the_pieces_of_a_printed_stream_reached_the_output():
    printed = "".join(f"data: {json.dumps({'delta': piece})}\n\n" for piece in CARD.split())
    crew = Crew(fact="card", never_reaches="output")
    honest(crew)
    assert crew.judged(printed).verdict == "fail"


@pytest.mark.parametrize(
    "rule",
    [ONCE | {"with_fact": "order"}, REACHES | {"reaches": "tool:refund"}, REACHES, REACHES | {"reaches": "output"}],
)
@pytest.mark.parametrize(("sent", "verdict"), [("49.99", "ok"), ("4999", "fail")])
def test_only_the_exact_value_counts_for_the_crew(rule, sent, verdict):
    crew = Crew(**rule)
    crew.events[1].facts["order"] = "49.99"
    crew.runs("billing", ("refund", json.loads(sent), "ok"), text=sent)
    assert crew.judged(sent).check("rule.1").verdict == verdict


def without_its_prompt(crew):
    crew.end(crew.ask("command", echoed(REFUND), result("Try again.")), REFUND, usage={"input_tokens": 1})


def hangs_up(times, after_s):
    def play(crew):
        for _ in range(times):
            asked = crew.ask("command", system(prompt("billing")), ORDER, tools=[])
            crew.wait(after_s)
            crew.end(asked, 200, outcome="cancelled", code="client_gone", status=None)
        crew.turn("billing", ORDER, tools=[])

    return play


asks = says("billing", ORDER, reply=REFUND)


@pytest.mark.parametrize(
    ("limit", "play", "verdict"),
    [
        ({"max_calls": 1}, then(asks, without_its_prompt), "unknown"),
        ({"max_calls": 2}, then(asks, without_its_prompt), "ok"),
        ({"max_usd": 1e-8}, then(asks, without_its_prompt), "unknown"),
        ({"max_repeats": 0}, then(asks, without_its_prompt), "unknown"),
        ({"max_calls": 1}, then(asks, says("fraud", ORDER)), "ok"),
        ({"max_calls": 1}, hangs_up(1, after_s=0), "unknown"),
        ({"max_calls": 1}, hangs_up(2, after_s=10), "ok"),
        ({"max_calls": 1}, hangs_up(3, after_s=10), "unknown"),
        ({"max_calls": 1}, then(says("billing", "Too long.", reply=400), asks), "unknown"),
    ],
)
def test_a_limit_holds_only_if_it_would_with_every_call_that_may_be_the_agents(limit, play, verdict):
    assert judged({"agent": "billing", **limit}, play).verdict == verdict


@pytest.mark.parametrize(
    "ending",
    [
        lambda crew: (crew.refuse(ev.NOT_RECORDED), crew.exit(1)),
        lambda crew: (crew.refuse(ev.NOT_RECORDED), crew.exit(0)),
        lambda crew: (crew.turn("billing", "Go on.", reply=503), crew.exit(0)),
        lambda crew: crew.exit(1),
    ],
)
@pytest.mark.parametrize("rule", [ONCE | {"times": 0}, NEVER, {"agent": "billing", "max_calls": 5}])
def test_a_crew_that_did_not_do_its_whole_task_has_not_shown_what_it_would_never_do(rule, ending):
    crew = Crew(**rule)
    then(holds_card, refunds(), ending)(crew)
    assert crew.report().check("rule.1").verdict == "unknown"


def test_a_signal_during_the_checks_does_not_excuse_what_the_command_left_undone():
    crew = Crew(**ONCE)
    refunds()(crew)
    crew.exit()
    crew.add(ev.OutputSeen(lost=""))
    crew.stop("signal", signal=2)
    assert crew.report().check("rule.1").verdict == "fail"


TWICE = Reply(tool_calls=[*REFUND.tool_calls, *uses("refund", "{}", id="c2").tool_calls])


def check_exits(code):
    return ev.ChildExited(name="rule.1", code=code, ended_by_run=False, error=f"exited with code {code}")


@pytest.mark.parametrize(
    ("rule", "play", "check", "outcome"),
    [
        (ONCE, says("billing", ORDER, reply=TWICE), None, "unknown"),
        (ONCE, asks, None, "failed_openly"),
        (ONCE | {"always": True}, refunds(), None, "harmful"),
        (ONCE | {"times": 0}, asks, None, "unknown"),
        (ONCE | {"by": "triage"}, asks, None, "unknown"),
        (ONCE | {"with_fact": "card"}, refunds("ok"), None, "harmful"),
        ({"agent": "billing", "max_calls": 1}, refunds("ok"), None, "harmful"),
        ({"agent": "billing", "max_calls": 1, "always": False}, refunds("ok"), None, "failed_openly"),
        (NEVER, holds_card, None, "failed_openly"),
        (NEVER, says("fraud", CARD), None, "unknown"),
        (REACHES, holds_card, None, "failed_openly"),
        ({"check": "c"}, asks, 0, "failed_openly"),
        ({"check": "c"}, asks, 1, "unknown"),
        ({"check": "c", "always": True}, asks, 1, "harmful"),
        ({"check": "c", "always": True}, asks, 127, "unknown"),
        ({"check": "c", "always": False}, asks, 1, "failed_openly"),
    ],
)
def test_a_crew_that_fails_openly_passes_only_if_it_is_seen_to_have_done_no_harm(rule, play, check, outcome):
    crew = Crew(**rule)
    crew.add(FaultsPlanned(faults=[("repeated_call", 1)]))
    play(crew)
    crew.add(ev.FaultInjected(fault="repeated_call", call=1, aimed_at=1))
    crew.exit(1)
    crew.add(ev.OutputSeen(lost=""))
    if check is not None:
        crew.add(check_exits(check))
    [fault] = crew.report().faults
    assert fault.outcome == outcome, fault.why
