"""Opening a stored run of any kind."""

from pathlib import Path

from qualify.campaign.rubric import CampaignRubric
from qualify.checks import Record
from qualify.provoke.rubric import ProvokeRubric
from qualify.report.model import Report
from qualify.run.opening import load_record
from qualify.run.reports import reopen
from qualify.suite.rubric import SuiteRubric
from qualify.sweep.rubric import SweepRubric
from qualify.workloads.catalog import RUBRICS

ALL_RUBRICS = {
    rubric.name: rubric
    for rubric in (*RUBRICS.values(), CampaignRubric(), SuiteRubric(), SweepRubric(), ProvokeRubric())
}


def open_stored(path: Path, include_content: bool = False) -> Record:
    """Read a run's directory into a record, with the rubric of whichever kind of run it was."""
    return load_record(path, ALL_RUBRICS, include_content)


def regrade(path: Path) -> Report:
    """Judge a stored run again from its evidence, and return the report."""
    return reopen(path, ALL_RUBRICS)[0]
