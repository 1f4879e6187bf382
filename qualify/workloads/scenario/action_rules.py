"""Grading `actions`: the tools that act did just what is listed, in any order, and nothing else."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from qualify.base.jsonio import Json
from qualify.base.pairing import pair_up
from qualify.base.slots import is_one_slot
from qualify.base.text import count
from qualify.checks import Finding, Record, fail, ok, unknown
from qualify.observer.names import is_glob, squashed
from qualify.tools.hints import how_to_count, table_header
from qualify.tools.use import ToolUse
from qualify.value_tests import Difference
from qualify.workloads.scenario.differences import shortened, showing, where_in
from qualify.workloads.scenario.doubts import (
    did_not_happen,
    hidden_runs,
    nothing_to_judge,
    unless_unfinished,
    written_as_text,
)
from qualify.workloads.scenario.fact_index import FactIndex
from qualify.workloads.scenario.graders import NumberedRule
from qualify.workloads.scenario.tool_wording import who_used
from qualify.workloads.scenario.use_rules import Unsettled, in_arguments, in_result


def grade_actions(record: Record, rule: NumberedRule) -> Iterator[Finding]:
    """Yield what was done but not listed, what was listed but not done, and each doubt about either."""
    actions = _Actions(record, rule)
    problems = [*actions.extra(), *actions.missing(), *actions.doubts()]
    yield from problems or [unless_unfinished(record, actions.all_done())]


def _is_single(value: object) -> bool:
    return not isinstance(value, dict | list)


class _UseLookup:
    """Finds uses by an argument's value, so that a long list of actions need not test every use against each."""

    def __init__(self, uses: list[ToolUse]) -> None:
        self._by_tool: dict[str, list[int]] = defaultdict(list)
        self._by_value: dict[tuple[str, str, object], list[int]] = defaultdict(list)
        self._cut: dict[str, list[int]] = defaultdict(list)  # Their arguments were not kept whole, so any may fit.
        for at, use in enumerate(uses):
            tool = squashed(use.tool)
            self._by_tool[tool].append(at)
            if use.started and not use.started.is_whole:
                self._cut[tool].append(at)
                continue
            for name, value in use.arguments.items():
                if _is_single(value):
                    self._by_value[tool, name, value].append(at)

    def candidates(self, tool: str, arguments: Json) -> list[int]:
        """Return the index of each use that may have these arguments, and of some that don't."""
        tool = squashed(tool)
        narrowed = (self._by_value[tool, name, value] + self._cut[tool] for name, value in arguments.items())
        return min(narrowed, key=len, default=self._by_tool[tool])


class _Actions:
    """One rule's listed actions, and the uses of the tools that act. A listed tool acts, whatever its entry says."""

    def __init__(self, record: Record, rule: NumberedRule) -> None:
        self._record = record
        self._rule = rule
        self._index = FactIndex.of(record)
        self._listed: list[Json] = rule.given["actions"]
        self._unsettled: list[tuple[ToolUse, Unsettled]] = []
        tools = self._index.tools
        names = [*tools.table.entries, *self._index.offered, *(action["tool"] for action in self._listed)]
        listed = {squashed(action["tool"]) for action in self._listed}
        used = {squashed(use.tool): use.tool for use in tools.all}
        known = {squashed(name): name for name in names if not is_glob(name)} | used
        self._acting = [name for key, name in known.items() if key in listed or tools.table.entry(name).acts]
        self._undeclared = [name for key, name in known.items() if key not in listed and not tools.table.declares(name)]
        uses = (use for name in self._acting for use in tools.counted(name) if use.outcome != "refused")
        self._uses = sorted(uses, key=lambda use: use.events[0].seq)

    def _difference(self, action: Json, use: ToolUse) -> tuple[str, Difference] | None:
        """Return the part in which a use differs from an action of its tool, and how. Raises Unsettled."""
        if "args" in action and (found := in_arguments(use, action["args"], self._rule.table_test(action["args"]))):
            return where_in("", found), found
        if "result" in action and (found := in_result(use, self._rule.test(action["result"]))):
            return where_in("result", found), found
        return None

    def _choices(self, uses: list[ToolUse]) -> list[list[int]]:
        """Return, for each listed action, the index of each use that may be it."""
        lookup = _UseLookup(uses)

        def may_be(action: Json, use: ToolUse) -> bool:
            try:
                return self._difference(action, use) is None
            except Unsettled as doubt:
                self._unsettled = self._unsettled or [(use, doubt)]
                return True

        def row(action: Json) -> list[int]:
            candidates = lookup.candidates(action["tool"], self._plain_arguments(action))
            return [at for at in candidates if may_be(action, uses[at])]

        return list(map(row, self._listed))

    def _plain_arguments(self, action: Json) -> Json:
        """Return the arguments that must equal one value. A slot alone may also equal a number, so it is left out."""
        tests = action.get("args", {}).items()
        return {name: self._rule.filled(test) for name, test in tests if _is_single(test) and not is_one_slot(test)}

    def extra(self) -> Iterator[Finding]:
        """Yield a failure for the first use that may have acted, and that no listed action is left for."""
        uses = [use for use in self._uses if use.counts][: len(self._listed) + 1]  # Among these, one must be left over.
        choices = self._choices(uses)
        actions_of = [0] * len(uses)
        for number, row in enumerate(choices):
            for at in row:
                actions_of[at] |= 1 << number
        pairs = pair_up(actions_of)
        use = next((use for at, use in enumerate(uses) if at not in pairs), None)
        if use is None:
            return
        paired = set(pairs.values())
        unpaired = (action for at, action in enumerate(self._listed) if at not in paired)
        nearest = next((action for action in unpaired if squashed(action["tool"]) == squashed(use.tool)), None)
        done = f"{use.tool}({shortened(use.arguments)})"
        who = who_used(self._index, use)
        if nearest and (differing := self._difference(nearest, use)):
            part, difference = differing
            found = fail(f"{who}, and its {part} {difference.problem}", use.events[0])
            found = showing(found, f"{part} of {done}", difference.wanted, difference.came)
        else:
            is_listed = bool(actions_of[uses.index(use)])
            found = fail(f"{who}, which is {'once more than is listed' if is_listed else 'not listed'}", use.events[0])
            found = replace(found, difference=f"an action that is not wanted\n+ came:   {done}")
        yield replace(found, harm=True)

    def missing(self) -> Iterator[Finding]:
        """Yield a failure for the first listed action that can't have succeeded."""
        listed = {squashed(action["tool"]) for action in self._listed}
        uses = [use for use in self._uses if use.outcome != "failed" and squashed(use.tool) in listed]
        pairs = pair_up([sum(1 << at for at in row) for row in self._choices(uses)])
        for number, action in enumerate(self._listed, 1):
            if number - 1 not in pairs:
                tool = action["tool"]
                has_failed = any(use.outcome == "failed" for use in self._index.tools.of(tool))
                reason = f"action {number}, {tool}, {'did not succeed' if has_failed else 'was not done'}"
                wanted = shortened(self._rule.filled(action))
                found = replace(did_not_happen(self._record, reason), difference=f"action {number}\n- wanted: {wanted}")
                yield written_as_text(self._record, tool) or found
                return

    def doubts(self) -> Iterator[Finding]:
        """Yield each reason for which something else may have acted, or a listed action may not have."""
        index, record = self._index, self._record
        for tool in self._undeclared:
            if use := next((use for use in index.tools.of(tool) if use.outcome != "refused"), None):
                hint = f"Add {table_header(tool)}, with acts = true if it changes anything and else acts = false."
                yield unknown(
                    f"{who_used(index, use)}, which is not declared, so it may have acted", *use.events, hint=hint
                )
        for use in self._uses:
            if use.outcome == "unknown":
                reason = f"{who_used(index, use)}, but {use.why}, so it may or may not have acted"
                yield nothing_to_judge(record, reason, use.events[0], hint=use.hint)
                break
        for use, doubt in self._unsettled:
            yield unknown(f"{who_used(index, use)}, but {doubt}", use.events[0], hint=doubt.hint)
        for tool in self._acting:
            yield from filter(None, [hidden_runs(record, tool)])
            uses = [use for use in index.tools.of(tool) if use.outcome != "refused"]
            if uses and index.tools.may_run_unseen(tool):
                reason = f"{tool} is not observed, so it may have acted more often than it was asked to"
                yield unknown(reason, uses[0].events[0], hint=how_to_count(tool))
        yield from filter(None, (written_as_text(record, tool) for tool in (*self._acting, *self._undeclared)))

    def all_done(self) -> Finding:
        """Return the pass. That nothing else acted shows in the calls, of which one at least must have completed."""
        completed = [call.last for call in self._index.calls if call.completed]
        if not completed:
            return nothing_to_judge(self._record, "no model call completed", hint=self._record.blame.hint)
        cited = (*(use.events[0] for use in self._uses), *completed)
        verb = "asked for" if any(self._index.tools.counts_requests(use.tool) for use in self._uses) else "done"
        if not self._listed:
            return ok("nothing acted", *cited)
        were = "was" if len(self._listed) == 1 else "were"
        return ok(f"{count(len(self._listed), 'listed action')} {were} {verb}, and nothing else", *cited)
