"""Whether a worker on another machine would run the same trials as the campaign would itself."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

from qualify.base import jsonio
from qualify.base.errors import UsageError
from qualify.base.jsonio import Json
from qualify.base.version import __version__
from qualify.campaign.running import CaseJobsPlanner
from qualify.run.fingerprint import SCRIPTS
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup

# How a job labels an input that qualify itself reads, such as "world file office.toml".
_DEFINITION_LABEL = re.compile(r"[a-z]+ file ")


@cache
def own_version() -> str:
    """Return qualify's version with a digest of its code, since two builds between releases have one number."""
    package = Path(__file__).parents[2]
    digests = [_digest(path) for path in sorted(package.rglob("*.py"))]
    return f"{__version__} ({jsonio.digest(digests)[:8]})"


def equipment(setup: Setup, job: Job) -> Json:
    """Describe what this machine would run the job with: its addresses, its price list and its commands' files.

    Scripts count by their content. An installed program need only be there.
    """
    found: Json = {}
    if not setup.rehearsal and setup.replay != "strict":
        for name, source in setup.routes.sources.items():
            if source.base_url:
                found[f"the address of {name}"] = source.base_url
    if setup.route.listing:
        from genai_prices import __version__ as price_list

        found["its genai-prices"] = price_list
    for path in _programs(job):
        found[path.name] = _digest(path) if path.suffix in SCRIPTS or not path.is_absolute() else "installed"
    return found | {str(path): _digest(path) for path in scripts_named(job)}


def _programs(job: Job) -> list[Path]:
    """Return the job's inputs that each worker must have. The files that define the job travel in the order."""
    return [path for label, path in job.inputs.items() if not _DEFINITION_LABEL.match(label)]


def scripts_named(job: Job) -> list[Path]:
    """Return the scripts that the job's commands name, anywhere in a shell's line.

    One may be a file that the command writes, so it only has to start the same.
    """
    words = re.findall(r"[\w./-]+", " ".join([*job.command, *job.other_commands]))
    named = (job.folder / word for word in words if word.endswith(SCRIPTS) or word.startswith("./"))
    return [path for path in named if os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK))]


def modification_times(job: Job) -> Json:
    """Return when each of the job's programs was last written, or False for one that is missing."""
    return {path.name: os.path.exists(path) and os.stat(path).st_mtime_ns for path in _programs(job)}


def _digest(path: Path) -> str:
    """Return a file's SHA-256, or else why it can't be read."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return str(error.strerror)


def _differences(expected: Json, found: Json) -> list[str]:
    """Name what is expected, and is missing or different in `found`."""
    return [name for name, value in expected.items() if found.get(name) != value]


def changed_programs(setup: Setup, job: Job, expected: Json, times_at_start: Json) -> list[str]:
    """Name the programs that are not as they were vetted, or were changed and put back since the start."""
    now = equipment(setup, job)
    changed = [*_differences(expected, now), *_differences(times_at_start, modification_times(job))]
    return [name for name in expected if name in changed and (name in times_at_start or name not in now)]


def objection(plan_cases: CaseJobsPlanner, options: Options, expected: Json) -> str:
    """Plan the campaign on this worker, and return why it can't run it, or "". It starts nothing."""
    try:
        jobs = plan_cases(options)
        found = equipment(jobs.setup, jobs.job)
    except UsageError as error:
        return str(error)
    for name in _differences(expected, found):
        return f"{name} differs from the campaign's" if name in found else f"it lacks {name}"
    return ""
