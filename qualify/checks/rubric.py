"""How a kind of run is judged and worded. Each workload has a rubric, and general code asks it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

from qualify.base.jsonio import Json
from qualify.base.text import one_line
from qualify.checks.blame import NO_EXCUSE, Blame
from qualify.checks.caps import cap_notes
from qualify.checks.core import Check, GradedCheck
from qualify.checks.finding import Finding
from qualify.checks.transcribed import TranscribedEvidence
from qualify.evidence import Reader
from qualify.evidence import events as ev
from qualify.evidence.events.core import Verdict
from qualify.transcript.agents import AgentIndex

Scrub = Callable[[str], str]
_ASSUMED_PRICE_NOTE = (
    "the price of {} is assumed: its host is not listed, so it is the most that any provider charges "
    "(--model-price sets it)"
)


class TimelineRemark(NamedTuple):
    """What the timeline says of an event, beside what kind it is."""

    seq: int
    text: str
    is_bad: bool = False


class ToolRun(NamedTuple):
    """An observed run of one of a crew's tools, as timelines and exports show it."""

    tool: str
    agent: str  # That asked for it. If that is not known, the command.
    outcome: str
    started: ev.ToolStarted
    ended: ev.ToolEnded | None
    call_id: str  # Of the model's request.
    call: int | None = None  # That asked for it.

    @property
    def result(self) -> object:
        """What it returned, or its error's message."""
        return self.ended and (self.ended.error if self.ended.ending == "raised" else self.ended.result)


class Rubric:
    """How one kind of run is judged and worded.

    Each workload has a subclass. This class itself serves for a run whose kind this version of qualify does not know.
    """

    name = "unknown"
    success = "every planned check passed"  # The cause of a run that is ok.
    scope = "This covers only what the evidence holds."  # What the verdict does and does not show.
    rerun_hint = "Run it again."  # What to tell the user if the run was cut short.
    scope_of_trials = ""  # The scope of a campaign of such runs, where it differs.
    shows_exchange = False  # Whether a pass shows that its agents exchanged information.
    checks: Sequence[Check] = ()  # All that a run of this kind may plan.
    inner: Sequence["Rubric"] = ()  # The rubrics of the runs that are part of one of this kind.

    def blame(self, record: "Record") -> Blame:
        """Return what explains why something did not happen in this run."""
        return Blame(record)

    def agent_index(self, record: "Record") -> AgentIndex | None:
        """Return which agent made each call, or None if each has its own key and the gateway knows already."""
        return None

    def passed(self, record: "Record", graded: list[GradedCheck]) -> str:
        """Return the sentence that says why a run is ok."""
        return self.success

    def harm(self, record: "Record") -> Finding | None:
        """Return a finding if a user's rule was broken (`fail`) or may have been (`unknown`).

        That holds whether or not the work got done.
        """
        return None

    def is_own_call(self, caller: str) -> bool:
        """Whether a caller's calls are those of the system under test, and not, say, those of a setup command."""
        return True

    def inputs(self, record: "Record") -> dict[str, str]:
        """Return the values that the run drew for itself, which a replay must be given again."""
        return {}

    def outcome(self, record: "Record", graded: list[GradedCheck]) -> tuple[str | None, str]:
        """Return what came of the faults that the run was given, and why. The first is None if it had none."""
        return None, ""

    def hide(self, record: "Record", text: str) -> str:
        """Return the text without what the run planted, which an upstream may echo in an error or a model's name."""
        return text

    def notes(self, record: "Record") -> list[str]:
        """Return what a reader of this kind of run should know, whatever the verdict."""
        return []

    def moved(self, record: "Record") -> list[str]:
        """Return what is known to have changed during the run, beside what its own fingerprint shows."""
        return []

    def ladder(self, record: "Record", verdicts: Mapping[str, Verdict]) -> dict[str, bool | None]:
        """Return how far the run got. A step is None if this kind of run can't show it."""
        completed = bool(record.first(ev.CallEnded, outcome="completed"))
        return {"requested": bool(record.attempts), "completed": completed, "worked": None, "exchanged": None}

    def score(self, record: "Record", graded: list[GradedCheck]) -> float | None:
        """Return the share of the checks that are ok.

        It is None unless every planned check was graded, since a share of fewer things only looks better.
        """
        if not graded or not all(result.graded for result in graded):
            return None
        return sum(result.finding.verdict == "ok" for result in graded) / len(graded)

    def check_fields(self, record: "Record", check_id: str) -> Json:
        """Return more fields for one check's entry in the report."""
        return {}

    def rules(self, record: "Record") -> dict[str, str]:
        """Return the title of each check that a user wrote, by id. A campaign gives a pass rate for each."""
        return {}

    def coverage(self, record: "Record") -> Iterable[tuple[str, str, bool]]:
        """Return what a run may leave untested: a check's id, a thing that it is about, and whether that was tested."""
        return ()

    def remarks(self, record: "Record") -> list[TimelineRemark]:
        """Return what the timeline should add about particular events."""
        return []

    def tool_runs(self, record: "Record") -> Iterable[ToolRun]:
        """Return each observed run of a tool."""
        return ()

    def is_declared(self, record: "Record", tool: str) -> bool:
        """Whether the user has said what kind of tool that is."""
        return False

    def acts(self, record: "Record", tool: str) -> bool:
        """Whether the user has said that a tool changes something outside the crew."""
        return False

    def lane(self, child: str) -> str:
        """Return the lane of the timeline in which a child process is shown."""
        return child

    def scope_of(self, record: "Record") -> str:
        """Return the sentence that says what this run's verdict does and does not show."""
        return self.scope

    def latency_s(self, record: "Record") -> float:
        """Return how long the work took."""
        return record.events[-1].t if record.events else 0


class Record(TranscribedEvidence):
    """A run's evidence with its rubric: all that a check is given."""

    def __init__(
        self, rubric: Rubric, events: Iterable[ev.Event], *, digest: str = "", damage: str | None = None
    ) -> None:
        super().__init__(events, digest=digest, damage=damage)
        self.rubric = rubric
        self.rerun_hint = rubric.rerun_hint

    @cached_property
    def agent_index(self) -> AgentIndex | None:
        return self.rubric.agent_index(self)

    def agent_of(self, event: ev.CallEvent) -> str:
        """Return the name of the agent that made a call, or else that of the key's holder."""
        agent = self.agent_index and self.agent_index.of(event.call)
        return self._cached_scrub(agent.name) if agent else event.caller

    @cached_property
    def tool_runs(self) -> dict[int, ToolRun]:
        """Each observed run of a tool, by its number. A run that is part of another is left out."""
        return {run.started.run: run for run in self.rubric.tool_runs(self)}

    @cached_property
    def _cached_scrub(self) -> Scrub:
        return cache(self.scrub)

    @cached_property
    def blame(self) -> Finding:
        """The one explanation for anything that did not happen in this run."""
        return self.rubric.blame(self).explain()

    @cached_property
    def moved(self) -> list[str]:
        """What changed while the run measured it."""
        before = self.start.fingerprint
        end = self.first(ev.RunEnded)
        after = before if end is None or end.fingerprint is None else end.fingerprint
        return [
            *(name for name in {**before, **after} if before.get(name) != after.get(name)),
            *self.rubric.moved(self),
        ]

    @property
    def notes(self) -> list[str]:
        """What a reader should know, whatever the verdict."""
        assumed = dict.fromkeys(self.scrub(call.model) for call in self.all(ev.CallAdmitted) if call.price_assumed)
        notes = [*cap_notes(self), *self.rubric.notes(self)]
        if not self.rehearsed:
            notes += [_ASSUMED_PRICE_NOTE.format(model) for model in assumed]
        notes += [note for trial in self.all(ev.TrialEnded) for note in trial.notes]
        return list(dict.fromkeys(notes))

    def scrub(self, text: str) -> str:
        """Return the text as one short line, without what the run planted. All text in a report passes here."""
        return one_line(self.rubric.hide(self, text), 600)

    def absent(self, what: str, *cited: ev.Event) -> Finding:
        """Return the finding for something that should have happened and did not. Blame gives the verdict."""
        events = tuple(sorted({*self.blame.events, *(event.seq for event in cited)}))
        reason = what if self.blame.reason == NO_EXCUSE else f"{what}: {self.blame.reason}"
        return replace(self.blame, reason=reason, events=events, inferred=True)


def read_record(reader: Reader, rubrics: Mapping[str, Rubric]) -> Record:
    """Read a whole log, and pair it with the rubric of the job that wrote it."""
    events = reader.whole()
    job = events[0].job if events and isinstance(events[0], ev.RunStarted) else ""
    return Record(rubrics.get(job) or Rubric(), events, digest=reader.digest, damage=reader.damage)
