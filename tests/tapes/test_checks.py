import pytest

from qualify.evidence import events as ev
from qualify.tapes.checks import the_requests_were_the_recorded_ones
from qualify.tapes.events import TapePlayed
from tests.support.histories import History


@pytest.mark.parametrize(
    ("loaded", "played", "verdict"), [(1, 1, "ok"), (0, 0, "unknown"), (1, 0, "unknown"), (2, 1, "unknown")]
)
def test_a_replay_matches_only_if_each_tape_was_played_to_its_end(loaded, played, verdict):
    run = History()
    for _ in range(loaded):
        run.add(ev.TapeLoaded(source="t", calls=1, rehearsed=False, goes_live=False))
        run.call()
    for _ in range(played):
        run.add(TapePlayed(unmatched=0, unplayed=0))
    finding = the_requests_were_the_recorded_ones(run.record())
    assert (finding.verdict, "not played to its end" in finding.reason) == (verdict, verdict == "unknown")
