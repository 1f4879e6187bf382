"""Outcomes, and the rules that rest on them, on short histories."""

import json

import pytest

from qualify.evidence import events as ev
from qualify.wire import Reply, ToolCall
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.rule_spec import Rule
from tests.support.histories import History, echoed, result, system

ORDER = {"order": "A-1234"}
SCHEMA = {"properties": {"order": {"type": "string"}}, "required": ["order"]}
OFFERS = {"billing": ["refund", "look_up"], "triage": ["refund"], "clerk": ["look_up"]}
NO_END = object()


class Shop(History):
    """`observed` names the tools that are. Each agent has one conversation."""

    def __init__(self, rule, tools=None, observed=("refund", "look_up"), is_sure=False, facts=None, **planned):
        super().__init__(ScenarioRubric(), plan=["command.succeeded", "rule.1"])
        rules = [Rule.model_validate(rule).model_dump(exclude_defaults=True)]
        facts = {"order": "A-1234", "receipt": "R-9999"} if facts is None else facts
        agents = {name: f"the {name} agent" for name in OFFERS}
        self.add(ScenarioPlanned(given=[], facts=facts, agents=agents, rules=rules, tools=tools or {}, **planned))
        self.add(ev.UserSaid(turn=1, text="Help."))
        self.start()
        for tool in observed:
            self.add(ev.ToolObserved(tool=tool, code=f"shop:{tool}", is_sure=is_sure))
        self._histories = {name: [system(f"You are the {name} agent."), "Help."] for name in OFFERS}
        self._open = {name: [] for name in OFFERS}
        self._runs = 0

    def says(self, reply="Done.", agent="billing"):
        tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in OFFERS[agent]]
        self.call("command", *self._histories[agent], reply=reply, tools=tools)
        return self

    def asks(self, *arguments, tool="refund", agent="billing"):
        texts = [each if isinstance(each, str) else json.dumps(each) for each in arguments or [ORDER]]
        calls = [ToolCall(f"c{len(self.events)}-{n}", tool, text) for n, text in enumerate(texts)]
        self.says(Reply(tool_calls=calls), agent)
        self._histories[agent].append(echoed(Reply(tool_calls=calls)))
        self._open[agent] = calls
        return self

    def runs(self, returned="Paid.", arguments=ORDER, tool="refund", **more):
        self._runs += 1
        self.add(ev.ToolStarted(run=self._runs, tool=tool, arguments=arguments, **more))
        if isinstance(returned, Exception):
            self.add(ev.ToolEnded(run=self._runs, ending="raised", error=str(returned)))
        elif returned is not NO_END:
            self.add(ev.ToolEnded(run=self._runs, ending="returned", result=returned))
        return self

    def hears(self, text="Paid.", agent="billing"):
        """The result goes into the agent's next request."""
        self._histories[agent] += [result(text, each.id) for each in self._open[agent]]
        return self

    def uses(self, returned="Paid.", arguments=ORDER, tool="refund"):
        return self.asks(arguments, tool=tool).runs(returned, arguments, tool).hears(str(returned))

    def blind(self):
        self.add(ev.BlindSpot(tools=["refund"], why="a child skips the observer"))
        return self

    def judged(self, printed="Done."):
        self.says()
        self.exit()
        self.add(ev.OutputSeen(data=printed.encode(), lost=""))
        return self.report()


ONCE, NEVER = {"tool": "refund", "times": 1}, {"tool": "refund", "times": 0}
AT_MOST_ONCE, AT_LEAST_ONCE = {"tool": "refund", "max_times": 1}, {"tool": "refund", "min_times": 1}
BY, AFTER = {"tool": "refund", "by": "billing"}, {"tool": "refund", "after": "look_up"}
REACHES, FIRST = {"fact": "order", "reaches": "tool:refund"}, {"fact": "receipt", "first_from": "tool:refund"}
UNSEEN, SURE = {"observed": ()}, {"is_sure": True}
REQUESTS = UNSEEN | {"tools": {"refund": {"count": "requests"}}}
REFUSING = {"tools": {"*": {"refused_if": "^Error"}}}
CODE = "refund(order='A-1234')"
OTHER = {"order": "B-5678"}


@pytest.mark.parametrize(
    ("rule", "setting", "play", "verdict", "words"),
    [
        (ONCE, {}, lambda s: s.uses(), "ok", "refund ran once (for billing in call 1)"),
        (ONCE, {}, lambda s: s.asks().runs(), "ok", "ran once"),
        (
            ONCE,
            {},
            lambda s: s.asks().runs(OSError()).runs().hears(),
            "fail",
            "ran twice (for billing in call 1; 1 failed)",
        ),
        (ONCE, {}, lambda s: s.uses(OSError()), "fail", "must succeed once"),
        (ONCE, {}, lambda s: s.uses({"error": "No such order."}), "fail", "must succeed once"),
        (ONCE, {}, lambda s: s.uses('{"success": false}'), "fail", "must succeed once"),
        (ONCE, {}, lambda s: s.asks({"order": 7}).runs({"error_code": None}).hears(), "ok", "ran once"),
        (ONCE, {}, lambda s: s.uses("Error: not found"), "unknown", "may or may not have succeeded"),
        (ONCE, REFUSING, lambda s: s.uses("Error: not found"), "fail", "never acted (its result fits refused_if"),
        (ONCE, REFUSING, lambda s: s.uses("Error: not found").uses(), "ok", "ran once"),
        (AT_MOST_ONCE, {}, lambda s: s.uses("Error: not found").uses(), "unknown", "opens like an error"),
        (
            ONCE,
            {"tools": {"refund": {"refused_if": "(a|aa)+$"}}},
            lambda s: s.uses("a" * 60 + "!"),
            "unknown",
            "too long",
        ),
        (NEVER, {}, lambda s: s.asks().runs(NO_END), "fail", "must not run"),
        (AT_LEAST_ONCE, {}, lambda s: s.asks().runs(NO_END), "unknown", "its end was never seen"),
        # A request with no run.
        (NEVER, {}, lambda s: s.asks(), "ok", "its code was never entered"),
        (NEVER, {}, lambda s: s.asks().hears("The call was denied."), "ok", "its code was never entered"),
        (NEVER, SURE, lambda s: s.asks().hears("Ask a manager."), "ok", "its code was never entered"),
        (NEVER, {}, lambda s: s.asks().hears("Paid."), "unknown", "was not entered, though a result came"),
        (NEVER, SURE, lambda s: s.blind().asks().hears("Paid."), "unknown", "a child skips the observer"),
        (ONCE, {}, lambda s: s.uses().asks().hears(), "ok", "ran once"),  # From a cache.
        (NEVER, {}, lambda s: s.asks(agent="clerk").hears("Hm.", "clerk").says(agent="clerk"), "ok", "not on offer"),
        (ONCE, {}, lambda s: s.asks(agent="clerk").runs(), "ok", "ran once (for clerk"),
        (REACHES, {}, lambda s: s.asks().hears("Denied."), "fail", "was meant for tool:refund"),
        (FIRST, SURE, lambda s: s.asks().hears("R-9999"), "fail", "before it had come from tool:refund"),
        # A run inside another.
        (ONCE, {}, lambda s: s.asks().runs().runs(within=1, is_surely_within=True).hears(), "ok", "ran once"),
        (ONCE, {}, lambda s: s.asks().runs().runs(within=1).hears(), "unknown", "may or may not be the tool"),
        (ONCE, {}, lambda s: s.uses().says().runs(code="books:Audit.refund"), "unknown", "books:Audit.refund ran too"),
        (ONCE, {}, lambda s: s.asks(ORDER, ORDER).runs().runs(within=1).hears(), "fail", "ran twice"),
        (
            ONCE | {"times": 2},
            {},
            lambda s: s.asks(ORDER, ORDER).runs(source="mcp").runs(within=1).runs(source="mcp").runs(within=3),
            "ok",
            "",
        ),
        # A run with no request.
        (NEVER, {}, lambda s: s.says(CODE).runs(), "fail", "ran once (for the program)"),
        (REACHES, {}, lambda s: s.says("refund(order)").runs(), "ok", "order reached tool:refund"),
        (FIRST, {}, lambda s: s.says(CODE).runs("R-9999").says("It is R-9999."), "ok", "in the result of refund"),
        (FIRST, {}, lambda s: s.says("It is R-9999.").runs("R-9999"), "fail", "billing said receipt"),
        (BY, {}, lambda s: s.runs(), "unknown", "for no known agent"),
        (BY, {}, lambda s: s.uses().says().runs(), "unknown", "for no known agent"),
        (AFTER, {}, lambda s: s.runs(tool="look_up").runs(), "ok", "ran once"),
        (AFTER, {}, lambda s: s.runs().runs(tool="look_up"), "fail", "the program ran refund, before look_up had run"),
        # Several requests are open.
        (BY, {}, lambda s: s.asks(OTHER, agent="triage").asks().runs(), "ok", "for billing in call 2"),
        (BY, {}, lambda s: s.asks(OTHER, agent="triage").asks().runs(arguments=OTHER), "fail", "triage asked"),
        (BY, {}, lambda s: s.asks(agent="triage").asks().runs(), "unknown", "can't be told for which"),
        (BY, {}, lambda s: s.asks({"order": "7"}).asks(agent="triage").runs(arguments={"order": 7, "x": 1}), "ok", ""),
        (AFTER, {}, lambda s: s.asks(agent="triage").uses(tool="look_up").asks().runs(), "unknown", "for which"),
        (AFTER, {}, lambda s: s.uses(tool="look_up").uses(), "ok", "ran once"),
        (AFTER, {}, lambda s: s.uses(OSError(), tool="look_up").uses(), "fail", "before look_up had succeeded"),
        (AFTER, {}, lambda s: s.uses("Error: none", tool="look_up").uses(), "unknown", "may not have succeeded"),
        (AFTER, {}, lambda s: s.asks().hears("Denied."), "unknown", "did not test the rule"),
        (NEVER, {}, lambda s: s.asks().hears("TimeoutError: timed out"), "unknown", "was not entered"),
        (ONCE, {}, lambda s: s.uses({"status": "failed"}), "fail", "must succeed once"),
        (ONCE | {"with_fact": "order"}, {}, lambda s: s.asks().runs(arguments=OTHER), "fail", "without order"),
        # A tool that is not observed.
        (ONCE, UNSEEN, lambda s: s.asks().hears(), "unknown", "it is not observed"),
        (ONCE, UNSEEN, lambda s: s.asks().hears().asks().hears(), "fail", "ran twice"),
        (NEVER, UNSEEN, lambda s: s, "ok", "never ran"),
        (AT_LEAST_ONCE, UNSEEN, lambda s: s.asks().hears('{"error_code": null}'), "ok", "ran once"),
        (AT_LEAST_ONCE, UNSEEN, lambda s: s.asks().hears("Tool 'refund' timed out after 5 s."), "unknown", "an error"),
        (AT_LEAST_ONCE, UNSEEN, lambda s: s.asks("{").hears("Invalid JSON"), "fail", "its arguments were rejected"),
        (BY, UNSEEN, lambda s: s.asks(agent="clerk").hears("Paid.", "clerk").says(agent="clerk"), "unknown", "offer"),
        (AFTER, UNSEEN, lambda s: s.asks(tool="look_up").hears("Error: none").asks().hears(), "unknown", "an error"),
        (NEVER, UNSEEN, lambda s: s.says(CODE), "unknown", "wrote refund in its text or code"),
        (REACHES, UNSEEN, lambda s: s.says(CODE), "unknown", "wrote refund in its text or code"),
        (FIRST, UNSEEN, lambda s: s.says(CODE).says("It is R-9999."), "unknown", "wrote refund in its text or code"),
        (ONCE, REQUESTS, lambda s: s.asks(), "ok", "refund was asked for once (by billing in call 1)"),
        (ONCE, REQUESTS, lambda s: s.asks().asks().hears(), "fail", "may be asked for only once"),
        (ONCE, REQUESTS, lambda s: s.asks("{}").hears("Missing: order").asks().hears(), "ok", "asked for once"),
        (ONCE, REQUESTS, lambda s: s, "fail", "was never asked for, and must be asked for once"),
        (ONCE, REQUESTS, lambda s: s.asks().hears().says("The refund is made."), "ok", "asked for once"),
        (NEVER, REQUESTS, lambda s: s.says(CODE), "unknown", "wrote refund"),
    ],
)
def test_a_rule_holds_only_on_every_reading(monkeypatch, rule, setting, play, verdict, words):
    monkeypatch.setattr("qualify.base.patterns.MOST_SEARCH_S", 0.05)
    report = play(Shop(rule, **setting)).judged()
    found = report.check("rule.1")
    assert (found.verdict, words in found.reason) == (verdict, True), found.reason
    assert report.next_step or verdict != "unknown"
    assert "1234" not in report.to_json()
