"""What traces have shown of each resident, in memory that does not grow with their number."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from qualify.traces.liveness.model import FAILING_IN_A_ROW, Activity, Question, Repeat

Owner = tuple[str, bool]  # A name, and whether it is an agent's rather than a service's.
OTHERS: Owner = ("(others)", True)  # All who came after the limit on residents.

SLICES = 180  # A moving window is counted in this many slices of time.
MOST_REPEATS = 1000  # A longer run of equal calls is remembered as one of this length or more.
MOST_LOOSE_ENDS = 20_000  # A loose end is a turn that was seen to be under way, and whose own span has not come.
MOST_TOOL_NAMES = 100  # Of one resident. The rest are counted as one tool.
OTHER_TOOLS = "other tools"


@dataclass
class Account:
    """All that has been counted for one resident. Counts are kept by slice of time, so that a window can move."""

    seen: Activity
    slices: dict[int, dict[str, int]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(int)))
    repeats: list[Repeat] = field(default_factory=list)
    latest: float = 0  # When it was last seen.
    # Of calls that belong to no turn: when one last gave an answer, and when those since asked for tools.
    answered: float = 0
    asked: list[float] = field(default_factory=list)
    lost_end: float = math.inf  # The oldest loose end that there was no room to follow.
    tool_errors: dict[str, tuple[float, str]] = field(default_factory=dict)  # Each known tool's latest, and its time.
    tool_worked_at: dict[str, float] = field(default_factory=dict)  # When each last ran well.
    tool_failed_at: dict[str, list[float]] = field(default_factory=dict)  # Its latest few failures.

    def note_tool(self, name: str, at: float, error: str) -> str:
        """Remember a tool and its latest error. Returns the name that its runs are counted under."""
        if name not in self.tool_errors and len(self.tool_errors) >= MOST_TOOL_NAMES:
            name = OTHER_TOOLS
        known = self.tool_errors.setdefault(name, (0, ""))
        if error:
            self.tool_errors[name] = max(known, (at, error))
        return name

    def note_tool_run(self, name: str, at: float, sign: int, *, failed: bool) -> None:
        """Remember when a run ended. A sign of -1 takes a failure back, before its trace is counted again."""
        failures = self.tool_failed_at.setdefault(name, [])
        if not failed:
            self.tool_worked_at[name] = max(self.tool_worked_at.get(name, 0), at)
        elif sign > 0:
            self.tool_failed_at[name] = sorted([*failures, at])[-FAILING_IN_A_ROW:]
        elif at in failures:
            failures.remove(at)

    def note_repeat(self, repeat: Repeat) -> None:
        """Remember a repeat, unless another is both as long and as late, since no question could then pick it."""

        def hides(one: Repeat, other: Repeat) -> bool:
            is_as_long = one.times >= min(other.times, MOST_REPEATS)
            return one.is_exact == other.is_exact and one.at >= other.at and is_as_long

        if not any(hides(known, repeat) for known in self.repeats):
            self.repeats = [*(known for known in self.repeats if not hides(repeat, known)), repeat]

    def note_lone_call(self, at: float, wants_tools: bool) -> None:
        """Remember a call that belongs to no turn. Many that ask for tools, with no answer since, may be a loop."""
        if at <= self.answered:
            return
        if not wants_tools:
            self.answered = at
            self.asked = [when for when in self.asked if when > at]
        elif at not in self.asked[-20:]:
            self.asked.append(at)
            if len(self.asked) > 2 * MOST_REPEATS:
                self.asked = sorted(self.asked)[-MOST_REPEATS:]


class Tally:
    """The accounts of all residents that traces have shown.

    With a `question` it counts for that one alone. Without, it counts for any whose window is within `window_s`.
    """

    def __init__(self, window_s: float, most_residents: int, question: Question | None) -> None:
        self.question = question
        self.window_s = window_s
        self.most = most_residents
        self._slice_s = window_s / SLICES
        self.accounts: dict[Owner, Account] = {}
        self.services_with_agents: set[str] = set()
        self.skipped = Counter[str]()  # How much was left out, by reason.
        # By trace, then by the span that is missing: whose turn it would end, and the first sign of that turn.
        self.loose_ends: dict[str, dict[str, tuple[Owner, float]]] = {}

    def account(self, owner: Owner) -> Account:
        """Return a resident's account, which is opened if need be. Past the limit, newcomers share one."""
        if owner not in self.accounts and len(self.accounts) >= self.most:
            owner = OTHERS
        return self.accounts.get(owner) or self.accounts.setdefault(owner, Account(Activity(owner[0])))

    def note_agent_in(self, service: str) -> None:
        """Remember that this service names its agents, and so is not one itself."""
        if len(self.services_with_agents) < self.most:
            self.services_with_agents.add(service)

    def slice_of(self, when: float) -> int:
        """Return the slice that a moment is counted in. For one fixed question that is 1 in its window, and else 0."""
        if asked := self.question:
            return asked.at - asked.window_s <= when <= asked.at
        return int(when / self._slice_s)

    def counts(self, account: Account, question: Question) -> Counter[str]:
        """Return an account's counts within the question's window."""
        first, last = self.slice_of(question.at - question.window_s), self.slice_of(question.at)
        total = Counter[str]()
        for index, counted in account.slices.items():
            if first <= index <= last:
                total.update(counted)
        return total

    def note_loose_ends(self, trace: str, ends: dict[str, tuple[Owner, float]]) -> None:
        """Remember a trace's loose ends. Past the limit, the oldest tenth leave only a time in their accounts."""
        self.loose_ends[trace] = ends
        if len(self.loose_ends) > MOST_LOOSE_ENDS:
            for key in list(self.loose_ends)[: MOST_LOOSE_ENDS // 10 + 1]:
                for owner, since in self.loose_ends.pop(key).values():
                    account = self.account(owner)
                    account.lost_end = min(account.lost_end, since)

    def forget(self, now: float) -> None:
        """Drop the counts that have left the window.

        A silent resident is remembered, since its silence is news, until its room is needed.
        """
        first = self.slice_of(now - self.window_s) - 1
        is_full = len(self.accounts) >= self.most
        for owner, account in list(self.accounts.items()):
            for index in [index for index in account.slices if index < first]:
                del account.slices[index]
            if is_full and owner != OTHERS and account.latest < now - self.window_s:
                del self.accounts[owner]
                self.skipped["forgotten"] += 1
                self.accounts.setdefault(OTHERS, Account(Activity(OTHERS[0]))).latest = now
