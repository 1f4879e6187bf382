"""Running a scenario: its setup, its command, and then its checks."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from subprocess import STDOUT

from qualify.base.errors import UsageError
from qualify.base.files import write_private
from qualify.base.jsonio import Json
from qualify.base.slots import filled, filled_throughout, slots
from qualify.base.text import one_line
from qualify.checks import ids_of
from qualify.checks.rubric import read_record
from qualify.checks.static import STATIC, upstream_named_only_the_routes_model
from qualify.evidence import Reader
from qualify.evidence import events as ev
from qualify.facts import Matcher
from qualify.faults.tool_stage import ToolFaultStage
from qualify.gateway.planting import Plant
from qualify.observer.settings import VARIABLE as OBSERVER_VARIABLE
from qualify.run.children import (
    TAPED_VARIABLE,
    RunChild,
    client_variables,
    gateway_variables,
    private_output,
    shell_argv,
    shell_path,
)
from qualify.run.fingerprint import command_files
from qualify.run.job import Job
from qualify.run.lifecycle import Run
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.targets.checks import COMMAND_CHECKS, a_call_completed
from qualify.targets.command import CommandTarget
from qualify.targets.target import OUTPUT_FILE, run_once
from qualify.tools.directory import ToolDirectory
from qualify.tools.running import ToolObservation
from qualify.tools.table import ToolTable
from qualify.transcript.agents import DeclaredAgents
from qualify.warm.home import WarmHome
from qualify.workloads.scenario.cells import NO_VALUES, Values
from qualify.workloads.scenario.events import ScenarioPlanned
from qualify.workloads.scenario.files import ScenarioTemplate, read_template
from qualify.workloads.scenario.graders import rule_id
from qualify.workloads.scenario.needs import GATEWAY_KEY_VARIABLE, ScenarioNeeds
from qualify.workloads.scenario.public_transcript import transcript_of
from qualify.workloads.scenario.rehearsing import agents_for_a_script, rehearsed
from qualify.workloads.scenario.reply_rules import every_reply_has_an_answer
from qualify.workloads.scenario.rubric import SETUP, ScenarioRubric
from qualify.workloads.scenario.spec import Scenario, fact_variable, value_variable
from qualify.workloads.scenario.stub_check import every_stub_was_in_place

TRANSCRIPT_FILE = "transcript.json"  # In the run's private folder.
WARM_NOTE_FILE = "warm-start"


def plan_scenario(
    options: Options,
    path: Path,
    loaded: ScenarioTemplate | None = None,
    cells: Values = NO_VALUES,
    case_id: str = "",
    gateway_port: int | None = None,
) -> tuple[Setup, Job]:
    """Return the setup and the job for one scenario. Its file is read unless it is `loaded` already."""
    template = loaded or read_template(path)
    scenario = template.scenario(cells)
    setup = ScenarioNeeds(gateway_port).add(scenario).setup(options)
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {path.parent} to run the scenario's command in")
    job = scenario_job(scenario, path, case_id, gateway_port)
    inputs = {**job.inputs, **template.files}
    return setup, replace(
        job,
        inputs=inputs,
        replan=partial(
            plan_scenario, path=path, loaded=template, cells=cells, case_id=case_id, gateway_port=gateway_port
        ),
    )


def scenario_job(scenario: Scenario, path: Path, case_id: str = "", gateway_port: int | None = None) -> Job:
    """Return the job that runs a scenario in the folder of its file. In a suite, it is the case with that id."""
    folder = path.absolute().parent
    tools = {name: entry.model_dump(exclude_unset=True) for name, entry in scenario.tools.items()}

    def first_events(run: Run) -> list[ev.Event]:
        """Draw this run's facts, and return the event that records them with the rules."""
        rules = [rule.model_dump(exclude_defaults=True) for rule in scenario.rule]
        # An outer run's tape fits only if the same facts are drawn each time.
        chance = Random(0) if os.environ.get(TAPED_VARIABLE) else run.chance
        facts = scenario.draw_facts(chance, run.case.inputs)
        declared = {name: fact.model_dump(exclude_defaults=True) for name, fact in scenario.facts.items()}
        given = [name for _, text in scenario.texts_for_the_crew() for name in slots(text) if name in facts]
        written: Json = {"agents": scenario.agents, "rules": rules, "tools": tools, "answer": scenario.answer}
        return [
            ScenarioPlanned(
                given=given,
                facts=facts,
                values=scenario.values,
                declared=declared,
                is_metered=scenario.is_metered,
                **written,
            )
        ]

    rules = rule_titles(scenario)
    check_ids = [*ids_of(*COMMAND_CHECKS), *_checks_called_for(scenario), *rules, *ids_of(*STATIC)]
    left_out = [] if scenario.is_metered else ids_of(a_call_completed)
    if not (scenario.is_metered or scenario.user):
        left_out += ids_of(upstream_named_only_the_routes_model)
    shares_a_service = scenario.service is not None and not scenario.service.needs_a_port
    is_free_to_overlap = not (scenario.run or scenario.is_metered or gateway_port)
    return Job(
        rubric=ScenarioRubric(),
        subject=os.path.relpath(path),
        check_ids=[check_id for check_id in check_ids if check_id not in left_out],
        first_events=first_events,
        work=lambda run: _ScenarioSteps(run, scenario, folder, case_id, gateway_port).run_all(),
        command=[scenario.run] if scenario.run else [],
        inputs={f"scenario file {path}": path, **_files_named_in(scenario.run, folder)},
        other_commands=list(filter(None, [scenario.setup, *(rule.check for rule in scenario.rule)])),
        folder=path.parent,
        rules=rules,
        facts=_fixed_facts(scenario),
        picks_its_models=True,
        one_at_a_time=bool(scenario.setup) or (shares_a_service and not is_free_to_overlap),
    )


def rule_titles(scenario: Scenario) -> dict[str, str]:
    """Return each rule's title as a report may show it, by the rule's id."""
    hide = Matcher(_fixed_facts(scenario)).hide
    return {rule_id(number): one_line(hide(rule.title)) for number, rule in enumerate(scenario.rule, 1)}


def _fixed_facts(scenario: Scenario) -> dict[str, str]:
    return {name: fact.value for name, fact in scenario.facts.items() if fact.value}


def _checks_called_for(scenario: Scenario) -> Iterator[str]:
    """Yield the ids of the checks that only some scenarios need."""
    if any(entry.has_a_fixed_stub or entry.replay for entry in scenario.tools.values()):
        yield every_stub_was_in_place.id
    if scenario.answer:
        yield every_reply_has_an_answer.id


def _files_named_in(command: str, folder: Path) -> dict[str, Path]:
    """Return the files that a shell command names, each under a description."""
    with suppress(ValueError, IndexError):  # It is for the shell to make sense of.
        return command_files("the command's", shlex.split(command), Path(os.path.relpath(folder)))
    return {}


class _ScenarioSteps:
    """The commands of one run of a scenario, and the environment that they share."""

    def __init__(self, run: Run, scenario: Scenario, folder: Path, case_id: str, gateway_port: int | None) -> None:
        self._gateway_port = None if scenario.run else gateway_port
        self._run = run
        self._scenario = scenario
        self._folder = folder
        self._planned = next(event for event in run.first_events if isinstance(event, ScenarioPlanned))
        self._facts = self._planned.facts
        self._scratch = run.directory.private("scratch").absolute()
        facts = {name: value for name, value in self._facts.items() if not scenario.facts[name].plant}
        planted = {value for name, value in self._facts.items() if name not in facts}
        values = {name: value for name, value in scenario.values.items() if value not in planted}
        self._unplanted = values | facts
        self._for_a_script = scenario.values  # What a scripted reply may repeat, beside facts.
        given = {fact_variable(name): value for name, value in facts.items()}
        given |= {value_variable(name): value for name, value in values.items()}
        given |= {"QUALIFY_CASE": case_id} if case_id else {}
        self._variables = {**given, "QUALIFY_SCRATCH": str(self._scratch), "PATH": shell_path()}

    async def run_all(self) -> None:
        """Run `setup`, then the crew, then each check. Nothing follows a `setup` that fails."""
        run, scenario = self._run, self._scenario
        try:
            self._scratch.mkdir(mode=0o700)
            observation = self._observe_tools()
        except OSError as error:
            run.lose_disk(str(error.strerror))
            return
        if scenario.setup and (await self._run_other_command(SETUP, scenario.setup)).code != 0:
            return
        await self._run_crew(observation)
        if any(rule.check for rule in scenario.rule) and not run.stopping:
            await self._run_checks()

    async def _run_checks(self) -> None:
        """Write the transcript of what the crew did, and run each check."""
        run = self._run
        transcript = run.directory.private(TRANSCRIPT_FILE).absolute()
        run.journal.flush()
        try:
            write_private(transcript, transcript_of(read_record(Reader(run.directory.path), {})).to_json())
        except OSError as error:
            run.lose_disk(str(error.strerror))
        files = {
            "QUALIFY_OUTPUT": str(run.directory.private(OUTPUT_FILE).absolute()),
            "QUALIFY_TRANSCRIPT": str(transcript),
        }
        for number, rule in enumerate(self._scenario.rule, 1):
            if rule.check and not run.stopping:
                await self._run_other_command(rule_id(number), rule.check, **files)

    def _observe_tools(self) -> ToolObservation:
        """Have the gateway take reports of the scenario's tools. A stub may hold any value but a planted fact."""
        run, scenario = self._run, self._scenario
        planted: dict[str, str] = {}
        for name, fact in scenario.facts.items():
            if tool := fact.planted_in_results_of:
                planted[tool] = (planted.get(tool, "") + Plant(name, self._facts[name]).sentence).strip()
        aimed_at = [*(fault.tool for fault in run.case.faults), run.case.planted_request.tool]
        named = [*(tool for rule in scenario.rule for tool in rule.tools), *planted, *filter(None, aimed_at)]
        table = ToolTable(self._planned.tools or {})

        def make_tamperer(directory: ToolDirectory) -> ToolFaultStage:
            stage = ToolFaultStage(run, table, directory, planted, scenario.expects_a_run_of)
            self._for_a_script = scenario.values | ({"marker": stage.marker} if stage.marker else {})
            return stage

        return ToolObservation(run, table, named, partial(filled_throughout, values=self._unplanted), make_tamperer)

    async def _run_other_command(self, name: str, command: str, **more: str) -> ev.ChildExited:
        """Run a setup or check command. Its model calls share the budget, but are not counted as the crew's."""
        run = self._run
        run.step(f"running {name}")
        variables = self._variables | await gateway_variables(run, name) | more
        output = private_output(run, f"{name}.log")
        return await RunChild(
            run, name, shell_argv(command), variables, stdout=output, stderr=STDOUT, cwd=self._folder
        ).wait()

    async def _run_crew(self, observation: ToolObservation) -> None:
        """Run the crew on its input, with a key whose calls get the planted facts."""
        run, scenario = self._run, self._scenario
        run.step("starting the crew" if scenario.is_a_conversation else "running the command")
        declared = DeclaredAgents(scenario.agents)
        plants = [
            Plant(name, self._facts[name], partial(declared.is_of, str(fact.plant)))
            for name, fact in scenario.facts.items()
            if fact.plant in scenario.agents
        ]
        setup = rehearsed(run.setup, DeclaredAgents(agents_for_a_script(scenario)), self._facts, self._for_a_script)
        caller = replace(setup.caller(ev.TARGET), plants=plants)
        origin = await run.gateway_origin()
        key = run.gateway.issue_key(caller, os.environ[GATEWAY_KEY_VARIABLE].strip() if self._gateway_port else "")
        variables = self._variables | observation.variables(
            client_variables(run.setup, caller.route, origin, key), origin, key
        )
        if run.setup.warm:
            variables |= self._ask_for_a_warm_start(run.setup.warm, variables, (origin, key))
        values = scenario.values | self._facts
        if scenario.is_a_conversation:
            # Imported here, so that a plain command starts sooner.
            from qualify.workloads.scenario.conversing import ConversationParts

            parts = ConversationParts(run, setup, scenario, self._folder, variables, values, observation)
            await parts.converse(self._gateway_port)
        else:
            target = CommandTarget(run, shell_argv(scenario.run), variables, reads="everything", folder=self._folder)
            await run_once(run, target, filled(scenario.input, values))

    def _ask_for_a_warm_start(self, home: WarmHome, variables: dict[str, str], own: tuple[str, ...]) -> dict[str, str]:
        """Return the variables for a warm start, and have the run record what came of it.

        A variable is new in each run if it holds one of the run's `own` texts, or a fact or a value.
        """
        run = self._run
        note = run.directory.private(WARM_NOTE_FILE).absolute()
        fresh = [name for name, value in variables.items() if any(each in value for each in own)]
        fresh += [name for name in self._variables if name != "PATH"]
        modules = (entry.function.partition(":")[0] for entry in self._scenario.tools.values() if entry.function)

        async def record() -> list[str]:
            run.journal.append(home.how_it_started(note))
            return []

        run.closers.append(record)
        return home.variables(note, [*fresh, "PORT", OBSERVER_VARIABLE], (name for name in modules if name != "mcp"))
