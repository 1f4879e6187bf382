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


@cache
def own_version() -> str:
    """With a digest of the code, since two builds between releases have one number."""
    package = Path(__file__).parents[2]
    digests = [_digest(path) for path in sorted(package.rglob("*.py"))]
    return f"{__version__} ({jsonio.digest(digests)[:8]})"


def equipment(setup: Setup, job: Job) -> Json:
    """Its addresses, its prices, and the files that its commands name. An installed program need only be there."""
    found: Json = {f"the address of {name}": source.base_url for name, source in setup.routes.sources.items()}
    found = {name: url for name, url in found.items() if url and not setup.rehearsal and setup.replay != "strict"}
    if setup.route.listing:
        from genai_prices import __version__ as price_list

        found["its genai-prices"] = price_list
    for path in _programs(job):
        found[path.name] = _digest(path) if path.suffix in SCRIPTS or not path.is_absolute() else "installed"
    return found | {str(path): _digest(path) for path in _scripts_named(job)}


def _programs(job: Job) -> list[Path]:
    """A scenario or a world travels in the order."""
    return [path for label, path in job.inputs.items() if not label.startswith(("scenario file", "world file"))]


def _scripts_named(job: Job) -> list[Path]:
    """Anywhere in a shell's line. One may be a file that the command writes, so it only has to start the same."""
    words = re.findall(r"[\w./-]+", " ".join([*job.command, *job.other_commands]))
    named = (job.folder / word for word in words if word.endswith(SCRIPTS) or word.startswith("./"))
    return [path for path in named if os.path.isfile(path) and (path.suffix in SCRIPTS or os.access(path, os.X_OK))]


def written_at(job: Job) -> Json:
    return {path.name: os.path.exists(path) and os.stat(path).st_mtime_ns for path in _programs(job)}


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return str(error.strerror)


def differences(expected: Json, found: Json) -> list[str]:
    return [name for name, value in expected.items() if found.get(name) != value]


def moved(setup: Setup, job: Job, expected: Json, written: Json) -> list[str]:
    """Programs that are not as they were vetted, or were changed and put back since `written` was taken."""
    now = equipment(setup, job)
    changed = [*differences(expected, now), *differences(written, written_at(job))]
    return [name for name in expected if name in changed and (name in written or name not in now)]


def objection(plan_cases: CaseJobsPlanner, options: Options, expected: Json) -> str:
    """Run on the worker. It starts nothing."""
    try:
        jobs = plan_cases(options)
        found = equipment(jobs.setup, jobs.job)
    except UsageError as error:
        return str(error)
    for name in differences(expected, found):
        return f"{name} differs from the campaign's" if name in found else f"it lacks {name}"
    return ""
