"""Running campaigns in tests, and making those in a forked command quick."""

import asyncio
import runpy
import signal
import threading
from functools import partial

from qualify.campaign import admission, placing
from qualify.campaign.options import CampaignOptions
from qualify.cli import entry
from qualify.launch import launch
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.wire import Reply
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from qualify.workloads.meter.job import plan_meter


def campaign(trials, server=None, *, what=None, command=None, supervisor=None, options=None, **settings):
    """Run trials of a handoff, or of a metered `command`, in this process. With no server it is a rehearsal."""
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
    """Return a provider's `respond`, in which every nth call of a holder is answered by `wrong`."""
    calls = []
    lock = threading.Lock()

    def respond(seen):
        with lock:
            if seen.token:
                calls.append(seen)
            is_due = seen.token and len(calls) % every == 0
        return wrong(seen) if is_due else seen.play()

    return respond


def idle(seen):
    """Answer as a model that does not do its part."""
    return seen.play(lambda _: Reply(text="No."))


# Each of these is a `preexec_fn` for a forked command.


def short_drain():
    """Do not wait after a signal for the trials in flight. Those that tests interrupt never end by themselves."""
    admission._DRAIN_AFTER_SIGNAL_S = 0.1


def three_trials_are_worth_a_worker():
    """Have a small campaign count as large."""
    placing._TRIALS_WORTH_A_WORKER = 3


def be_dask():
    """Run Dask's command in place of qualify's, so that a worker starts with qualify already loaded."""

    def run_dask(signal_mask):
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)
        runpy.run_module("dask", run_name="__main__")

    entry.run_and_exit = run_dask
