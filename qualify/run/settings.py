"""What a run was asked to do, flag by flag. A resume must have the same, and `history` names what differs."""

from dataclasses import fields
from typing import Any

from qualify.base import jsonio
from qualify.base.jsonio import Json
from qualify.gateway.budget import Price
from qualify.run.job import Job
from qualify.run.options import Options, only
from qualify.run.setup import Setup

SUBJECT = "--world or the command"  # It stands for what is tested, and for the checks that are planned.
# These say where a run's results go and how it is paid for or watched. Every other flag counts, also a new one.
_NO_BEARING = {"directory", "ledger", "include_content", "record", "budget_usd", "api_key_env", "watch", "watch_pid"}


def flags_of(given: Any) -> Json:
    """Return the fields of a dataclass of options under their flags' names, less those that can't change a result."""
    names = (each.name for each in fields(given) if each.name not in _NO_BEARING)
    return {f"--{name.replace('_', '-')}": getattr(given, name) for name in names}


def settings_of(setup: Setup, job: Job) -> dict[str, str]:
    """Return a digest of each setting. Values are not kept, since they may hold a prompt or a fact."""
    settings = flags_of(only(Options, setup.options)) | dict(job.flags) | _as_resolved(setup, job)
    return digests_of(settings)


def digests_of(settings: Json) -> dict[str, str]:
    return {flag: jsonio.digest(value)[:12] for flag, value in settings.items()}


def differences(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """Name the flags that differ. One that is left empty is the same as one that an earlier release did not have."""
    empty = {None, *digests_of({"none": None, "off": False, "list": [], "table": {}}).values()}
    pairs = {flag: {then.get(flag), now.get(flag)} for flag in then | now}
    return [flag for flag, both in pairs.items() if len(both) > 1 and not both <= empty]


def _as_resolved(setup: Setup, job: Job) -> Json:
    """What some flags came to: a file counts by its content, and a default by the value that it stood for."""
    route, options = setup.route, setup.options
    recorded = route.record()
    of_the_route = ("base_url", "api", "model", "max_output_tokens", "cap_field", "extra_body")
    return {f"--{name.replace('_', '-')}": recorded[name] for name in of_the_route} | {
        "--rehearse": setup.rehearsal,
        "--replay": setup.tape and [setup.tape.facts, [jsonio.digest(vars(call)) for call in setup.tape.calls]],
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
