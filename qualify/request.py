"""What a user asked for, as one value. The jobs to run, and what a resume must keep, are derived from it."""

from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from qualify.base.errors import UsageError
from qualify.base.flags import settings_in
from qualify.campaign.options import CampaignOptions
from qualify.campaign.running import CaseJobs
from qualify.faults.injecting import parse_faults, parse_kinds, with_faults
from qualify.faults.options import FaultOptions, SweepOptions
from qualify.run.case import Case
from qualify.run.job import Job, Planner
from qualify.run.options import Options
from qualify.tapes.options import TapeOptions
from qualify.tapes.player import IndexedTape
from qualify.tapes.recording import recording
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

_FEATURE = {"feature": True}  # Marks a group of flags whose values are added to a job's settings.


@dataclass(frozen=True)
class RunRequest:
    """A workload and every flag that was given for it. It can be pickled, so a worker plans from the same value."""

    workload: Planner
    options: Options
    campaign: CampaignOptions = field(default_factory=CampaignOptions)
    tapes: TapeOptions = field(default_factory=TapeOptions, metadata=_FEATURE)
    faults: FaultOptions = field(default_factory=FaultOptions, metadata=_FEATURE)
    sweep: SweepOptions = field(default_factory=SweepOptions, metadata=_FEATURE)
    replayed: Tape | None = None  # What --replay names, once it is loaded.

    def loaded(self) -> Self:
        """Check that the flags go together, and read the tape that they name. Raises UsageError."""
        if self.sweep.kinds is not None and not self.sweep.sweep:
            raise UsageError("--kinds goes with --sweep")
        if self.sweep.sweep and self.faults.inject:
            raise UsageError("--sweep injects each fault by itself, so it does not go with --inject")
        is_counted = self.campaign.trials is not None or self.campaign.min_pass_rate is not None
        if self.sweep.sweep and (is_counted or self.tapes.record):
            raise UsageError("--sweep goes with no --trials, --min-pass-rate or --record")
        if self.campaign.is_wanted and self.tapes.record:
            raise UsageError("--record goes with one run; each trial's directory serves as a tape")
        mask_for(self.tapes)
        if self.tapes.replay is None:
            return self
        from qualify.workloads.catalog import RUBRICS  # Only a replay needs every workload.

        return replace(self, replayed=load_tape(Path(self.tapes.replay), RUBRICS))

    def plan_cases(self, options: Options) -> CaseJobs:
        """Plan the workload, and return how to run any case of it. A campaign may have adjusted the options."""
        replayed = self.replayed
        goes_live = self.tapes.live_after_drift
        if replayed:
            options = replay_options(options, replayed.terms, goes_live=goes_live)
        setup, job = self.workload(options)
        job = replace(job, settings={**job.settings, **self._settings()})
        if job.picks_its_models:
            job = replace(job, named_model=self.options.model)

        if self.sweep.sweep or self.tapes.record is not None:
            setup = replace(setup, is_taped=True)
        if replayed:
            setup = replay_setup(setup, replayed, goes_live=goes_live)
        if self.tapes.record is not None:
            job = recording(setup, job, Path(self.tapes.record), replayed)
        indexed = self._indexed(replayed, job) if replayed else None

        def job_for(case: Case) -> Job:
            of_the_case = replace(job, case=case)
            if case.faults:
                return with_faults(of_the_case, mask_for(self.tapes), indexed, goes_live=goes_live)
            if indexed:
                return playing(of_the_case, indexed, str(self.tapes.replay), goes_live=goes_live)
            return of_the_case

        base_case = Case(inputs=replayed.facts if replayed else {}, faults=parse_faults(self.faults.inject))
        replan = replace(self, workload=job.replan or self.workload).plan_cases
        return CaseJobs(setup, job, job_for, base_case, replan)

    def answered_from(self, clean_run: Tape, jobs: CaseJobs) -> CaseJobs:
        """Return how to run a sweep's cases: with the clean run's inputs, and with its replies where they fit."""
        goes_live = jobs.setup.replay != "strict"
        job = replace(jobs.workload_job, named_model=None)  # A fault may keep a case from ever calling that model.
        indexed = self._indexed(clean_run, job)

        def job_for(case: Case) -> Job:
            return with_faults(replace(job, case=case), indexed.mask, indexed, goes_live=goes_live)

        replan = partial(replace(self, workload=job.replan or self.workload)._plan_sweep, clean_run)
        setup = replay_setup(jobs.setup, clean_run, goes_live=goes_live)
        return CaseJobs(setup, job, job_for, Case(inputs=clean_run.facts), replan)

    def _plan_sweep(self, clean_run: Tape, options: Options) -> CaseJobs:
        """Plan a sweep's cases again, in a worker."""
        return self.answered_from(clean_run, self.plan_cases(options))

    def _indexed(self, tape: Tape, job: Job) -> IndexedTape:
        return IndexedTape(tape, mask_for(self.tapes), uuids_written_in(job.inputs.values()))

    def _settings(self) -> dict[str, Any]:
        """Return the value of each feature's flags. A tape counts by its content, and faults by what they mean."""
        settings: dict[str, Any] = {}
        for group in fields(self):
            if group.metadata == _FEATURE:
                settings |= settings_in(getattr(self, group.name))
        return settings | {
            "--replay": identity_of(self.replayed) if self.replayed else None,
            "--inject": sorted((fault.call, fault.kind) for fault in parse_faults(self.faults.inject)),
            "--kinds": parse_kinds(self.sweep.kinds) if self.sweep.sweep else None,
        }
