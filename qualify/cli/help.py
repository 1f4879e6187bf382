"""How `--help` is laid out: examples first, then commands and flags by what they are for."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

# The commands, by what a user wants to do. Each is the function or the group of that name in qualify/cli/NAME.py.
GROUPS = {
    "Test your agents": ("scenario", "handoff", "worlds"),
    "Cap what any command spends": ("meter", "parity"),
    "Find out why a run went wrong": ("report", "replay", "export"),
    "Gate a release": ("gate", "provoke", "history", "audit"),
    "Operate agents": ("serve", "liveness"),
    "Measure and compare": ("benchmark", "compare"),
}
DRAFT_EXAMPLE = "qualify scenario task.toml --draft --input 'The task.' -- python crew.py"
_REHEARSE = ("See a run work, with no key and no cost", "qualify handoff --rehearse")
_METER = ("Let a program spend at most $1", "qualify meter --budget-usd 1 -- python agent.py")
# For each command, pairs of a purpose and a command line.
EXAMPLES = {
    "qualify": [
        _REHEARSE,
        ("Draft a test from one run of your own crew", DRAFT_EXAMPLE),
        ("Edit its rules, then run it", "qualify scenario task.toml"),
    ],
    "qualify scenario": [
        ("Draft the file from one run of your crew", DRAFT_EXAMPLE),
        ("Edit its rules, then run it", "qualify scenario task.toml"),
        ("Run a folder of them as a suite", "qualify scenario cases/"),
        ("Give each rule a pass rate", "qualify scenario task.toml --trials 30"),
    ],
    "qualify handoff": [_REHEARSE, ("Try a real model, with OPENAI_API_KEY set", "qualify handoff --model gpt-6-luna")],
    "qualify worlds": [("Print a world to edit", "qualify worlds relay")],
    "qualify meter": [_METER, ("Admit any model that has a price", "qualify meter --allow-model '*' -- pytest")],
    "qualify parity": [("Run a suite both ways", "qualify parity --rehearse -- pytest --junitxml={junit}")],
    "qualify report": [("Read what was said", "qualify report reports/RUN --timeline --include-content")],
    "qualify replay": [("See what an edit to a world changes", "qualify replay reports/RUN --world mine.toml")],
    "qualify export": [("Put every run in a table", "qualify export reports --format parquet --out runs.parquet")],
    "qualify gate": [
        ("Run the steps that cost nothing", "qualify gate gate.toml"),
        ("Run them all, under shared limits", "qualify gate gate.toml --live --budget-usd 1 --max-attempts 300"),
    ],
    "qualify provoke": [("Show that your gate's steps can fail", "qualify provoke --gate gate.toml")],
    "qualify audit": [("Check a status page against git", "qualify audit STATUS.md")],
    "qualify serve": [("Serve one scripted agent", "qualify serve --rehearse --world solo --port 8000")],
    "qualify liveness": [("Judge any agents by their traces", "qualify liveness --otlp traces.json")],
    "qualify compare": [("Compare two runs that had --trials", "qualify compare runs/v1 runs/v2")],
}
# The sections of flags, for a command that runs something. Any other flag is the command's own, and comes first.
_SECTIONS = {
    "The model": "rehearse script model base-url api api-key-env allow-model",
    "Limits": "budget-usd max-attempts deadline max-output-tokens",
    "Many runs": "trials min-pass-rate concurrency workers scheduler resume",
    "Recording and replay": "record replay live-after-drift ignore",
    "Output": "json directory include-content ledger",
    "What must not change during the run": "watch watch-pid",
    "Prices and unusual servers": "price model-price model-alias cap-field extra-body allow-field",
}
_SECTION_OF = {f"--{flag}": title for title, flags in _SECTIONS.items() for flag in flags.split()}


def _write_examples(title: str, ctx: Any, formatter: Any) -> None:
    """Write a command's examples under that title. They are never wrapped, so that they can be copied."""
    if examples := EXAMPLES.get(ctx.command_path):
        with formatter.section(title):
            for purpose, command in examples:
                formatter.write(f"  {purpose}:\n    {command}\n")


class SectionedCommand(TyperCommand):
    """A command whose help shows its examples, and then its flags in sections."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_usage_name(each) for each in self.params if isinstance(each, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_examples("Examples", ctx, formatter)
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Arguments", "Options", *_SECTIONS)}
        section_of = _SECTION_OF if any(each.name == "rehearse" for each in self.params) else {}
        for each in self.get_params(ctx):
            if isinstance(each, TyperArgument):
                sections["Arguments"].append((_usage_name(each).strip("[]"), each.help or ""))
            elif record := each.get_help_record(ctx):
                sections[section_of.get(each.opts[0], "Options")].append(record)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _usage_name(argument: TyperArgument) -> str:
    """Return an argument's name as the usage line shows it: in brackets if it is optional."""
    name = (argument.metavar or str(argument.name).upper()).strip("[]")
    return name if argument.required else f"[{name}]"


class SectionedGroup(TyperGroup):
    """The top command, whose help shows examples, and then the commands by what they are for."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_examples("Start here", ctx, formatter)
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:9}", self.commands[name].get_short_help_str(200)) for name in commands])
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write nothing, since `format_options` has already listed the commands."""
