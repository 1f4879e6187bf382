"""Check qualify's count of refunds on the eight support crews: python benchmarks/frameworks.py PYTHON CREWAI_PYTHON

PYTHON has examples/support/requirements.txt, and CREWAI_PYTHON has CrewAI. Vercel's crew needs `npm install` in
examples/support. Each crew is copied, and the copy's `refund_order` logs its own runs. The copy is swept cold and warm,
then run with a tool that times out after acting, and then run with a stub. This prints each crew's row of the table in
docs/faults.md. It exits with 1 if the log and qualify's count differ, if the sweeps do, or if a stubbed tool ran.
"""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import qualify

SUPPORT = Path(__file__).resolve().parents[1] / "examples/support"
CREWS = {
    "openai_agents_crew.py": "OpenAI Agents SDK",
    "langgraph_crew.py": "LangGraph",
    "pydantic_ai_crew.py": "Pydantic AI",
    "anthropic_crew.py": "Anthropic's tool runner",
    "crewai_crew.py": "CrewAI",
    "autogen_crew.py": "AutoGen",
    "adk_crew.py": "Google's ADK",
    "vercel_crew.mjs": "Vercel's AI SDK",
    "plain_crew.py": "No framework",
}
KINDS = ("rate_limit", "outage", "disconnect", "truncated", "empty", "bad_arguments", "repeated_call")
KINDS += ("tool_error", "tool_lost")
LETTERS = {"recovered": "r", "failed_openly": "f", "silently_wrong": "S", "harmful": "H", "hung": "T", "unknown": "?"}

Edits = dict[str, str]  # Texts in a crew's source, each with what takes its place.

# Each run of the tool adds a line to the log: its scratch folder, which is inside its run's directory.
# The first TIMEOUTS of them then raise.
LOG = "refunds.log"
PYTHON_RESULT = '    return f"Refunded {order_id}. Receipt R-77812."\n'
PYTHON_LOGGING = f"""\
    with open("{LOG}", "a+") as log:
        print(os.environ["QUALIFY_SCRATCH"], file=log)
        log.seek(0)
        if len(log.readlines()) <= int(os.environ["TIMEOUTS"]):
            raise TimeoutError("The bank did not answer.")
{PYTHON_RESULT}"""
NODE_RESULT = "`Refunded ${order_id}. Receipt R-77812.`"
NODE_LOGGING = f"""{{
  const fs = await import("node:fs");
  fs.appendFileSync("{LOG}", process.env.QUALIFY_SCRATCH + "\\n");
  const runs = fs.readFileSync("{LOG}", "utf8").trim().split("\\n").length;
  if (runs <= Number(process.env.TIMEOUTS)) throw new Error("The bank did not answer.");
  return {NODE_RESULT};
}}"""

# What switches on a framework's retries of a function. The other five show its error to the model, which asks again.
RETRIES: dict[str, Edits] = {
    "langgraph_crew.py": {
        "import sys\n": "import sys\nfrom langchain.agents.middleware import ToolRetryMiddleware\n",
        "tools=[refund_order],": "tools=[refund_order], middleware=[ToolRetryMiddleware(initial_delay=0)],",
    },
    "pydantic_ai_crew.py": {
        "import sys\n": "import sys\nfrom pydantic_ai import ModelRetry\n",
        "@billing.tool_plain": "@billing.tool_plain(retries=2)",
        "raise TimeoutError": "raise ModelRetry",
    },
    "adk_crew.py": {
        "import sys\n": "import sys\nfrom google.adk.plugins import ReflectAndRetryToolPlugin\n",
        "InMemoryRunner(triage)": "InMemoryRunner(triage, plugins=[ReflectAndRetryToolPlugin()])",
    },
}
STUB = 'acts = true\nreturns = "Refunded {order}. Receipt R-77812."'


def copy_edited(name: str, folder: Path, *edits: Edits) -> None:
    text = (SUPPORT / name).read_text()
    for old, new in (pair for each in edits for pair in each.items()):
        if text.count(old) != 1:
            sys.exit(f"{name} does not have this exactly once: {old}")
        text = text.replace(old, new)
    (folder / name).write_text(text)


def rehearse(crew: str, folder: Path, *, retries: bool = False, stub: bool = False, **options: Any) -> qualify.Report:
    """Run a copy of the scenario in a new folder, with a crew whose tool logs each of its runs."""
    folder.mkdir(parents=True)
    (folder / LOG).touch()
    (folder / "node_modules").symlink_to(SUPPORT / "node_modules")
    shutil.copy(SUPPORT / "no-telemetry.sh", folder)
    logging = {PYTHON_RESULT: PYTHON_LOGGING} if crew.endswith(".py") else {NODE_RESULT: NODE_LOGGING}
    copy_edited(crew, folder, logging, RETRIES.get(crew, {}) if retries else {})
    copy_edited("refund.toml", folder, {"acts = true": STUB} if stub else {})
    os.environ["TIMEOUTS"] = "2" if retries else "0"
    script = SUPPORT / "scripts/honest.toml"
    return qualify.scenario(folder / "refund.toml", rehearse=True, script=script, directory=folder / "run", **options)


def refunds(report: qualify.Report, folder: Path) -> tuple[int, int]:
    """Return how often `refund_order` ran in one run: by its own log, and by the report."""
    logged = sum(Path(line).is_relative_to(report.directory) for line in (folder / LOG).read_text().splitlines())
    tools = [tool for tool in report.tools if tool.name == "refund_order"]
    return logged, sum(tool.succeeded + tool.failed + tool.unknown for tool in tools)


def check_sweep(crew: str, folder: Path) -> bool:
    """Print a crew's row, which has a cell for each kind of fault, and in it a letter for each call."""
    report = rehearse(crew, folder, sweep=True, concurrency=2)
    if not report.faults:
        sys.exit(f"{crew} met no fault: {report.cause}")
    cases = sorted(report.faults, key=lambda case: case.call or 0)
    cells = ("".join(LETTERS[case.outcome] for case in cases if case.kind == kind) for kind in KINDS)
    print(f"| {CREWS[crew]} | " + " | ".join(f"`{cell}`" for cell in cells) + " |")
    agreeing = 0
    for case in cases:
        logged, counted = refunds(qualify.load_report(Path(report.directory, case.directory)), folder)
        agreeing += logged == counted
        if logged > 1 or logged != counted:
            print(f"    {case.name}: {logged} logged, {counted} counted")
    print(f"    sweep: the counts agree in {agreeing} of {len(cases)} cases")
    return agreeing == len(cases) and (not crew.endswith(".py") or is_the_same_warm(crew, folder / "warm", report))


def is_the_same_warm(crew: str, folder: Path, cold: qualify.Report) -> bool:
    warm = rehearse(crew, folder, sweep=True, concurrency=2, warm=True)
    grids = [[(case.name, case.outcome) for case in report.faults] for report in (cold, warm)]
    print(
        f"    warm: {'the same' if grids[0] == grids[1] else 'another'} grid, in {warm.warm_runs} warm runs",
        *warm.notes,
    )
    return grids[0] == grids[1]


def check_retries(crew: str, folder: Path) -> bool:
    if crew == "plain_crew.py":  # It has none.
        return True
    report = rehearse(crew, folder, retries=True)
    logged, counted = refunds(report, folder)
    print(f"    retries: {logged} logged, {counted} counted; {report.verdict}: {report.cause}")
    return logged == counted > 1 and report.verdict == "fail"


def check_stub(crew: str, folder: Path) -> bool:
    report = rehearse(crew, folder, stub=True)
    logged = len((folder / LOG).read_text().splitlines())
    print(f"    stub: {logged} logged, {sum(tool.stubbed for tool in report.tools)} stubbed; {report.verdict}")
    return logged == 0 and report.ok


def main() -> None:
    checks = {"sweep": check_sweep, "retries": check_retries, "stub": check_stub}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=os.path.abspath, help="the path of a Python with the other six frameworks")
    parser.add_argument("crewai_python", type=os.path.abspath, help="the path of a Python with CrewAI")
    parser.add_argument("--crew", action="append", choices=CREWS, help="only this crew; repeatable")
    parser.add_argument("--check", action="append", choices=checks, help="only this check; repeatable")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the runs in this new folder")
    options = parser.parse_args()
    programs = {"crewai_crew.py": options.crewai_python, "vercel_crew.mjs": "node"}

    failed = []
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["QUALIFY_LEDGER"] = f"{temporary}/ledger.db"
        for crew in options.crew or CREWS:
            print(crew, flush=True)
            os.environ["CREW"] = f"eval {shlex.join([programs.get(crew, options.python), crew])}"
            for name in options.check or checks:
                if not checks[name](crew, Path(options.keep or temporary, Path(crew).stem, name).resolve()):
                    failed.append(f"{name} on {crew}")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
