"""Planning a suite. Every case is checked here, before any of them runs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from qualify.base.flags import spelling
from qualify.base.jsonio import digest
from qualify.campaign.workers.vetting import scripts_named
from qualify.facts import Matcher
from qualify.faults.injecting import parse_faults
from qualify.request import RequestedCase, RunRequest
from qualify.rerun import as_command, repeated_flags
from qualify.run.description import JobDescription
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.suite.events import SuitePlanned
from qualify.suite.finding import Warn, WrittenCase, find_cases, selected
from qualify.suite.numbering import SuiteNumbering
from qualify.suite.tapes import SuiteTapes
from qualify.tapes.volatile import uuids_in
from qualify.workloads.scenario.job import scenario_job
from qualify.workloads.scenario.needs import ScenarioNeeds
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.spec import Scenario

_MOST_PATHS_NAMED = 3


@dataclass(frozen=True)
class Suite:
    """A suite that is ready to run."""

    request: RunRequest  # Its workload describes all of the cases together.
    planned: SuitePlanned
    runnable: Mapping[str, WrittenCase]  # By id. A strict replay can't run a case that has no tape.
    tapes: SuiteTapes | None

    def case(self, case_id: str) -> RequestedCase:
        """Return one of its cases, with its own scenario and its own tape."""
        written = self.runnable[case_id]
        scenario = written.scenario()
        case = RequestedCase(
            id=case_id,
            faults=parse_faults(self.request.faults.inject),
            own_job=partial(scenario_job, scenario, written.template.path, case_id, self.request.service.gateway_port),
            written_uuids=frozenset(uuids_in(repr(scenario))),
        )
        if self.tapes and (tape := self.tapes.of(case_id)):
            return replace(case, inputs=tape.facts, replayed=tape, replayed_from=str(self.tapes.paths[case_id]))
        return case


def plan_suite(paths: Sequence[Path], wanted: Sequence[str], request: RunRequest, warn: Warn) -> Suite:
    """Read the cases that `wanted` picks from the paths, and their tapes. Raises UsageError."""
    request.check_flags(is_a_suite=True)
    every_case = find_cases(paths, warn)
    subject = ", ".join(os.path.relpath(path) for path in paths[:_MOST_PATHS_NAMED])
    if len(paths) > _MOST_PATHS_NAMED:
        subject += f" and {len(paths) - _MOST_PATHS_NAMED:,} more"
    return suite_of(selected(every_case, wanted), every_case, subject, request)


def suite_of(cases: list[WrittenCase], every_case: list[WrittenCase], subject: str, request: RunRequest) -> Suite:
    """Check the cases that are to run, and return their suite. Rules are numbered over `every_case`."""
    numbering = SuiteNumbering(every_case)
    outline = _Outline(ScenarioNeeds(request.service.gateway_port))
    planned = []
    for case in cases:
        scenario = case.scenario()
        outline.add(case, scenario)
        planned.append(numbering.planned(case, scenario))

    settings = {"the cases": digest([[case["id"], case["definition"]] for case in planned])}
    tapes = None
    if request.tapes.replay is not None:
        tapes = SuiteTapes(Path(request.tapes.replay), [case.id for case in cases])
        settings["--replay"] = tapes.identity
        for each in planned:
            if each["id"] not in tapes.paths and not request.tapes.live_after_drift:
                each["not_run"] = f"it has no tape in {request.tapes.replay}: add --live-after-drift to pay for it"
    workload = partial(_plan_outline, described=outline.described(subject, settings), needs=outline.needs)
    flags = as_command(_flags_for_one_case(request), Matcher(outline.facts).hide)
    return Suite(
        replace(request, workload=workload, replayed=tapes.blank if tapes else None),
        SuitePlanned(cases=planned, rules=numbering.titles, flags=flags),
        {case.id: case for case, each in zip(cases, planned, strict=True) if "not_run" not in each},
        tapes,
    )


def _flags_for_one_case(request: RunRequest) -> list[str]:
    words = list(repeated_flags(request))
    if request.tapes.replay is not None:
        words += ["--replay", str(request.tapes.replay)]
    if request.tapes.live_after_drift:
        words.append("--live-after-drift")
    for fault in request.faults.inject:
        words += ["--inject", fault]
    for name in ("trials", "min_pass_rate"):
        if value := getattr(request.campaign, name):
            words += [spelling(name), str(value)]
    return words


class _Outline:
    """Gathers the commands, files, needs and fixed facts of all of a suite's cases."""

    def __init__(self, needs: ScenarioNeeds) -> None:
        self.needs = needs
        self.facts: dict[str, str] = {}
        self._commands: dict[str, None] = {}
        self._scripts: dict[str, None] = {}
        self._inputs: dict[str, Path] = {}
        self._is_one_at_a_time = False
        self._templates: set[int] = set()

    def add(self, case: WrittenCase, scenario: Scenario) -> None:
        """Take in a case. The rows of one table differ in none of this, so only the first is read."""
        if id(case.template) in self._templates:
            return
        self._templates.add(id(case.template))
        job = scenario_job(scenario, case.template.path)
        self.needs.add(scenario)
        self.facts = dict(job.facts) | self.facts
        self._commands |= dict.fromkeys([*job.command, *job.other_commands])
        self._scripts |= dict.fromkeys(f"./{os.path.relpath(path)}" for path in scripts_named(job))
        self._inputs |= {**job.inputs, **case.template.files}
        if case.table:
            self._inputs[f"cases file {case.table}"] = case.table
        self._is_one_at_a_time |= job.one_at_a_time

    def described(self, subject: str, settings: Mapping[str, object]) -> JobDescription:
        return JobDescription(
            rubric=ScenarioRubric(),
            subject=subject,
            check_ids=[],
            settings=settings,
            command=list(self._commands),
            other_commands=list(self._scripts),
            inputs=self._inputs,
            facts=self.facts,
            one_at_a_time=self._is_one_at_a_time,
        )


def _plan_outline(options: Options, described: JobDescription, needs: ScenarioNeeds) -> tuple[Setup, Job]:
    """Return the setup that the cases share, and a job that describes them all. Each brings its own work."""
    return needs.setup(options), Job(**vars(described), work=lambda run: anyio.sleep(0))
