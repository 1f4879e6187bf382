"""What came of each use of a tool. Where the evidence does not settle that, it is `unknown`."""

import re
from collections import defaultdict
from functools import cache, cached_property

from qualify.base.patterns import PatternTooSlow, UserPattern
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.observer.names import squashed
from qualify.tools import results
from qualify.tools.hints import how_to_observe, table_header
from qualify.tools.joining import join_runs
from qualify.tools.table import ToolTable
from qualify.tools.use import ToolOutcome, ToolUse
from qualify.transcript import ModelCall, ToolRequest


class ToolUses:
    """All the uses of tools in one record, each with its outcome."""

    def __init__(self, record: Evidence, calls: list[ModelCall], requests: list[ToolRequest], table: ToolTable) -> None:
        self.table = table
        self._calls = calls
        self._pattern = cache(UserPattern)
        self.all = join_runs(record, requests)
        self._by_tool: dict[str, list[ToolUse]] = defaultdict(list)
        for use in self.all:
            self._by_tool[squashed(use.tool)].append(use)

        runs = [use for use in self.all if use.started]
        self._observed: dict[str, ev.Event] = {squashed(use.tool): use.events[0] for use in runs}
        self._observed |= {squashed(each.tool): each for each in record.all(ev.ToolObserved)}
        self._sure = {squashed(each.tool) for each in record.all(ev.ToolObserved) if each.is_sure}
        self._sure |= {squashed(use.tool) for use in runs if use.request}
        self._blind = {squashed(tool): spot.why for spot in record.all(ev.BlindSpot) for tool in spot.tools}
        self._hidden = {
            squashed(tool): spot for spot in record.all(ev.BlindSpot, hides_runs=True) for tool in spot.tools
        }
        self._functions = {squashed(each.tool) for each in record.all(ev.ToolObserved, is_method=False)}
        # The code that ran for each tool's requests, and what models were then told.
        self._asked_code = {(squashed(use.tool), use.started.code) for use in runs if use.request and use.started}
        self._answers = {(use.request.call.name, hash(use.request.result)) for use in runs if use.request}
        self._ran_when_asked = {tool for tool, _ in self._asked_code}
        self._stubbed = {squashed(use.tool) for use in self.all if table.entry(use.tool).has_a_fixed_stub}
        self._ran_regardless = {each.run for each in record.all(ev.RanRegardless)}
        self._has_lost_its_disk = record.first(ev.WriteFailed) is not None
        self.written_in = cache(self._written_in)
        for use in self.all:
            self._judge(use)

    def of(self, tool: str) -> list[ToolUse]:
        return self._by_tool.get(squashed(tool), [])

    def observed_at(self, tool: str) -> ev.Event | None:
        """Return an event which shows that the tool is observed, or None if it is not."""
        return self._observed.get(squashed(tool))

    def counts_requests(self, tool: str) -> bool:
        return self.table.entry(tool).count == "requests"

    def may_run_unseen(self, tool: str) -> bool:
        """Whether one request for the tool may have led to any number of runs."""
        return not self.observed_at(tool) and not self.counts_requests(tool)

    def hiding_runs(self, tool: str) -> ev.BlindSpot | None:
        """Return a blind spot in which an observed tool may have run, even with no request for it."""
        return self._hidden.get(squashed(tool)) if self.observed_at(tool) and not self.counts_requests(tool) else None

    def answered_past_its_stub(self) -> ToolUse | None:
        """Return a request for a stubbed tool that got an ordinary result from something else than the stub."""
        unexplained = (use for use in self.all if use.request and not use.started and use.outcome != "refused")
        return next((use for use in unexplained if use.known_at and squashed(use.tool) in self._stubbed), None)

    def counted(self, tool: str) -> list[ToolUse]:
        """Return the uses that a rule counts: the tool's own, or under `count = "requests"` one for each request."""
        return self._requests.get(squashed(tool), []) if self.counts_requests(tool) else self.of(tool)

    @cached_property
    def _requests(self) -> dict[str, list[ToolUse]]:
        """For each tool whose requests are counted: a use for each request, which succeeds by reaching the crew."""
        by_request: dict[ToolRequest, list[ToolUse]] = defaultdict(list)
        for use in self.all:
            if use.request and self.counts_requests(use.tool):
                by_request[use.request].append(use)
        found = defaultdict(list)
        for request, uses in by_request.items():
            use = ToolUse(request.call.name, request, (request.asked_in,), outcome="succeeded")
            if all(each.outcome == "refused" for each in uses):
                _set(use, "refused", uses[0].why)
            elif not (request.asked_in.completed or request.returned_in or uses[0].started):
                _doubt(use, "the reply that asked for it broke off")
            found[squashed(use.tool)].append(use)
        return found

    def _written_in(self, tool: str) -> ModelCall | None:
        """Return a call whose model wrote a tool's name into its text or code, if that may have run the tool unseen."""
        if self.observed_at(tool) and not self.counts_requests(tool):
            return None
        name = rf"(?<![\w-]){re.escape(tool)}(?![\w-])"
        as_a_call = rf"""{name}(?:\s*\(|\\?["'>])|Action:\s*{name}"""
        pattern = re.compile(as_a_call if self.counts_requests(tool) else name)
        for call in self._calls:
            reply = call.reply
            if all(asked.name != tool for asked in reply.tool_calls) and pattern.search(reply.spoken):
                return call
        return None

    def _judge(self, use: ToolUse) -> None:
        try:
            if use.started:
                self._judge_a_run(use)
            else:
                self._judge_a_request(use)
        except PatternTooSlow:
            _doubt(use, "its refused_if took too long", "Write that pattern without a repeat inside a repeat.")

    def _fits_refused_if(self, use: ToolUse) -> bool:
        pattern = self.table.entry(use.tool).refused_if
        return bool(pattern) and use.known_at is not None and self._pattern(pattern).is_in(results.as_text(use.result))

    def _judge_a_run(self, use: ToolUse) -> None:
        assert use.started
        name = squashed(use.tool)
        is_a_namesake = (
            not use.request and name in self._ran_when_asked and (name, use.started.code) not in self._asked_code
        )
        if use.started.is_prevented and use.started.run not in self._ran_regardless:
            _rule_out(use, "it was made to fail before it acted")
        elif use.is_in_doubt or (is_a_namesake and use.started.source == "function"):
            hint = f"If only one function is the tool, name it with `function` under {table_header(use.tool)}."
            _doubt(use, f"{use.started.code or 'other code'} ran too, and may or may not be the tool", hint)
        elif use.ended is None and self._has_lost_its_disk:  # It is told not to run if its start can't be synced.
            _doubt(
                use, "the evidence could not be written, so it may have been kept from running", "Free some disk space."
            )
        elif use.ended is None:
            _set(use, "unknown", "its end was never seen", "Let the crew wait for its tools before it exits.")
        elif use.ended.ending == "handed_on":
            hint = f"Under {table_header(use.tool)}, make `function` name the one that does the work."
            _set(use, "unknown", "it returned work that was still to be done", hint)
        elif use.ended.is_injected:
            _set(use, "failed")
        elif self._fits_refused_if(use):
            _set(use, "refused", "its result fits refused_if")
        elif use.ended.ending == "raised" or results.is_marked_as_an_error(use.result):
            _set(use, "failed")
        elif results.opens_with_an_error(use.result):
            _doubt(use, "its result opens like an error", _refused_if_hint(use.tool))
        else:
            _set(use, "succeeded")

    def _judge_a_request(self, use: ToolUse) -> None:
        """Judge a request to which no run was joined."""
        request = use.request
        assert request
        name = squashed(use.tool)
        is_watched = name in self._observed and name not in self._blind
        complains = request.result is not None and results.is_a_complaint(request.result)
        # A crew's own loop may run whatever is asked for, so an ordinary result is no sign that it did not.
        may_have_run = request.result is not None and not (is_watched or complains or self.counts_requests(use.tool))
        if not request.was_on_offer and may_have_run:
            _doubt(use, "it was not on offer, yet a result came", how_to_observe(use.tool))
        elif not request.was_on_offer:
            _rule_out(use, "it was not on offer")
        elif self._fits_refused_if(use):
            _set(use, "refused", "its result fits refused_if")
        elif request.lacks_arguments and (complains or (request.result is None and request.asked_in.fault)):
            _rule_out(use, "its arguments were rejected")
        elif is_watched and self._shows_no_entry(use, complains):
            _rule_out(use, "its code was never entered")
        elif name in self._observed:
            why = self._blind.get(name) or "the function of its name was not entered, though a result came"
            _doubt(use, f"no run of it was seen, and {why}", how_to_observe(use.tool))
        elif request.result is None:
            _doubt(use, "no model was sent its result", how_to_observe(use.tool))
        elif complains:
            _doubt(use, "its result reads as an error", _refused_if_hint(use.tool))
        else:
            _set(use, "succeeded")

    def _shows_no_entry(self, use: ToolUse, complains: bool) -> bool:
        """Whether a request for an observed tool, which has no run, can't have been served by other code."""
        request = use.request
        assert request
        name = squashed(use.tool)
        if request.result is None or (request.call.name, hash(request.result)) in self._answers:  # As from a cache.
            return True
        if name in self._sure:
            return complains or name not in self._stubbed
        return complains and name in self._functions and not results.tells_of_a_timeout(request.result)


def _set(use: ToolUse, outcome: ToolOutcome, why: str = "", hint: str = "") -> None:
    use.outcome = outcome
    use.why = why
    use.hint = hint


def _rule_out(use: ToolUse, why: str) -> None:
    _set(use, "refused", why)
    use.is_ruled_out = True


def _doubt(use: ToolUse, why: str, hint: str = "") -> None:
    """Leave a use's outcome open, and even whether it acted."""
    _set(use, "unknown", why, hint)
    use.may_be_refused = True


def _refused_if_hint(tool: str) -> str:
    return (
        f"If such a result means that it did nothing, add refused_if = '^Error' or the like under {table_header(tool)}."
    )
