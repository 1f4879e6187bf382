"""What one run has shown stays in every later verdict, and a resume goes on only with what was asked for."""

import json
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest

import qualify as api
from qualify.base.flags import flag, settings_in
from qualify.run.options import Options
from tests.support.campaigns import short_drain
from tests.support.programs import PRELUDE
from tests.support.running import eventually, qualify, start
from tests.workloads.scenario.crews import PYTHON

MAIL = "jane.doe@acme.com"
RULE = 'fact = "mail"\nnever_reaches = "billing"'
CREW = """
ask(os.environ["QUALIFY_FACT_MAIL"], system="You are triage.")
ask(open("note").read(), system="You are billing.")
"""


def write(after="", note="Hi.", rule=RULE):
    Path("crew.py").write_text(PRELUDE + CREW + after)
    Path("note").write_text(note)
    agents = 'agents = { triage = "You are triage", billing = "You are billing" }'
    Path("s.toml").write_text(f'run = "{PYTHON} crew.py"\nfacts.mail = "{MAIL}"\n{agents}\n[[rule]]\n{rule}')
    return {"file": "s.toml", "rehearse": True, "directory": "run"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("many", [["--sweep", "--kinds", "outage"], ["--trials", "2", "--concurrency", "1"]])
def test_a_leak_in_a_run_that_was_cut_short_fails_the_resumed_campaign(stop, many):
    write('if "@" in open("note").read(): open("leaked", "w"); time.sleep(99)', note=MAIL)
    arguments = ["scenario", "s.toml", "--rehearse", "--directory", "run", *many]
    with start(*arguments, preexec_fn=short_drain) as first:
        eventually(Path("leaked").exists)
        first.send_signal(stop)
        first.communicate()
    Path("note").write_text("Hi.")
    resumed = json.loads(qualify(*arguments, "--resume", "--json").stdout)
    assert (resumed["verdict"], "mail reached billing" in resumed["cause"]) == ("fail", True), resumed["cause"]


def test_a_sweep_tries_no_fault_on_a_crew_that_can_not_run_twice_and_no_resume_changes_that():
    given = write('open("done", "x")') | {"sweep": True, "kinds": ["empty"]}
    report = api.scenario(**given)
    assert (report.verdict, "run again with no fault" in report.cause) == ("unknown", True), report.cause
    assert [fault.directory for fault in report.faults] == [None, None]
    Path("done").unlink()
    assert api.scenario(**given, resume=True).verdict == "unknown"


def test_a_sweep_whose_cases_would_collide_finds_that_out_with_no_fault():
    holds_a_lock = """
try:
    open("lock", "x")
except FileExistsError:
    open("collided", "w")
    raise
while os.path.exists("first") and not os.path.exists("collided"):
    time.sleep(0.01)
open("first", "w")
os.remove("lock")
"""
    report = api.scenario(**write(holds_a_lock), sweep=True, kinds=["empty"], concurrency=2)
    assert (report.verdict, Path("collided").exists()) == ("unknown", True)


def test_a_campaign_resumes_only_with_the_tape_that_it_had():
    for tape in ("a", "b"):
        api.scenario(write(note=tape)["file"], rehearse=True, record=f"{tape}.tape")
    api.scenario("s.toml", replay="b.tape", trials=1, directory="run")
    with pytest.raises(api.UsageError, match=r"differs in: --replay$"):
        api.scenario("s.toml", replay="a.tape", resume=True, directory="run")
    assert api.scenario("s.toml", replay=Path("b.tape").rename("moved.tape"), resume=True, directory="run").ok


def test_a_flag_that_is_added_later_must_match_without_being_listed():
    @dataclass(frozen=True)
    class Later(Options):
        new_flag: int = flag(1, "New.", "N")

    assert settings_in(Later())["--new-flag"] == 1


def test_a_fact_in_a_sweeps_flags_is_in_no_shared_file():
    """As it is, percent-encoded, in a pattern and in base64. Each is a word of its own in the command."""
    flags = {
        "extra_body": {"user": MAIL},
        "ignore": [quote(MAIL), r"jane\.doe\s?@acme\.com"],
        "model_alias": ["amFuZS5kb2VAYWNtZS5jb20="],
    }
    report = api.scenario(**write(), sweep=True, kinds=["outage"], **flags)
    assert report.faults[0].command.count("mail]") == 4
    for name in ("report.json", "report.html", "report.md", "junit.xml", "log.jsonl"):
        assert not any(part in Path("run", name).read_text() for part in ("acme", "amFuZS5kb2V")), name


def test_a_fact_in_the_name_of_a_campaigns_file_is_not_in_its_report():
    write()
    report = api.scenario(Path("s.toml").rename(f"{MAIL}.toml"), rehearse=True, trials=1)
    assert report.subject == "[mail].toml"


@pytest.mark.parametrize("more", [{}, {"trials": 1}])
def test_git_passes_over_a_run_in_any_directory(more):
    subprocess.run(["git", "init", "-q"], check=True)
    assert api.handoff(rehearse=True, directory="runs/first", **more).ok
    assert subprocess.run(["git", "status", "--porcelain"], capture_output=True, check=True).stdout == b""


@pytest.mark.parametrize("more", [{}, {"trials": 1}, {"sweep": True, "kinds": ["outage"]}])
def test_a_model_that_was_named_and_that_no_call_used_was_not_tested(more):
    given = write()
    Path("crew.py").write_text(PRELUDE + 'os.environ["QUALIFY_MODEL"] = "gpt-6-luna"' + CREW)
    report = api.scenario(**given, model="gpt-6-sol", **more)
    assert (report.verdict, "no call used gpt-6-sol" in report.cause) == ("unknown", True), report.cause


def test_history_names_each_flag_that_changed_since_the_attempt_before():
    write()
    Path("script.toml").write_text('[[reply]]\ntext = "Hm."')
    given = {"rehearse": True}
    for more in ({}, {"script": "script.toml"}, {"extra_body": {"seed": 1}}, {"inject": ["empty@1"]}, {"deadline": 99}):
        api.scenario("s.toml", **(given := given | more))
    changed = [run["changed"] for run in json.loads(qualify("history", "--json").stdout)["runs"]]
    assert changed == [None, ["--script"], ["--extra-body"], ["--inject"], ["deadline"]]
