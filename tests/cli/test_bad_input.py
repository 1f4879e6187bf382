"""Bad flags, options, world files and directories are refused by name, before anything is created."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from qualify import UsageError
from tests.support.running import ROOT, assert_usage_error, qualify, world_file


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["OPENAI_API_KEY", "--rehearse"]),
        (["--rehearse", "--budget-usd", "lots"], ["--budget-usd"]),
        (["--rehearse", "--budget-usd", "nan"], ["--budget-usd"]),
        (["--rehearse", "--budgt", "1"], ["--budgt"]),
        (["--rehearse", "--model", "gpt-6-lunar"], ["no price", "gpt-6-luna"]),
    ],
)
def test_bad_usage_is_one_line_and_creates_nothing(tmp_path, arguments, words):
    result = qualify("handoff", "--json", *arguments)
    assert_usage_error(result, *words)
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"budget_usd": -1}, "--budget-usd"),
        ({"budget_usd": float("inf")}, "--budget-usd"),
        ({"deadline": 0}, "--deadline"),
        ({"deadline": float("nan")}, "--deadline"),
        ({"max_attempts": -1}, "--max-attempts"),
        ({"max_output_tokens": 0}, "--max-output-tokens"),
        ({"price": "1"}, "IN,OUT"),
        ({"price": "nan,-1"}, "IN,OUT"),
        ({"api": "soap"}, "--api"),
        ({"base_url": "localhost:8080"}, "base URL"),
        ({"base_url": "http://127.0.0.1:99999/v1"}, "base URL"),
        ({"base_url": "http://me:secret@127.0.0.1/v1"}, "credentials"),
        ({"extra_body": "[]"}, "--extra-body"),
        ({"extra_body": '{"max_tokens": 9999999}'}, "max_tokens"),
        ({"extra_body": '{"service_tier": "priority"}'}, "--price"),
        ({"world": "nowhere"}, "handoff"),
        ({"rehearse": False, "base_url": "http://127.0.0.1:9/v1", "api_key_env": "UNSET_KEY"}, "UNSET_KEY"),
    ],
)
def test_a_bad_option_is_named(handoff, tmp_path, options, named):
    with pytest.raises(UsageError, match=named):
        handoff(**options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('reminder = "Call', 'remindr = "Call', r"residents.seeker.remindr \(did you mean reminder"),
        ("[residents.seeker]", "[residents.seeker", "not valid TOML.*line"),
        ("version = 1", "version = 2", "version 2"),
        ("temperature = 0", 'temperature = "0"', "sampling.temperature"),
        ("do not know the token", "know {token}", "only holder"),
        ("the token is {token}. When", "when", "must have {token}"),
        ("residents.holder", "residents.keeper", "holder"),
    ],
)
def test_a_bad_world_file_is_named(handoff, tmp_path, old, new, named):
    with pytest.raises(UsageError, match=named):
        handoff(world=world_file(tmp_path, (old, new)))


def test_a_world_file_saved_on_windows_works(handoff, tmp_path):
    text = (ROOT / "worlds/handoff.toml").read_text()
    (tmp_path / "w.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert handoff(world="w.toml").ok


def test_a_used_or_impossible_directory_is_refused_and_untouched(handoff, tmp_path):
    (used := tmp_path / "used").mkdir(mode=0o755)
    (used / "notes").write_text("mine")
    for directory, named in (
        (used, "already in use"),
        (used / "notes", "is a file"),
        (used / "notes/run", "can't use"),
    ):
        with pytest.raises(UsageError, match=named):
            handoff(directory=directory)
    assert ([file.name for file in used.iterdir()], used.stat().st_mode & 0o777) == (["notes"], 0o755)


def test_of_two_runs_that_race_for_a_directory_one_wins():
    with ThreadPoolExecutor(2) as pool:
        racers = list(pool.map(lambda _: qualify("handoff", "--rehearse", "--directory", "run"), range(2)))
    assert sorted(racer.returncode for racer in racers) == [0, 64]


@pytest.mark.parametrize("setting", ['allow_fields = ["service_tier"]', 'extra_body = { service_tier = "priority" }'])
def test_a_world_file_needs_a_price_for_another_tier_as_the_flags_do(handoff, tmp_path, setting):
    with pytest.raises(UsageError, match="--price"):
        handoff(world=world_file(tmp_path, extra=f"[route]\n{setting}"))
