"""What moved while a run measured it."""

from qualify.checks.gate import nested_result
from qualify.evidence import Evidence
from qualify.evidence import events as ev


def moved(run: Evidence) -> list[str]:
    end = run.first(ev.RunEnded)
    before = run.start.fingerprint
    after = before if end is None or end.fingerprint is None else end.fingerprint
    names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
    for planned in run.all(ev.CampaignPlanned):
        names += planned.contaminated
    for step in run.all(ev.StepEnded):
        names += [f"{name} (in step {step.name})" for name in (nested_result(run, step) or {}).get("contaminated", [])]
    return names
