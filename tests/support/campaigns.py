import asyncio
import threading
from functools import partial

from qualify.campaign.options import CampaignOptions
from qualify.launch import launch
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.wire import Reply
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.meter.job import plan_meter


def campaign(trials, server=None, *, what=None, command=None, supervisor=None, options=None, **settings):
    route = {"base_url": getattr(server, "url", server)} if server else {"rehearse": True}
    return asyncio.run(
        launch(
            RunRequest(
                partial(plan_meter, command=command) if command else partial(plan_handoff, what=what or Handoff()),
                Options(**route | (options or {})),
                CampaignOptions(trials=trials, **settings),
            ),
            supervisor,
        )
    )


def counts(report):
    return report.trials.ok, report.trials.fail, report.trials.unknown


def holder_goes(wrong, every):
    """Every nth holder's call goes wrong."""
    calls, lock = [], threading.Lock()

    def respond(seen):
        with lock:
            is_due = seen.token and not calls.append(seen) and len(calls) % every == 0
        return wrong(seen) if is_due else seen.play()

    return respond


def idle(seen):
    return seen.play(lambda _: Reply(text="No."))
