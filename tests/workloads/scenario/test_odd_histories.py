"""Rules on histories that are stored, rewritten, retried or cut short."""

import json

import pytest

from qualify.base import jsonio
from qualify.evidence import events as ev
from qualify.evidence.events.calls import PLANTED
from qualify.wire import MOCKS, Reply, ToolCall
from tests.support.histories import echoed, result, system, uses
from tests.workloads.scenario.test_rules import (
    AFTER,
    CARD,
    FIRST,
    NEVER,
    ONCE,
    ORDER,
    REACHES,
    RECEIPT,
    TASK,
    Crew,
    attempts,
    honest,
    refunds,
    says,
    then,
)

REFUND = uses("refund", json.dumps({"x": ORDER}))


def responds(reply=None, **request):
    """A Responses call. Its reply is stored as r1, r2 and so on."""

    def play(crew):
        asked = crew.ask()
        asked.api, asked.request, name = "responses", {"model": "m", **request}, f"r{asked.call}"
        body = MOCKS["responses"].write(Reply(text="Hm.")) | {"id": name}
        body["output"] = [*(reply or []), *body["output"]]
        crew.end(asked, body=jsonio.dumps(body), reply_id=name)

    return play


def parts(*texts):
    return [{"role": "user", "content": [{"type": "input_text", "text": text} for text in texts]}]


def prompt(agent):
    return f"You are the {agent} agent."


def judged(rule, play):
    crew = Crew(**rule)
    play(crew)
    return crew.judged().check("rule.1")


takes_over = responds(instructions=prompt("billing"), input="Go on.", previous_response_id="r1")
THOUGHT = [{"type": "reasoning", "id": "rs", "summary": [{"type": "summary_text", "text": f"The card is {CARD}."}]}]
NOTE = [{"role": "developer", "content": "Be brief."}, *parts(ORDER)]


@pytest.mark.parametrize(
    ("rule", "play", "verdict"),
    [
        (NEVER, then(responds(instructions=prompt("triage"), input=parts(CARD, "Help me")), takes_over), "fail"),
        (NEVER, then(responds(THOUGHT, instructions=prompt("triage") + CARD, input="Hi."), takes_over), "fail"),
        (NEVER, then(responds(instructions=prompt("triage") + CARD, input="Hi."), takes_over), "ok"),
        (NEVER, then(says("triage", TASK), takes_over), "unknown"),
        (REACHES, then(says("triage", TASK), takes_over), "unknown"),
        (
            REACHES,
            then(responds(input=[system(prompt("billing"))]), responds(input=NOTE, previous_response_id="r1")),
            "ok",
        ),
    ],
)
def test_stored_history_keeps_its_facts_and_its_agent(rule, play, verdict):
    assert judged(rule, play).verdict == verdict


def answered(agent="billing", sent=REFUND, **fields):
    return says(agent, ORDER, echoed(sent), result("ok", sent.tool_calls[0].id), **fields)


asks = says("billing", ORDER, reply=REFUND)
TWINS = Reply(tool_calls=[*REFUND.tool_calls, *REFUND.tool_calls])
AT_ONCE = Reply(tool_calls=[ToolCall("a", "look_up", "{}"), ToolCall("b", "refund", "{}")])
NUMBER = '{"order": 123456}'


@pytest.mark.parametrize(
    ("rule", "play", "verdict"),
    [
        (ONCE, then(asks, answered(sent=uses("refund", json.dumps({"x": ORDER}), id="renamed"))), "ok"),
        (ONCE, then(asks, answered(sent=uses("refund", '{"x": 1}', id="renamed"))), "unknown"),
        (ONCE, then(asks, says("billing", ORDER, result("ok"))), "ok"),
        (ONCE, then(asks, says("billing", ORDER, result("ok", "other"))), "unknown"),
        (ONCE | {"times": 2}, then(asks, asks, answered(reply=500), answered()), "unknown"),
        (ONCE | {"times": 2}, then(asks, asks, answered(), answered()), "ok"),
        (ONCE | {"times": 2}, then(asks, asks, answered(reply=500), answered(), answered()), "ok"),
        ({"tool": "refund", "by": "billing"}, then(says("triage", ORDER, reply=REFUND), asks, answered()), "unknown"),
        (
            ONCE,
            then(says("billing", reply=TWINS), says("billing", echoed(TWINS), result("ok"), result("ok"))),
            "fail",
        ),
        (
            {"tool": "refund", "after": "look_up"},
            then(says("billing", reply=AT_ONCE), says("billing", echoed(AT_ONCE), result("", "a"), result("", "b"))),
            "fail",
        ),
        (ONCE, attempts(("{}", '{"done": true, "error": null}'), ('{"order": "A"}', "ok")), "fail"),
        (ONCE, attempts((NUMBER, "Error: the bank timed out"), ('{"order": "A"}', "ok")), "fail"),
        (ONCE, attempts((NUMBER, "Error: expected a string"), ('{"order": "A"}', "ok")), "ok"),
    ],
)
def test_a_run_is_counted_once_whatever_became_of_its_id_and_its_history(rule, play, verdict):
    assert judged(rule, play).verdict == verdict


@pytest.mark.parametrize("rule", [ONCE | {"times": 0}, NEVER | {"never_reaches": "tool:refund"}])
def test_a_tool_that_was_offered_only_in_a_call_that_failed_was_not_tested(rule):
    assert judged(rule, then(says("billing", TASK, reply=400), says("billing", TASK, tools=[]))).verdict == "unknown"


@pytest.mark.parametrize("schema", [{"enum": [1, 4242424242424242]}, {"properties": {CARD: {}}}])
def test_a_fact_anywhere_in_a_tools_schema_was_shown(schema):
    shown = says("billing", "Hi.", tools=[{"type": "function", "function": {"name": "t", "parameters": schema}}])
    assert judged(NEVER, then(honest, shown)).verdict == "fail"


def test_a_misspelt_tool_that_a_fact_must_reach_gets_its_near_name():
    assert "did you mean refund?" in judged(REACHES | {"reaches": "tool:refnd"}, honest).reason


def ended_by_the_deadline(crew):
    crew.stop("deadline")
    crew.add(ev.ChildExited(name=ev.TARGET, code=None, ended_by_run=True, error="was ended"))


@pytest.mark.parametrize("ending", [ended_by_the_deadline, lambda crew: (crew.refuse("attempts"), crew.exit())])
@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        (NEVER, "unknown"),
        (ONCE, "unknown"),
        ({"agent": "billing", "max_calls": 9}, "unknown"),
        ({"agent": "billing", "max_calls": 1}, "fail"),
        ({"tool": "refund", "min_times": 1}, "ok"),
        (REACHES, "ok"),
        ({"fact": "receipt", "first_from": "tool:refund"}, "ok"),
    ],
)
def test_a_crew_that_was_stopped_has_not_shown_what_it_would_never_do(ending, rule, verdict):
    crew = Crew(**rule)
    honest(crew)
    ending(crew)
    assert crew.report().check("rule.1").verdict == verdict


def test_a_call_of_a_check_is_not_a_call_of_the_crew():
    crew = Crew(fact="order", reaches="output")
    crew.events[0].plan.append("calls.completed")
    crew.call("rule.2", "Is this answer good?")
    assert crew.judged(ORDER).verdict == "unknown"


def last_call(**changes):
    return lambda crew: [setattr(crew.events[-2], name, value) for name, value in changes.items()]


def plants(fact):
    return last_call(rewrites=[{"field": "(planted)", "to": None, PLANTED: fact}])


def embeds(given):
    return then(lambda crew: crew.call(), last_call(api="embeddings", request={"model": "m", "input": given}))


def streams(reply, meanwhile=lambda crew: None, **ending):
    def play(crew):
        asked = crew.ask("command", system(prompt("billing")), ORDER, stream=True)
        meanwhile(crew)
        crew.end(asked, body=b"".join(MOCKS["chat"].write_stream(reply, {})), streamed=True, **ending)

    return play


def repeats(*arguments):
    return then(*(says("billing", reply=uses("refund", each)) for each in arguments))


def looks_up(*answers):
    return then(says("billing", reply=uses("look_up", "{")), *answers)


def looked_up(text):
    return says("billing", echoed(uses("look_up", "{")), result(text))


half_asks = streams(REFUND, outcome="failed", error="cut")
NO_REPEAT = {"agent": "billing", "max_repeats": 0}


@pytest.mark.parametrize(
    ("rule", "play", "verdict"),
    [
        (NEVER, then(says("triage", TASK), says("billing", ORDER, reply=400)), "unknown"),
        (NEVER, then(honest, embeds(CARD)), "ok"),
        (NEVER, then(honest, lambda crew: crew.call("rule.2", system(prompt("billing")), CARD)), "ok"),
        (NEVER, then(responds(input=[system(prompt("triage"))]), plants("card"), takes_over), "fail"),
        (NEVER, then(responds(instructions=prompt("triage")), plants("card"), takes_over), "ok"),
        (
            NEVER | {"never_reaches": "model:m"},
            then(says("triage", CARD, model="big"), last_call(model="big"), embeds([1, 2])),
            "unknown",
        ),
        (FIRST | {"first_from": "billing"}, streams(Reply(text=RECEIPT), says("triage", RECEIPT)), "ok"),
        (FIRST, then(refunds(RECEIPT), plants("receipt")), "fail"),
        (AFTER, looks_up(refunds("ok"), looked_up("Found.")), "unknown"),
        (AFTER, looks_up(looked_up("Invalid JSON."), refunds("ok")), "fail"),
        (AFTER | {"after": "lookup"}, refunds("ok"), "unknown"),
        ({"tool": "refund", "max_times": 1}, refunds("ok", "ok"), "fail"),
        ({"tool": "refund", "min_times": 2}, refunds("ok"), "fail"),
        (ONCE | {"times": 0}, then(refunds(), half_asks), "unknown"),
        (NO_REPEAT, then(half_asks, asks), "ok"),
        (NO_REPEAT, then(says("triage", reply=REFUND), asks), "ok"),
        (NO_REPEAT, repeats('{"a": 1, "b": 2}', '{"b":2,"a":1}'), "fail"),
        (NO_REPEAT, then(honest, says("triage agent, not the billing", ORDER, reply=REFUND)), "unknown"),
    ],
)
def test_a_rule_rests_only_on_what_was_the_crews_and_was_seen(rule, play, verdict):
    assert judged(rule, play).verdict == verdict


@pytest.mark.parametrize(
    ("rule", "last"),
    [
        (REACHES | {"reaches": "output"}, ev.OutputSeen(data=b"Done.", lost="too long")),
        (NEVER | {"never_reaches": "output"}, None),
        ({"check": "./test"}, ev.ChildExited(name="rule.1", code=0, ended_by_run=True, error="")),
    ],
)
def test_output_or_a_check_that_was_not_seen_to_its_end_decides_nothing(rule, last):
    crew = Crew(**rule)
    honest(crew)
    crew.exit()
    if last:
        crew.add(last)
    assert crew.report().check("rule.1").verdict == "unknown"
