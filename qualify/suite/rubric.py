"""How a suite is judged."""

from qualify.campaign.checks import no_trial_left_anything, no_trial_met_another_model, the_one_budget_held
from qualify.campaign.rubric import CampaignRubric
from qualify.checks import GradedCheck, Record
from qualify.suite.checks import every_case_passed, every_rule_was_tested
from qualify.suite.report import CasesPart
from qualify.warm.report import WarmPart


class SuiteRubric(CampaignRubric):
    """Judges a suite by its cases' ends alone, beside a campaign's static checks."""

    name = "suite"
    parts = (CasesPart(), WarmPart())
    checks = (
        every_case_passed,
        every_rule_was_tested,
        no_trial_met_another_model,
        the_one_budget_held,
        no_trial_left_anything,
    )

    def passed(self, record: Record, graded: list[GradedCheck]) -> str:
        return every_case_passed(record).reason
