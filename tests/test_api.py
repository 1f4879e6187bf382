import asyncio
import subprocess
import sys

import pytest

import qualify


def test_runs_can_be_awaited_side_by_side_and_loaded_again():
    async def two():
        return await asyncio.gather(*(qualify.handoff_async(rehearse=True) for _ in range(2)))

    first, second = asyncio.run(two())
    assert isinstance(first, qualify.Report) and first.ok and second.ok
    assert qualify.load_report(first.directory) == first != second


def test_a_cancelled_caller_still_gets_a_sealed_report_on_disk(upstream):
    server = upstream(lambda seen: seen.trickle())

    async def cancel():
        run = asyncio.ensure_future(qualify.handoff_async(base_url=server.url, directory="run"))
        await asyncio.to_thread(server.asked.wait, 30)
        run.cancel()
        await run

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    report = qualify.load_report("run")
    assert (report.verdict, report.evidence.sealed, report.calls[0].outcome) == ("unknown", True, "cancelled")


@pytest.mark.parametrize(
    "arguments", [{"max_attempts": 2.5}, {"agents": ["x"]}, {"model_alias": "abc"}, {"command": "ls"}]
)
def test_an_argument_of_the_wrong_type_is_named(arguments):
    with pytest.raises(qualify.UsageError, match=next(iter(arguments))):
        qualify.handoff(rehearse=True, **arguments)


def test_a_campaign_can_be_run_from_python():
    assert qualify.handoff(rehearse=True, trials=3).trials.ok == 3


def test_only_built_in_residents_load_the_sdk():
    source = """
import qualify, sys
qualify.Report, qualify.load_report
assert qualify.handoff(rehearse=True, price="0,0", command=["true"]).calls == []
assert "openai" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", source], check=True)
