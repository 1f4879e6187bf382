"""What a job is about, apart from the code that does it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from qualify.checks import Rubric
from qualify.run.case import Case


@dataclass(frozen=True, kw_only=True)
class JobDescription:
    """What a job tests and how it is judged. A run's first event is made from this."""

    rubric: Rubric
    subject: str  # What is tested, in a few words.
    check_ids: list[str]
    case: Case = field(default_factory=Case)
    # What was asked for beside the run's options, by flag.
    settings: Mapping[str, object] = field(default_factory=dict)

    command: Sequence[str] = ()  # The user's, if it runs one.
    other_commands: Sequence[str] = ()  # Also the user's, such as a setup or a check.
    folder: Path = Path()  # Where they all run.
    inputs: Mapping[str, Path] = field(default_factory=dict)  # Files of the system under test, by label.
    outputs: Sequence[Path] = ()  # Files that the job is expected to write.
    picks_its_models: bool = False  # The user's program names its own, whatever --model says.
    named_model: str | None = None  # The user asked for a test of this model, so some call must use it.

    rules: Mapping[str, str] = field(default_factory=dict)  # The titles of the checks that a user wrote.
    facts: Mapping[str, str] = field(default_factory=dict)  # Values known before the run, which no report may show.
    graded_on_content: bool = True  # If not, it can be graded without reading its prompts and replies.
    one_at_a_time: bool = False  # Its runs share something, so they are not run at once unless that is asked for.
    why_only_once: str = ""  # Why it can't be a campaign's trial, if it can't.
    provoked: bool = False  # It is broken on purpose, to show that a check can go red.
    in_history: bool = True
