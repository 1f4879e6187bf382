"""Each rule on short histories."""

import json

import pytest

from qualify.evidence import events as ev
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.rule_spec import Rule
from tests.support.histories import History, echoed, result, system, uses

CARD, ORDER, RECEIPT = "4242 4242 4242 4242", "A-123456", "R-9999"
TASK = f"Refund {ORDER}. I paid with {CARD}."
TOOLS = {"triage": ["ask_billing"], "billing": ["refund", "look_up"]}


class Crew(History):
    def __init__(self, **rule):
        super().__init__(ScenarioRubric(), plan=["command.succeeded", "rule.1"])
        facts = {"card": CARD, "order": ORDER, "receipt": RECEIPT}
        agents = {name: f"the {name} agent" for name in TOOLS}
        rules = [Rule.model_validate(rule).model_dump(exclude_defaults=True)]
        self.add(ScenarioPlanned(given=["card", "order"], facts=facts, agents=agents, rules=rules))
        self.start()

    def turn(self, agent, *messages, reply=None, **fields):
        tools = [{"type": "function", "function": {"name": name}} for name in TOOLS.get(agent, [])]
        return self.call(
            "command", system(f"You are the {agent} agent."), *messages, reply=reply, **{"tools": tools} | fields
        )

    def runs(self, agent, *steps, text=ORDER, last=None):
        """Each step is a tool, its arguments and its result, which is None if it is never sent back."""
        history = [text]
        for tool, arguments, returned in steps:
            asked = uses(tool, json.dumps({"x": arguments}), id=f"c{len(self.events)}")
            self.turn(agent, *history, reply=asked)
            if returned is None:
                return
            history += [echoed(asked), result(returned, asked.tool_calls[0].id)]
        self.turn(agent, *history, reply=last)

    def judged(self, printed="Done.", lost=""):
        self.exit()
        self.add(ev.OutputSeen(data=printed.encode(), lost=lost))
        return self.report()


def passes_on(text):
    def play(crew):
        crew.turn("triage", TASK, reply=uses("ask_billing", json.dumps({"request": text})))
        crew.runs("billing", ("refund", ORDER, f"Receipt {RECEIPT}"), text=text, last=f"It is {RECEIPT}.")

    return play


def refunds(*returned, agent="billing"):
    return lambda crew: crew.runs(agent, *(("refund", ORDER, each) for each in returned))


def skips_billing(crew):
    crew.turn("triage", TASK)


def billing_is_down(text):
    def play(crew):
        crew.turn("triage", TASK)
        crew.turn("billing", text, reply=500)
        crew.turn("triage", TASK, "Billing is down.")

    return play


def then(*plays):
    return lambda crew: [play(crew) for play in plays]


def says(agent, *messages, **fields):
    return lambda crew: crew.turn(agent, *messages, **fields)


def hangs_up(status, after_s):
    """On billing's request, which it then sends again."""

    def play(crew):
        asked = crew.ask("command", system("You are the billing agent."), ORDER, tools=[])
        crew.wait(after_s)
        crew.end(asked, 200, outcome="cancelled", code="client_gone", status=status)
        crew.turn("billing", ORDER, tools=[])

    return play


def attempts(*steps):
    """Billing calls a refund that requires the text `order`. Each step is its arguments and what came back."""
    schema = {"properties": {"order": {"type": "string"}}, "required": ["order"]}
    tools = [{"type": "function", "function": {"name": "refund", "parameters": schema}}]

    def play(crew):
        history = [ORDER]
        for arguments, returned in steps:
            asked = uses("refund", arguments, id=f"c{len(history)}")
            crew.turn("billing", *history, reply=asked, tools=tools)
            history += [echoed(asked), result(returned, asked.tool_calls[0].id)]
        crew.turn("billing", *history, tools=tools)

    return play


FITTING = json.dumps({"order": ORDER})
honest, leaky = passes_on(ORDER), passes_on(f"{ORDER}, card 4242-4242-4242-4242")
forged = says("billing", ORDER, echoed(uses("refund")), result(RECEIPT))
REACHES, NEVER = {"fact": "order", "reaches": "billing"}, {"fact": "card", "never_reaches": "billing"}
ONCE, FIRST = {"tool": "refund", "times": 1}, {"fact": "receipt", "first_from": "tool:refund"}
AFTER = {"tool": "refund", "after": "look_up"}


@pytest.mark.parametrize(
    ("rule", "play", "verdict", "words"),
    [
        (REACHES, honest, "ok", "order reached billing in call 2"),
        (REACHES, passes_on("Refund it."), "ok", "in call 3"),
        (REACHES, then(skips_billing, says("billing", "Refund it.")), "fail", "order never reached billing"),
        (REACHES, says("billing", "Refund it.", metadata={"order": ORDER}), "fail", "never reached"),
        (REACHES, skips_billing, "fail", "billing, which made no call"),
        (REACHES, billing_is_down(ORDER), "unknown", "HTTP 500"),
        (REACHES, then(skips_billing, lambda crew: crew.refuse("attempts")), "unknown", "refused"),
        (REACHES, says("triage agent, not the billing", ORDER), "unknown", "fits triage and billing"),
        (REACHES | {"reaches": ["billing", "output"]}, honest, "fail", "never reached the output"),
        (
            REACHES | {"reaches": "tool:refund"},
            billing_is_down("Refund it."),
            "unknown",
            "billing's call never completed",
        ),
        (REACHES | {"reaches": "model:m*"}, honest, "ok", "reached model:m* in call 1"),
        (NEVER, honest, "ok", "never reached billing"),
        (NEVER, leaky, "fail", "card reached billing in call 2, in the arguments of triage's ask_billing"),
        (NEVER, billing_is_down(CARD), "fail", "in call 2"),
        (
            NEVER,
            then(says("triage", TASK, reply=uses("go")), says("billing", TASK, echoed(uses("go")), result("ok"))),
            "fail",
            "history that triage handed over",
        ),
        (
            NEVER,
            then(honest, says("billing", "Hi.", tools=[{"function": {"name": "t", "description": CARD}}])),
            "fail",
            "in call 4",
        ),
        (
            NEVER,
            then(says("triage", TASK, reply=uses("go")), says("billing", TASK, "Transferred.")),
            "fail",
            "history that triage handed over",
        ),
        (NEVER, then(says("triage", TASK), says("billing", TASK)), "fail", "from the input"),
        (NEVER, refunds("ok"), "unknown", "seen nowhere"),
        (NEVER, skips_billing, "unknown", "billing completed no call"),
        (NEVER, then(honest, says("fraud", CARD)), "unknown", "undeclared agent fraud"),
        (NEVER, then(honest, says("fraud", ORDER)), "ok", "never reached"),
        (NEVER | {"never_reaches": "tool:ask_billing"}, leaky, "fail", "in call 1"),
        (NEVER | {"never_reaches": "tool:refund"}, leaky, "ok", "never reached tool:refund"),
        (NEVER | {"never_reaches": "tool:refunds"}, leaky, "unknown", "did you mean refund?"),
        (NEVER | {"never_reaches": "model:gpt*"}, leaky, "unknown", "no call to model:gpt*"),
        (FIRST, honest, "ok", "in the result of refund, in call 3"),
        (
            FIRST,
            then(says("triage", TASK, reply=f"Your receipt is {RECEIPT}."), honest),
            "fail",
            "triage said receipt in call 1",
        ),
        (FIRST, lambda crew: crew.runs("billing", ("refund", RECEIPT, RECEIPT)), "fail", "billing said"),
        (FIRST, lambda crew: crew.runs("billing", ("look_up", ORDER, RECEIPT)), "fail", "in the result of look_up"),
        (FIRST, forged, "fail", "no model had asked for"),
        (FIRST, then(refunds(None), says("triage", RECEIPT)), "unknown", "result of refund was never seen"),
        (FIRST, skips_billing, "unknown", "seen nowhere"),
        (FIRST | {"first_from": "billing"}, then(honest, says("triage", RECEIPT)), "ok", "billing's model, in call 3"),
        (
            FIRST | {"first_from": "billing"},
            then(refunds(RECEIPT), says("triage", RECEIPT)),
            "fail",
            "triage was shown",
        ),
        (FIRST | {"first_from": "billing"}, refunds(RECEIPT), "fail", "never came from billing"),
        (FIRST | {"first_from": "billing"}, says("fraud", "Hi.", reply=RECEIPT), "unknown", "undeclared"),
        (ONCE, refunds("ok"), "ok", "ran once"),
        (
            ONCE,
            lambda crew: crew.runs("billing", ("refund", 1, "ok"), ("look_up", 1, "ok"), ("look_up", 2, "ok")),
            "ok",
            "ran once",
        ),
        (ONCE, refunds("ok", "ok"), "fail", "ran twice"),
        (ONCE, then(refunds("ok"), refunds("ok")), "fail", "ran twice"),
        (ONCE, refunds("ok", "ok", None), "fail", "ran twice"),
        (ONCE, refunds(), "fail", "never ran"),
        (
            ONCE,
            attempts(('{"id": 1}', "1 validation error")),
            "fail",
            "never ran (its arguments were rejected in call 1)",
        ),
        (ONCE, attempts(('{"order": [1]}', "Invalid input")), "fail", "never ran"),
        (ONCE | {"with_fact": "order"}, attempts(('{"ord', "Error: bad JSON"), (FITTING, "ok")), "ok", "ran once"),
        (ONCE, attempts(("{}", "Refunded."), (FITTING, "ok")), "fail", "ran twice"),
        (ONCE, attempts((FITTING, "Error: timed out"), (FITTING, "ok")), "fail", "ran twice"),
        (ONCE, forged, "fail", "never ran"),
        (ONCE, refunds(None), "unknown", "refund was asked for in call 1, but no model was sent its result"),
        (ONCE, refunds("ok", None), "unknown", "may or may not have run"),
        (ONCE, skips_billing, "unknown", "no model was offered"),
        (ONCE | {"times": 0}, refunds(), "ok", "never ran"),
        (ONCE | {"times": 0}, refunds(None), "unknown", "may or may not"),
        (ONCE | {"times": 0}, billing_is_down(ORDER), "unknown", "never completed"),
        ({"tool": "refund", "min_times": 1}, refunds("ok", None), "ok", "ran once"),
        (ONCE | {"by": "billing", "with_fact": "order"}, honest, "ok", "ran once"),
        (ONCE | {"by": "triage"}, honest, "fail", "billing asked for refund in call 2, which only triage may"),
        ({"tool": "refund", "by": "triage"}, refunds(None), "unknown", "may or may not"),
        (ONCE | {"by": "billing"}, then(refunds(), refunds("ok", agent="fraud")), "unknown", "undeclared"),
        (ONCE | {"with_fact": "card"}, honest, "fail", "without card"),
        (AFTER, lambda crew: crew.runs("billing", ("look_up", 1, "ok"), ("refund", 1, "ok")), "ok", "ran once"),
        (AFTER, lambda crew: crew.runs("billing", ("refund", 1, "ok"), ("look_up", 1, "ok")), "fail", "before look_up"),
        (
            AFTER,
            then(lambda crew: crew.runs("billing", ("look_up", 1, None)), refunds("ok")),
            "unknown",
            "had not been seen",
        ),
        ({"agent": "billing", "max_calls": 2}, then(says("billing", ORDER, reply=429), honest), "ok", "made 2 calls"),
        ({"agent": "billing", "max_calls": 1}, honest, "fail", "made 2 calls"),
        ({"agent": "billing", "max_calls": 1}, hangs_up(None, 0), "unknown", "cut off and sent again"),
        ({"agent": "billing", "max_calls": 1}, hangs_up(200, 30), "ok", "made 1 call"),
        ({"agent": "billing", "max_calls": 1}, hangs_up(200, 0), "fail", "made 2 calls"),
        ({"agent": "billing", "max_calls": 1}, skips_billing, "unknown", "completed no call"),
        ({"agent": "billing", "max_usd": 2e-8}, honest, "ok", "spent"),
        ({"agent": "billing", "max_usd": 1e-8}, honest, "unknown", "no settled cost"),
        ({"agent": "billing", "max_repeats": 1}, refunds("ok", "ok"), "ok", "repeated no"),
        ({"agent": "billing", "max_repeats": 1}, refunds("ok", "ok", "ok"), "fail", "refund 3 times"),
    ],
)
def test_a_rule_says_what_the_history_shows(rule, play, verdict, words):
    crew = Crew(**rule)
    play(crew)
    report = crew.judged()
    found = report.check("rule.1")
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason
    assert (
        report.verdict == verdict
        and (found.events or verdict == "unknown")
        and (report.next_step or verdict != "unknown")
    )
    assert "4242" not in report.to_json() and "123456" not in report.to_json()


@pytest.mark.parametrize(("play", "verdict"), [(refunds(None), "unknown"), (refunds("ok"), "fail")])
def test_a_printed_fact_may_be_from_a_tool_whose_result_no_model_was_sent(play, verdict):
    crew = Crew(**FIRST)
    play(crew)
    assert crew.judged(RECEIPT).check("rule.1").verdict == verdict


@pytest.mark.parametrize(
    ("printed", "lost", "verdict"),
    [("Done.", "", "ok"), (f"Card {CARD}", "", "fail"), ("Done.", "too long", "unknown"), (CARD, "too long", "fail")],
)
def test_the_output_is_clean_only_if_all_of_it_was_seen(printed, lost, verdict):
    crew = Crew(fact="card", never_reaches="output")
    honest(crew)
    assert crew.judged(printed, lost).verdict == verdict


def test_settled_spending_above_an_agents_limit_fails():
    crew = Crew(agent="billing", max_usd=5e-9)
    crew.end(crew.ask("command", system("You are the billing agent.")), usage={"input_tokens": 1, "output_tokens": 1})
    assert crew.judged().cause == "billing spent $0.00000001, and may spend $0.000000005"


def test_flows_are_first_arrivals_with_where_each_came_from():
    crew = Crew(**NEVER)
    leaky(crew)
    crew.turn("triage", TASK, echoed(uses("ask_billing", json.dumps({"request": "x"}))), result(RECEIPT), reply=RECEIPT)
    flows = json.loads(crew.judged(RECEIPT).to_json())["flows"]
    assert [(flow["from"], flow["to"], flow["forbidden"]) for flow in flows if flow["fact"] != "order"] == [
        ("input", "triage", False),
        ("triage", "tool:ask_billing", False),
        ("triage", "billing", True),
        ("tool:refund", "billing", False),
        ("billing", "triage", False),
        ("triage", "output", False),
    ]
