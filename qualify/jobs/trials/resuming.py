"""Taking up an interrupted campaign. Sealed evidence can't be added to, so each sitting has a log of its own."""

from dataclasses import dataclass
from pathlib import Path

from qualify.checks.contamination import moved
from qualify.errors import UsageError
from qualify.evidence import FILE_NAME, Evidence
from qualify.evidence import events as ev
from qualify.run.directory import EARLIER, is_being_written
from qualify.run.opening import open_run


@dataclass(frozen=True)
class Earlier:
    planned: ev.CampaignPlanned
    start: ev.RunStarted
    trials: list[ev.TrialEnded]
    contaminated: list[str]

    @property
    def spent_nanousd(self) -> int:
        return sum(trial.committed_nanousd for trial in self.trials)

    def changed_since(self, fingerprint: dict[str, str]) -> list[str]:
        """By content: times and pids differ after any restart."""
        then, now = (
            {name: v.partition("@")[0] for name, v in f.items()} for f in (self.start.fingerprint, fingerprint)
        )
        names = (name for name in {**then, **now} if then.get(name) != now.get(name))
        return [
            *self.contaminated,
            *(f"{name} (since the interruption)" for name in names if "watched process" not in name),
        ]


def read_earlier(directory: Path | str | None) -> Earlier:
    if directory is None:
        raise UsageError("--resume needs the campaign's --directory")
    path = Path(directory)
    if path.is_dir() and is_being_written(path):
        raise UsageError(f"the campaign in {path} is still running")
    run = _latest_sitting(path)
    if run.damage:
        raise UsageError(f"the campaign in {path} can't be resumed, since its evidence is damaged: {run.damage}")
    return Earlier(run.all(ev.CampaignPlanned)[0], run.start, run.all(ev.TrialEnded), moved(run))


def _latest_sitting(path: Path) -> Evidence:
    """A sitting that was killed before it had written its plan has added nothing to the one before."""
    for log in [path / FILE_NAME, *sorted(path.glob(f"{EARLIER}/*/{FILE_NAME}"), reverse=True)]:
        if log.is_file() and (run := open_run(log)).first(ev.CampaignPlanned):
            return run
    raise UsageError(f"{path} holds no campaign to resume")
