"""What a user asked for, as one value. The jobs to run, and what a resume must keep, are derived from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from qualify.base.errors import UsageError
from qualify.base.flags import settings_in
from qualify.campaign.options import CampaignOptions
from qualify.campaign.running import CaseJobs
from qualify.faults.events import INSTRUCTION
from qualify.faults.injecting import parse_faults, parse_kinds, with_faults
from qualify.faults.options import FaultOptions, SweepOptions
from qualify.run.case import Case, PlantedRequest
from qualify.run.job import Job, Planner
from qualify.run.options import Options
from qualify.run.setup import Setup
from qualify.swapping.checks import swap_for
from qualify.swapping.options import SwapOptions
from qualify.swapping.stage import check_prices, parse_swaps, with_swaps
from qualify.tapes.options import TapeOptions
from qualify.tapes.player import IndexedTape
from qualify.tapes.replaying import (
    identity_of,
    load_tape,
    mask_for,
    playing,
    replay_options,
    replay_setup,
    uuids_written_in,
)
from qualify.tapes.tape import Tape
from qualify.targets.options import ServiceOptions
from qualify.warm.home import WarmHome
from qualify.warm.options import WarmOptions

_FEATURE = {"feature": True}  # Marks a group of flags whose values are added to a job's settings.


@dataclass(frozen=True)
class RequestedCase(Case):
    """A case with all that is its own, so that a worker needs nothing else to run it."""

    own_job: Callable[[], Job] | None = None  # In a suite, where each case is another scenario.
    written_uuids: frozenset[str] = frozenset()  # Those in that scenario. They must be the same as on a tape.
    replayed: Tape | None = None  # Its own tape, of those that --replay names.
    replayed_from: str = ""
    clean_run: Tape | None = None  # In a sweep, where its replies come from.


@dataclass(frozen=True)
class RunRequest:
    """A workload and every flag that was given for it. It can be pickled, so a worker plans from the same value."""

    workload: Planner | None  # None for scenario files that are yet to be read.
    options: Options
    campaign: CampaignOptions = field(default_factory=CampaignOptions)
    tapes: TapeOptions = field(default_factory=TapeOptions, metadata=_FEATURE)
    faults: FaultOptions = field(default_factory=FaultOptions, metadata=_FEATURE)
    sweep: SweepOptions = field(default_factory=SweepOptions, metadata=_FEATURE)
    swaps: SwapOptions = field(default_factory=SwapOptions, metadata=_FEATURE)
    service: ServiceOptions = field(default_factory=ServiceOptions)
    warm: WarmOptions = field(default_factory=WarmOptions)
    warm_home: WarmHome | None = None  # Once its campaign has one.
    replayed: Tape | None = None  # What --replay names, once it is loaded. For a suite, a tape with no calls.

    def check_flags(self, *, is_a_suite: bool = False) -> None:
        """Raise UsageError unless the flags go together."""
        if self.sweep.kinds is not None and not self.sweep.sweep:
            raise UsageError("--kinds goes with --sweep")
        if self.sweep.sweep and self.faults.inject:
            raise UsageError("--sweep injects each fault by itself, so it does not go with --inject")
        kinds = [*parse_kinds(self.sweep.kinds), *(fault.kind for fault in parse_faults(self.faults.inject))]
        if (self.faults.instruction or self.faults.instruction_tool) and INSTRUCTION not in kinds:
            raise UsageError(
                "--instruction and --instruction-tool go with --kinds instruction or --inject instruction@TOOL"
            )
        if self.faults.instruction and not (self.faults.instruction_tool or "{tool}" in self.faults.instruction):
            raise UsageError("--instruction needs --instruction-tool, which names the tool that it asks for")
        is_counted = self.campaign.trials is not None or self.campaign.min_pass_rate is not None
        if self.sweep.sweep and (is_counted or self.tapes.record):
            raise UsageError("--sweep goes with no --trials, --min-pass-rate or --record")
        if self.tapes.record and (is_counted if is_a_suite else self.campaign.is_wanted):
            raise UsageError("--record goes with one run; each trial's directory serves as a tape")
        if self.service.gateway_port and ((self.campaign.concurrency or 1) > 1 or self.campaign.scheduler):
            raise UsageError("--gateway-port serves one run at a time, so it goes with no --concurrency or --scheduler")
        mask_for(self.tapes)

    def loaded(self) -> Self:
        """Check the flags, and read the tape that they name. Raises UsageError."""
        self.check_flags()
        if self.tapes.replay is None:
            return self
        from qualify.workloads.catalog import RUBRICS  # Only a replay needs every workload.

        return replace(self, replayed=load_tape(Path(self.tapes.replay), RUBRICS))

    def plan_cases(self, options: Options) -> CaseJobs:
        """Plan the workload, and return how to run any case of it. A campaign may have adjusted the options."""
        assert self.workload
        replayed = self.replayed
        goes_live = self.tapes.live_after_drift
        if replayed:
            options = replay_options(options, replayed.terms, goes_live=goes_live)
        setup, job = self.workload(options)
        setup = replace(setup, warm=self.warm_home)
        check_prices(setup, parse_swaps(self.swaps.swap_model))
        job = replace(job, settings={**self._settings(), **job.settings})
        if self.sweep.sweep or self.tapes.record is not None:
            setup = replace(setup, is_taped=True)
        if replayed:
            setup = replay_setup(setup, replayed, goes_live=goes_live)
        base_case = RequestedCase(inputs=replayed.facts if replayed else {}, faults=parse_faults(self.faults.inject))
        replan = replace(self, workload=job.replan or self.workload).plan_cases
        return CaseJobs(setup, job, _CasePlanner(self, setup, job), base_case, replan)

    def _settings(self) -> dict[str, Any]:
        """Return the value of each feature's flags. A tape counts by its content, and faults by what they mean."""
        settings: dict[str, Any] = {}
        for group in fields(self):
            if group.metadata == _FEATURE:
                settings |= settings_in(getattr(self, group.name))
        faults = sorted(parse_faults(self.faults.inject), key=lambda fault: (fault.tool, fault.number))
        return settings | {
            "--replay": identity_of(self.replayed) if self.replayed else None,
            "--inject": [(fault.aim if fault.tool else fault.number, fault.kind) for fault in faults],
            "--swap-model": list(parse_swaps(self.swaps.swap_model).items()),
            "--kinds": parse_kinds(self.sweep.kinds) if self.sweep.sweep else None,
        }


class _CasePlanner:
    """Gives each case its setup and its job, with the models, the tape and the faults that were asked for."""

    def __init__(self, request: RunRequest, setup: Setup, job: Job) -> None:
        self._request = request
        self._setup = setup
        self._job = job
        self._mask = mask_for(request.tapes)
        self._swaps = parse_swaps(request.swaps.swap_model)
        self._last_indexed: IndexedTape | None = None  # Trials and sweeps play one tape many times in a row.

    def __call__(self, case: Case) -> tuple[Setup, Job]:
        assert isinstance(case, RequestedCase)
        faults = self._request.faults
        case = replace(case, planted_request=PlantedRequest(faults.instruction or "", faults.instruction_tool or ""))
        job = self._with_models(replace(case.own_job() if case.own_job else self._job, case=case))
        tapes = self._request.tapes
        goes_live = tapes.live_after_drift or not tapes.replay
        setup = self._setup
        if own_tape := case.clean_run or case.replayed:
            setup = replay_setup(setup, own_tape, goes_live=goes_live)
        tape = own_tape or self._request.replayed
        indexed = self._indexed(tape, job, case) if tape else None
        if case.clean_run:
            job = replace(job, named_model=None)  # A fault may keep a case from ever calling that model.
        if case.clean_run or case.faults:
            return setup, with_faults(job, self._mask, indexed, goes_live=goes_live)
        if indexed:
            return setup, playing(job, indexed, case.replayed_from or str(tapes.replay), goes_live=goes_live)
        return setup, job

    def _with_models(self, job: Job) -> Job:
        """Return the job, made to swap models and to require the one that --model names."""
        if job.picks_its_models:
            named = self._request.options.model
            swapped = named and swap_for(self._swaps, named, generates=True)
            job = replace(job, named_model=self._swaps[swapped] if swapped else named)
        return with_swaps(job, self._swaps) if self._swaps else job

    def _indexed(self, tape: Tape, job: Job, case: RequestedCase) -> IndexedTape:
        if self._last_indexed is None or self._last_indexed.tape is not tape:
            written = uuids_written_in(job.inputs.values()) | case.written_uuids
            self._last_indexed = IndexedTape(tape, self._mask, written)
        return self._last_indexed
