"""What a cluster's worker must have, and what it sends back. Another folder stands for the other machine."""

import json
from functools import partial
from pathlib import Path

import pytest

from qualify.base.redaction import Redactor
from qualify.campaign.workers.transfer import pack
from qualify.campaign.workers.vetting import equipment, objection
from qualify.request import RunRequest
from qualify.run.options import Options
from qualify.workloads.meter.job import plan_meter
from qualify.workloads.scenario.job import plan_scenario
from tests.support.running import KEY


def test_a_parcel_has_no_key_and_nothing_that_a_link_points_to(tmp_path):
    (scratch := tmp_path / "trial/scratch").mkdir(parents=True)
    (scratch / ".env").write_text(f"OPENAI_API_KEY={KEY}")
    (tmp_path / "elsewhere").write_text("The worker's own.")
    (scratch / "link").symlink_to(tmp_path / "elsewhere")
    assert pack(scratch.parent, Redactor([KEY])) == {"scratch/.env": b"OPENAI_API_KEY=[redacted]"}


def vetting(workload, options):
    jobs = RunRequest(workload, options).plan_cases(options)
    return partial(objection, jobs.replan, options, equipment(jobs.setup, jobs.job))


def scenario(run="true", setup="true", check="true"):
    Path("s.toml").write_text(
        "run = {}\nsetup = {}\n[[rule]]\ncheck = {}".format(*map(json.dumps, (run, setup, check)))
    )
    return partial(plan_scenario, path=Path("s.toml"))


@pytest.mark.parametrize(
    ("name", "planned"),
    [
        ("crew.py", lambda: scenario(run=". ./quiet.sh; ${CREW:-python crew.py}")),
        ("reset", lambda: scenario(setup="./reset && true")),
        ("verify.py", lambda: scenario(check="python verify.py|cat")),
        ("crew.py", lambda: partial(plan_meter, command=["sh", "-c", "python crew.py --quick"])),
    ],
)
def test_a_script_is_vetted_wherever_a_shell_line_names_it(monkeypatch, name, planned):
    Path(name).touch(0o700)
    vet = vetting(planned(), Options(rehearse=True))
    Path("worker").mkdir()
    monkeypatch.chdir("worker")
    assert vet() == f"it lacks {name}"
    Path(name).touch(0o700)
    assert vet() == ""
    Path(name).write_text("Another.")
    assert vet() == f"{name} differs from the campaign's"


@pytest.mark.parametrize(("price", "said"), [(None, "its genai-prices differs from the campaign's"), ("1,2", "")])
def test_a_worker_that_would_price_calls_by_another_list_is_named(monkeypatch, price, said):
    vet = vetting(partial(plan_meter, command=["true"]), Options(rehearse=True, price=price))
    monkeypatch.setattr("genai_prices.__version__", "0.0.1")
    assert vet() == said
