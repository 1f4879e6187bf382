"""What a run was asked to do, flag by flag. A resume must have the same, and `history` names what differs."""

from qualify.base import jsonio
from qualify.base.flags import only, settings_in, spelling
from qualify.base.jsonio import Json
from qualify.gateway.budget import Price
from qualify.run.job import Job
from qualify.run.options import Options
from qualify.run.setup import Setup

SUBJECT = "--world or the command"  # It stands for what is tested, and for the checks that are planned.


def settings_of(setup: Setup, job: Job) -> dict[str, str]:
    """Return a digest of each setting. Values are not kept, since they may hold a prompt or a fact."""
    settings = settings_in(only(Options, setup.options)) | dict(job.settings) | _as_resolved(setup, job)
    return digests_of(settings)


def digests_of(settings: Json) -> dict[str, str]:
    return {flag: jsonio.digest(value)[:12] for flag, value in settings.items()}


def differences(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """Name the flags that differ. One that is left empty is the same as one that an earlier release did not have."""
    empty = {None, *digests_of({"none": None, "off": False, "list": [], "table": {}}).values()}

    def is_same(old: str | None, new: str | None) -> bool:
        allowed = set(old.split("|")) if old else {None}  # A stored setting may allow several values.
        return new in allowed or (new in empty and bool(allowed & empty))

    changed = [flag for flag in then | now if not is_same(then.get(flag), now.get(flag))]
    if {"--inject", "--replay", "--swap-model"}.intersection(
        changed
    ):  # Each adds a check to the plan, which the subject includes.
        return [flag for flag in changed if flag != SUBJECT]
    return changed


def _as_resolved(setup: Setup, job: Job) -> Json:
    """Return what some flags came to: a file counts by its content, and a default by the value that it stood for."""
    route = setup.route
    options = setup.options
    recorded = route.record()
    of_the_route = ("base_url", "api", "model", "max_output_tokens", "cap_field", "extra_body")
    return {spelling(name): recorded[name] for name in of_the_route} | {
        "--rehearse": setup.rehearsal,
        "--script": setup.script and setup.script.model_dump(),
        SUBJECT: [job.rubric.name, job.subject, job.check_ids, list(job.command)],
        "--agent": {name: own.model for name, own in setup.agents.items()},
        "--price": None if route.listing else _rates(route.price),  # A newer price list must not cost a campaign.
        "--model-price": sorted(options.model_price),
        "--allow-model": sorted(options.allow_model),
        "--model-alias": route.aliases,
        "--allow-field": route.allowed_fields,
        "--deadline": options.deadline and float(options.deadline),
    }


def _rates(price: Price) -> Json:
    return {name: rate for name, rate in vars(price).items() if name.endswith("_per_mtok")}
