"""A whole run on a machine that the test gives it."""

import pytest

from qualify.evidence import events as ev
from qualify.run.options import Options
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from tests.support.clock import Slow, simulate
from tests.support.running import evidence, outcomes


def slow_handoff(delay_s, directory, seed=0):
    setup, job = plan_handoff(Options(rehearse=True, price="1,1", directory=directory), Handoff())
    return simulate(setup.answered_by(Slow(setup.route.upstream, delay_s)), job, seed)


def test_one_seed_gives_the_same_evidence_to_the_byte_and_another_does_not():
    first, again, other = (slow_handoff(lambda _: 7, name, seed) for name, seed in (("a", 1), ("b", 1), ("c", 2)))
    assert (first.verdict, first.duration_s) == ("ok", pytest.approx(21, abs=0.1))
    assert first.evidence.digest == again.evidence.digest != other.evidence.digest


def test_a_deadline_of_minutes_falls_on_the_second():
    report = slow_handoff(lambda number: 100 * number, "run")
    assert (report.verdict, outcomes(report)) == ("unknown", ["completed", "cancelled"])
    assert evidence(report).first(ev.RunStopping).t == pytest.approx(180, abs=0.01)
