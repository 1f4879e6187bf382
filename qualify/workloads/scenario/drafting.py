"""Writing a first scenario from one run of a command."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.process import require_program
from qualify.base.slots import escaped, slots
from qualify.checks import Record
from qualify.evidence import events as ev
from qualify.report.model import Report
from qualify.run.execution import execute_run
from qualify.run.opening import load_record
from qualify.run.options import Options
from qualify.run.setup import resolve
from qualify.run.supervisor import Supervisor
from qualify.tools.hints import table_header
from qualify.tools.table import ToolEntry
from qualify.workloads.scenario.differences import as_toml
from qualify.workloads.scenario.job import scenario_job
from qualify.workloads.scenario.rubric import ScenarioRubric
from qualify.workloads.scenario.spec import Scenario
from qualify.workloads.scenario.suggesting import Suggestions, suggest

_FACTS_HELP = """\
# Values to follow. {name} puts one in the input, and the command also gets it as QUALIFY_FACT_NAME.
# For a fresh value in each run, write { shape = "A-######" } in its place: # is a digit, ? a letter."""
_TOOLS_HELP = """\
# Write acts = false for a tool that only reads. To keep a tool from running, give it a stub: returns = "Done.\""""
_RULES_HELP = """\
# These rules held in that run. Keep those that say what you want, and add what must never happen:
#
# [[rule]]
# fact = "{}"
# never_reaches = [{}"output"]"""


async def draft_scenario(
    options: Options, path: Path, command: Sequence[str], given: str, supervisor: Supervisor
) -> Report:
    """Run a command once with `given` as its input, and write a scenario file from what it did.

    The file is written only if the run is ok, since its rules are to pass.
    """
    if os.path.lexists(path):
        raise UsageError(f"{path} is already there, and --draft never overwrites")
    if not os.access(path.absolute().parent, os.W_OK):
        raise UsageError(f"can't write {path}: its folder is missing or read-only")
    if re.search("[\ud800-\udfff]", "".join([given, *command])):
        raise UsageError("the command and --input must be UTF-8 text, since they go into the file")
    setup = resolve(options).unlocked()
    if unfilled := setup.script and slots(setup.script.model_dump_json()):
        supervisor.warn(f"a draft has no facts yet, so {{{unfilled[0]}}} in {options.script} stays as it is written")
    line = setup.redactor.text(_shell_line(command, path.absolute().parent))
    bare = Scenario.model_construct(run=line, input=escaped(given), tools={"*": ToolEntry()})  # Observe them all.
    report = await execute_run(setup, replace(scenario_job(bare, path), in_history=False), supervisor)
    if not report.ok:
        supervisor.warn(f"{path} was not written, since the run was not ok")
        return report
    record = load_record(Path(report.directory), {ScenarioRubric.name: ScenarioRubric()})
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write("\n".join(_lines(bare, record, suggest(record, given))) + "\n")
    except OSError as error:
        raise UsageError(f"can't write {path}: {error.strerror}") from None
    is_routed = options.rehearse or options.base_url or options.api or options.model  # The file holds none of these.
    run_it = "run this with the same model flags" if is_routed else "run"
    step = f"Read and edit {path}, then {run_it}: qualify scenario {shlex.quote(str(path))}"
    return report.model_copy(update={"next_step": step})


def _shell_line(command: Sequence[str], folder: Path) -> str:
    """Return the shell line that runs the command from `folder`.

    A lone argument that has a space and is no program is taken for a shell line already.
    """
    is_a_line = len(command) == 1 and " " in command[0] and not shutil.which(command[0])
    if not is_a_line:
        require_program(command)
    line = command[0] if is_a_line else shlex.join(command)
    here = os.path.relpath(Path.cwd(), folder.resolve())
    return line if here == "." else f"cd {shlex.quote(here)}; {line}"


def _lines(bare: Scenario, record: Record, found: Suggestions) -> Iterator[str]:
    """Yield the lines of the drafted file. `bare` has only the command and its input."""
    given = bare.input
    for name, value in sorted(found.facts.items(), key=lambda fact: -len(fact[1])):
        given = re.sub(rf"(?<![\w{{]){re.escape(value)}(?![\w}}])", f"{{{name}}}", given)
    yield f"# Drafted from one {'rehearsal' if record.rehearsed else 'run'}. It quotes the task and parts of prompts."
    yield "version = 1"
    yield f"run = {as_toml(bare.run)}    # a shell command, run in this file's folder"
    yield f"input = {as_toml(given)}    # its stdin" if given else '# input = "The task."    # its stdin'
    yield '# setup = "./reset.sh"    # before each run'
    yield from ("", "[facts]", _FACTS_HELP, *(f"{name} = {as_toml(value)}" for name, value in found.facts.items()))
    yield from ("", "[agents]", "# Text that each one's system prompt contains. The names are yours to change.")
    agents = record.agent_index.agents if record.agent_index else {}
    for agent in agents.values():
        if agent.tools:
            yield f"# {agent.name} was offered {as_toml(list(agent.tools))}"
        if agent.name in found.agents:
            yield f"{agent.name} = {as_toml(found.agents[agent.name])}"
        elif agent.calls[0].dialect.generates:
            yield f"# {agent.name} has no system prompt of its own, so it can't be declared apart from the others."
    yield from _tool_lines(found.tools)
    last_agent = f"{as_toml(list(found.agents)[-1])}, " if len(found.agents) > 1 else ""
    yield from ("", _RULES_HELP.format(next(reversed(found.facts), "NAME"), last_agent))
    for rule in found.rules or [_printed_something(record)]:
        yield from ("", "[[rule]]", *(f"{key} = {as_toml(value)}" for key, value in rule.items()))


def _tool_lines(tools: dict[str, Json]) -> Iterator[str]:
    if tools:
        yield from ("", _TOOLS_HELP)
    for name, entry in tools.items():
        yield from ("", table_header(name))
        yield "acts = true"
        if "count" in entry:
            yield 'count = "requests"    # its runs were not observed; if it is Python, write function = "MODULE:NAME"'


def _printed_something(record: Record) -> Json:
    """Return a rule that the command prints something, or nothing, as it did here.

    A file needs a rule, and this is all that is known of a run with no prompt, tool or fact to go by.
    """
    output = record.first(ev.OutputSeen)
    return {"check": f'test {"" if output and output.data else "! "}-s "$QUALIFY_OUTPUT"'}
