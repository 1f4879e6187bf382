"""Joining each observed run of a tool to the model's request that led to it."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice

from qualify.base.jsonio import Json, as_object
from qualify.evidence import Evidence
from qualify.evidence import events as ev
from qualify.observer.names import squashed
from qualify.tools.use import ToolUse
from qualify.transcript import ToolRequest

_MOST_COMPARED = 100  # Of the requests with no run yet, and of those with one, for each run.


def join_runs(record: Evidence, requests: list[ToolRequest]) -> list[ToolUse]:
    """Return a use for each run, and one for each request that has no run, in the order in which they began.

    A run inside another of the same tool may be part of that one, unless a request of its own is left over for it.
    """
    runs = record.all(ev.ToolStarted)
    outer = _Joiner(requests).join(run for run in runs if run.within is None)
    joined = {use.request for use in outer}
    left_over = [request for request in requests if request not in joined]
    inner = _Joiner(left_over).join((run for run in runs if run.within is not None), only_its_own=True)
    joined |= {use.request for use in inner}

    inner += _not_plainly_parts(runs, [*outer, *inner])

    ends = {end.run: end for end in record.all(ev.ToolEnded)}
    for use in (*outer, *inner):
        assert use.started
        use.ended = ends.get(use.started.run)
    unrun = [ToolUse(each.call.name, each, (each.asked_in,)) for each in left_over if each not in joined]
    return sorted([*outer, *inner, *unrun], key=lambda use: use.events[0].seq)


def _not_plainly_parts(runs: list[ev.ToolStarted], uses: list[ToolUse]) -> list[ToolUse]:
    """Make each run that has no use yet a part of the use around it, and return a use for each of the rest.

    It is plainly a part if the use is an MCP call, or if it is the first run that the code around it started.
    """
    use_of = {use.started.run: use for use in uses if use.started}
    has_a_part: set[int | None] = set()
    doubtful = []
    for run in runs:
        if run.run in use_of or run.within is None:
            continue
        whole = use_of[run.within]
        assert whole.started
        if whole.started.source == "mcp" or (run.is_surely_within and run.within not in has_a_part):
            has_a_part.add(run.within)
            whole.inner += (run,)
            use_of[run.run] = whole
        else:
            doubtful.append(ToolUse(whole.tool, whole.request, whole.askers, run, is_in_doubt=True))
            use_of[run.run] = doubtful[-1]
    return doubtful


def _could_be_run_from(request: ToolRequest) -> int:
    """Return the number of the event after which the crew had a request. It may act on a stream before its end."""
    call = request.asked_in
    return (call.admitted if call.streamed else call.last).seq


class _Joiner:
    """Goes through runs in order, and keeps the requests that are open: made, and with no result sent back yet."""

    def __init__(self, requests: list[ToolRequest]) -> None:
        self._to_come = deque(sorted(requests, key=_could_be_run_from))
        # By the tool's squashed name. The inner tables serve as ordered sets.
        self._without_a_run: dict[str, dict[ToolRequest, None]] = defaultdict(dict)
        self._with_a_run: dict[str, deque[ToolRequest]] = defaultdict(lambda: deque(maxlen=_MOST_COMPARED))
        self._answers = deque(sorted((each for each in requests if each.returned_in), key=_answered_at))

    def join(self, runs: Iterable[ev.ToolStarted], *, only_its_own: bool = False) -> list[ToolUse]:
        """Return a use for each run. With `only_its_own`, only for one that fits a request which has no run yet."""
        uses = []
        for run in runs:
            self._move_on_to(run.seq)
            names = [squashed(name) for name in (run.tool, *run.or_tools)]
            fresh = [each for name in names for each in islice(self._without_a_run[name], _MOST_COMPARED)]
            retried = [each for name in names for each in self._with_a_run[name] if _answered_at(each) > run.seq]
            fitting = _fitting(run, fresh if only_its_own else [*fresh, *reversed(retried)], must_agree=only_its_own)
            if fitting:
                self._note_its_run(fitting[0])
                askers = tuple({each.asked_in.number: each.asked_in for each in fitting}.values())
                uses.append(ToolUse(fitting[0].call.name, fitting[0], askers, run))
            elif not only_its_own:
                uses.append(ToolUse(run.tool, started=run))
        return uses

    def _move_on_to(self, seq: int) -> None:
        while self._to_come and _could_be_run_from(self._to_come[0]) < seq:
            request = self._to_come.popleft()
            self._without_a_run[squashed(request.call.name)][request] = None
        while self._answers and _answered_at(self._answers[0]) < seq:
            request = self._answers.popleft()
            self._without_a_run[squashed(request.call.name)].pop(request, None)

    def _note_its_run(self, request: ToolRequest) -> None:
        name = squashed(request.call.name)
        if request in self._without_a_run[name]:
            del self._without_a_run[name][request]
            self._with_a_run[name].append(request)


def _answered_at(request: ToolRequest) -> float:
    return request.returned_in.admitted.seq if request.returned_in else float("inf")


def _fitting(run: ev.ToolStarted, requests: list[ToolRequest], *, must_agree: bool) -> list[ToolRequest]:
    """Return the open requests that a run may be for, the likeliest first: those with its arguments, or else all."""
    if len(requests) < 2 and not must_agree:
        return requests
    given = run.arguments
    tables = [given, *(value for value in given.values() if isinstance(value, dict))]
    alike = [each for each in requests if isinstance(each.arguments, dict) and _agrees(each.arguments, tables)]
    return alike if alike or must_agree else requests


def _agrees(asked: Json, tables: list[Json]) -> bool:
    """Whether a run was given what was asked for: under the same names, or else by position."""
    for table in tables:
        if asked.keys() <= table.keys() and all(_is_alike(asked[name], table[name]) for name in asked):
            return True
    given = tables[0]
    is_by_position = len(asked) == len(given) and not asked.keys() & given.keys()
    return is_by_position and all(map(_is_alike, asked.values(), given.values()))


def _is_alike(asked: object, given: object) -> bool:
    """Whether two values are equal but for what a framework does to them: it converts "7" to 7, and adds defaults."""
    if asked == given:
        return True
    if isinstance(asked, dict):
        return all(_is_alike(value, as_object(given).get(name)) for name, value in asked.items())
    if isinstance(asked, list):
        return isinstance(given, list) and len(asked) == len(given) and all(map(_is_alike, asked, given))
    return type(asked) is not type(given) and str(asked).lower().removesuffix(".0") == str(given).lower().removesuffix(
        ".0"
    )
