"""A program that reports its own tools. These run under -S, so the observer has no part in them."""

import pytest

from tests.tools.crews import ONCE, STUB, counts, printed, real_runs, rehearse

REPORTING = """
def report(**fields):
    return post(os.environ["QUALIFY_TOOLS_URL"], os.environ["QUALIFY_TOOLS_KEY"], fields)

def run(**arguments):
    answer = report(start="refund", arguments=json.dumps(arguments))
    if "returns" not in answer:
        log()
    report(end=answer["run"], result={"receipt": float("inf")})
    return answer.get("returns", "Paid.")
"""
UNHOOKED = "python -S crew.py"


@pytest.mark.parametrize(("stub", "said", "runs"), [("", "Paid.\n", 1), (STUB, "Stubbed.\n", 0)])
def test_a_program_that_reports_is_observed_and_takes_its_stub(stub, said, runs):
    rule = ONCE + 'with_fact = "order"'
    report = rehearse(
        f"{REPORTING}report(tools=['refund']); converse(run)", f'facts.order = "A-1234"\n{stub}{rule}', UNHOOKED
    )
    assert (report.verdict, printed(report), real_runs()) == ("ok", said, runs), report.cause
    assert counts(report)["refund"]["observed"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("post(os.environ['QUALIFY_TOOLS_URL'], 'another key', {'start': 'refund'})", "send a key of this run"),
        ("report(start='refund', args={})", "args: Extra inputs"),
        ("report(begin='refund')", "needs one of the keys"),
        ("report(end=7)", "no such run is open"),
    ],
)
def test_a_report_that_is_refused_is_never_green(mistake, words):
    report = rehearse(f"{REPORTING}converse(run)\ntry: {mistake}\nexcept OSError: pass", run=UNHOOKED)
    assert (report.verdict, words in report.cause) == ("unknown", True), report.cause
