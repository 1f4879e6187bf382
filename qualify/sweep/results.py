"""Which of a sweep's runs stands for each case, over all of its sittings."""

from dataclasses import dataclass, field
from operator import attrgetter

from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.suite.events import SuitePlanned
from qualify.sweep.events import SweepPlanned

# The names of the two cases that have no fault. Every other is named for its fault, as in outage@2.
CLEAN = "clean"
CONTROL = "control"


def case_id(scenario: str, name: str) -> str:
    """Return the id of one case of a sweep. `scenario` is the id that it has in a suite, or empty if it is alone."""
    return f"{scenario} {_without_spaces(name)}" if scenario else _without_spaces(name)


def _without_spaces(name: str) -> str:
    """A tool's name may have spaces, and in an id the last one comes before the case's name."""
    return name.replace(" ", "_")


def has_passed(run: ev.TrialEnded, scenario: str) -> bool:
    """Whether a run with no fault passed. In a suite, `rules.tested` answers for what it left untested."""
    return run.verdict == "ok" or (bool(scenario) and run.is_ok_if_tested)


@dataclass
class SweptScenario:
    """The runs and the plan that a sweep has for one scenario."""

    id: str
    runs: dict[str, list[ev.TrialEnded]] = field(default_factory=dict)  # By the case's name, in order.
    planned: SweepPlanned | None = None

    def add(self, run: ev.TrialEnded) -> None:
        name = run.case_id.rpartition(" ")[2]
        self.runs.setdefault(name if "@" in name or name == CONTROL else CLEAN, []).append(run)

    @property
    def clean(self) -> ev.TrialEnded | None:
        """The first clean run that has a verdict, or else the latest. A resume makes an unknown one again."""
        runs = self.runs.get(CLEAN, [])
        return next((run for run in runs if run.verdict == "fail" or has_passed(run, self.id)), self.latest(CLEAN))

    def latest(self, name: str) -> ev.TrialEnded | None:
        """Return a case's latest run. Only a case that is not settled is ever run again, so no failure is lost."""
        runs = self.runs.get(_without_spaces(name))
        return runs[-1] if runs else None

    def is_settled(self, name: str) -> bool:
        """Whether a resume leaves a case as it is. If the crew failed, a luckier run would not take that back."""
        run = self.latest(name)
        return run is not None and (run.verdict == "fail" or run.outcome not in (None, "unknown"))

    @property
    def spoilt_control(self) -> ev.TrialEnded | None:
        """A control that played out and did not pass. It stands for good: a later one that passes shows nothing."""
        failed = [run for run in self.runs.get(CONTROL, ()) if run.verdict == "fail"]
        return min(failed, key=lambda run: run.outcome != "harmful", default=None)


def swept_scenarios(record: Record) -> dict[str, SweptScenario]:
    """Return what a sweep has for each of its scenarios, by id."""
    suite = record.first(SuitePlanned)
    found = {each: SweptScenario(each) for each in ([case["id"] for case in suite.cases] if suite else [""])}
    for run in sorted(record.all(ev.TrialEnded), key=attrgetter("number")):
        found[run.case_id.rpartition(" ")[0]].add(run)
    for planned in record.all(SweepPlanned):
        found[planned.scenario].planned = planned
    return found
