"""eve's results. The fixtures are the output of eve 1.9.0, less its event streams, traces and some repeats."""

import json
import os
from dataclasses import asdict

import pytest

from qualify.base import jsonio
from qualify.workloads.parity.cases import CaseAssertion
from qualify.workloads.parity.eve import read_eve
from tests.support.running import ROOT, qualify

EXAMPLE = ROOT / "examples" / "eve"
SUITE = (ROOT / "tests/fixtures/eve/suite.json").read_text(encoding="utf-8")
UNUSUAL = (ROOT / "tests/fixtures/eve/unusual.json").read_text(encoding="utf-8")


def cases(stdout):
    return {case.id: case for case in read_eve(stdout)}


def test_each_case_keeps_its_verdict():
    assert {case.id: case.verdict for case in read_eve(SUITE)} == {
        "called-tool": "passed",
        "exact-content": "passed",
        "failing-gate": "failed",
        "soft-score": "scored",
        "succeeded": "passed",
    }


def test_a_failed_gate_and_a_missed_score_keep_their_severity_and_reason():
    reason = 'expected a matching call to "refund_postage"; observed tools: []'
    assert cases(SUITE)["failing-gate"].assertions == [
        CaseAssertion("succeeded", "gate", True, "", 1, 1),
        CaseAssertion("calledTool(refund_postage)", "gate", False, reason, 0, 1),
    ]
    reason = 'expected similarity to "The depot opens at nine."; received "The depot opens in the morning."'
    assert cases(SUITE)["soft-score"].assertions[1] == CaseAssertion("similarity", "soft", False, reason, 22 / 31, 0.9)


def test_details_cover_every_session_of_a_case_and_hold_no_content():
    assert cases(UNUSUAL)["two-sessions#1"].details == {
        "session_ids": ["session_01MAPG7ZP0DCPRXJXNY6BB08YV", "session_01MAPG80JXRACZSN32BR7EZ7N9"],
        "tool_calls": ["track_parcel"],
        "duration_s": 1.938,
        "tokens": {"input_tokens": 120, "output_tokens": 21},
    }


def test_a_refused_model_call_has_unknown_tokens():
    case = cases(UNUSUAL)["refused#1"]
    assert (case.verdict, case.details["tokens"]) == ("failed", None)


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("throws#1", CaseAssertion("error", "gate", False, "the test broke")),
        ("skipped#1", CaseAssertion("skipped", "gate", True, "no depot today")),
        ("skipped#2", CaseAssertion("skipped", "gate", True, "no depot today")),
        ("unruled#1", CaseAssertion("score [brevity]", "soft", True, "", 0.25)),
        ("errored-score#1", CaseAssertion("score", "gate", False, "Scores must be numbers from 0 to 1; received 7.")),
    ],
)
def test_errors_skips_repeats_and_bare_scores_are_kept(name, last):
    assert cases(UNUSUAL)[name].assertions[-1] == last


def test_the_summary_is_found_among_other_output():
    noisy = '> eve eval\n{ noise\n{"results": []}\n{"target": {"port": 1}}\nno newline' + SUITE + "done }\n"
    assert list(cases(noisy)) == list(cases(SUITE))


def test_a_command_that_runs_eve_twice_has_the_cases_of_both():
    both = cases(SUITE + SUITE.replace('"verdict": "failed"', '"verdict": "passed"'))
    assert (both["failing-gate"].verdict, both["failing-gate (run 2)"].verdict) == ("failed", "passed")


def test_a_run_with_no_cases_differs_from_no_run():
    assert read_eve('{"target": {}, "results": []}') == []


UNREADABLE = {
    "nothing": "",
    "another tool": '{"results": [{"id": "a", "verdict": "passed", "assertions": []}]}',
    "cut short": SUITE[:-500],
    "second run cut short": SUITE + UNUSUAL[:-500],
    "no verdict": SUITE.replace('"verdict": "failed"', '"verdict": null'),
    "unknown severity": SUITE.replace('"soft"', '"advisory"'),
    "not a result": '{"target": {}, "results": [7]}',
    "too deep": '{"target": {"a": ' + "[" * 200_000,
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_unreadable_output_gives_no_cases(name):
    assert read_eve(UNREADABLE[name]) is None


@pytest.mark.parametrize("score", ["NaN", "1e999", '"high"'])
def test_a_score_that_is_no_number_can_still_be_recorded(score):
    case = cases(UNUSUAL.replace("0.25", score))["unruled#1"]
    assert json.loads(jsonio.dumps(asdict(case)))["assertions"][0]["score"] is None


def normalised(witness):
    """What the witness says of the suite, less the ids, times and paths that differ from run to run."""

    def steady(value):
        if isinstance(value, list):
            return list(map(steady, value))
        if not isinstance(value, dict):
            return value
        kept = {name: steady(each) for name, each in value.items() if name not in ("command", "result_path")}
        if "session_ids" in kept:
            kept["session_ids"] = ["SESSION"] * len(kept["session_ids"])
        if kept.get("duration_s") is not None:
            kept["duration_s"] = "SECONDS"
        return kept

    names = ["schema", "parity_verdict", "gate_failure_preserved", "strict_threshold_preserved", "differences", "arms"]
    return steady({name: witness[name] for name in names})


@pytest.mark.skipif(os.environ.get("QUALIFY_TEST_EVE") != "1", reason="needs QUALIFY_TEST_EVE=1: see examples/eve")
@pytest.mark.parametrize(
    ("golden", "flags", "preserved"),
    [
        ("witness.json", ["--junit", "{junit}"], "gate_failure_preserved"),
        ("witness-strict.json", ["--strict", "--exclude-tag", "fails-on-purpose"], "strict_threshold_preserved"),
    ],
    ids=["whole", "strict"],
)
def test_the_real_eve_cli_passes_parity(tmp_path, golden, flags, preserved):
    options = ["--rehearse", "--script", EXAMPLE / "replies.toml", "--directory", tmp_path / "run"]
    result = qualify("parity", *options, "--", EXAMPLE / "eval", "--json", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    witness = normalised(json.loads((tmp_path / "run" / "witness.json").read_bytes()))
    assert witness[preserved] is True
    assert witness["arms"]["raw"] == witness["arms"]["gateway"]
    if os.environ.get("QUALIFY_TEST_UPDATE_GOLDEN") == "1":
        (EXAMPLE / golden).write_text(json.dumps(witness, indent=2) + "\n")
    assert witness == json.loads((EXAMPLE / golden).read_bytes())
