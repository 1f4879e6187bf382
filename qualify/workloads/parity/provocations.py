"""How each of parity's checks is made to go red."""

from dataclasses import replace

from qualify.upstreams.protocol import Outgoing
from qualify.workloads.parity.arms import parity_job
from qualify.workloads.parity.checks import (
    both_arms_gave_results,
    cases_agree,
    exit_codes_agree,
    upstream_got_the_same_requests,
)
from qualify.workloads.provocation import Provocation, asking_program

_SUITE = """
wrong = ask("Say " + "a" * 24) != "a" * 24 or ask("Say " + "b" * 24) != "c" * 24
open(sys.argv[1], "w").write('<testsuite><testcase name="t">' + "<failure/>" * wrong + "</testcase></testsuite>")
sys.exit(wrong)
"""
_CUT_SHORT = """print('{"target": {}, "results": [')"""


def _tamper(request: Outgoing) -> Outgoing:
    return replace(request, data=request.data and request.data.replace(b"b" * 24, b"c" * 24))


def provocations() -> list[Provocation]:
    agreement = (cases_agree, exit_codes_agree, upstream_got_the_same_requests)
    tampering = parity_job([*asking_program(_SUITE), "{junit}"], _tamper)
    return [
        Provocation("tampering", "the gateway changes a prompt", dict.fromkeys(agreement, "fail"), tampering),
        Provocation(
            "cut-results",
            "the suite's JSON is cut short, beside a whole JUnit file",
            {both_arms_gave_results: "unknown"},
            parity_job([*asking_program(_CUT_SHORT + _SUITE), "{junit}"]),
        ),
        Provocation(
            "no-suite", "the suite writes no results", {both_arms_gave_results: "unknown"}, parity_job(["true"])
        ),
    ]
