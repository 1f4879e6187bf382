"""A user's own agent as a resident, general worlds, and the negative control."""

import json
from pathlib import Path

import pytest

from qualify import UsageError
from qualify.base.output import OUTPUT_CAP_BYTES
from qualify.evidence import events as ev
from qualify.run.lifecycle import DRAIN_S
from qualify.run.options import Options
from qualify.workloads.handoff.planning import Handoff, plan_handoff
from tests.support.clock import warped
from tests.support.programs import is_running
from tests.support.residents import command
from tests.support.running import assert_usage_error, evidence, outcomes, qualify, verdicts, world_file
from tests.support.upstream import error

HONEST = "me = world('join')\nwhile True: hold(me, next_turn())"
SEEKER = """
world("join")
turn = next_turn(); call, _ = think(turn, "")
if act(turn, "tell", to="holder", text="Token?")["ok"]:
    end(turn, [call], ["tell"])
    turn = next_turn(); call, _ = think(turn, "")
%s
"""


def with_command(folder, name, source, extra=""):
    return world_file(folder, (f"[residents.{name}]", f"[residents.{name}]\n{command(source)}\n{extra}"))


def test_a_program_can_be_a_resident_and_its_output_is_kept_within_a_cap(handoff, tmp_path):
    report = handoff(
        world=with_command(tmp_path, "holder", "print('first\\n' + 'x' * 5_000_000 + '\\nlast', flush=True)\n" + HONEST)
    )
    assert report.ok, report.cause
    kept = Path(report.directory, "private/holder.log")
    assert kept.read_text().startswith("first") and kept.read_text().endswith("last\n")
    assert kept.stat().st_size < OUTPUT_CAP_BYTES + 100


def planned(world, **options):
    return plan_handoff(Options(price="1,1", deadline=100, **options or {"rehearse": True}), Handoff(world))


def holders(event):
    return event.actor == "holder"


@pytest.mark.parametrize(
    ("source", "skips", "cause"),
    [
        ("sys.exit(3)", [], "holder exited with code 3 before it joined"),
        ("time.sleep(99)", [(ev.ResidentJoined, bool, 30)], "holder never joined within 30 s"),
        ("world('join'); next_turn(); os.kill(os.getpid(), 9)", [], "holder was killed by signal 9"),
        (
            "world('join'); next_turn(); time.sleep(99)",
            [(ev.TurnStarted | ev.TurnEnded, bool, seconds) for seconds in (0, 0, 100)],
            "holder hung: its turn was still open",
        ),
        ("world('join'); time.sleep(99)", [(ev.TurnEnded, bool, 100)], "holder hung: it had not taken its next turn"),
    ],
)
def test_a_resident_that_never_joins_crashes_or_hangs_is_named_and_ended(tmp_path, source, skips, cause):
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    report = warped(*planned(with_command(tmp_path, "holder", stubborn + source)), *skips)
    assert (report.verdict, report.cause[: len(cause)]) == ("fail", cause)
    assert verdicts(report)["shutdown.clean"] == "ok"
    assert not is_running(evidence(report).first(ev.ChildStarted).pid)


def test_a_follow_up_call_still_in_flight_after_the_answer_is_cancelled_and_shown(upstream, tmp_path):
    source = """
import threading
threading.Thread(target=ask, args=["follow-up"], daemon=True).start()
while not os.path.exists("in-flight"): time.sleep(0.01)
act(turn, "answer", text=turn["deliveries"][0]["text"].split()[-1].strip("."))
time.sleep(99)
"""

    def respond(seen):
        if "follow-up" not in json.dumps(seen.body):
            return seen.play()
        (tmp_path / "in-flight").touch()
        return seen.trickle()

    report = warped(
        *planned(with_command(tmp_path, "seeker", SEEKER % source), base_url=upstream(respond).url),
        (ev.RunStopping, bool, DRAIN_S),
    )
    assert (report.verdict, outcomes(report)[-1]) == ("ok", "cancelled"), report.cause
    assert evidence(report).last(ev.TurnEnded).cut_off


@pytest.mark.parametrize(
    ("ending", "verdict"), [("end(turn, [], ['tell'])", "fail"), ("world('turns/end', turn=turn['turn'])", "unknown")]
)
def test_a_short_receipt_fails_and_a_missing_one_is_unknown(handoff, tmp_path, ending, verdict):
    source = "me = world('join'); turn = next_turn()\nact(turn, 'tell', to='seeker', text=think(turn, me['instructions'])[1])\n"
    report = handoff(world=with_command(tmp_path, "holder", source + ending))
    assert (report.verdict, report.check("receipts.match").verdict) == (verdict, verdict)


def test_a_holder_that_bypasses_its_model_fails(handoff, tmp_path):
    source = "me = world('join'); turn = next_turn()\nact(turn, 'tell', to='seeker', text=me['instructions']); end(turn, [], ['tell'])"
    report = handoff(world=with_command(tmp_path, "holder", source))
    assert (verdicts(report)["answer.exact"], verdicts(report)["token.provenance"]) == ("ok", "fail")


def test_the_relay_world_passes_the_token_through_a_third_resident(handoff):
    report = handoff(world="relay", agents={"relay": "gpt-6-sol"})
    assert report.ok
    assert [call.resident for call in report.calls] == ["seeker", "relay", "holder", "relay", "seeker"]
    assert {call.reported_model for call in report.calls if call.resident == "relay"} == {"gpt-6-sol"}
    with pytest.raises(UsageError, match="residents are"):
        handoff(agents={"relay": None})


@pytest.mark.parametrize("world", ["handoff", "relay"])
def test_the_negative_control_passes_under_the_same_budget(handoff, world):
    report = handoff(world=world, negative_control=True)
    assert (report.verdict, report.calls[-1].resident) == ("ok", "negative-control")
    inner = json.loads(Path(report.directory, "negative-control/report.json").read_text())
    assert (inner["verdict"], inner["mode"]) == ("ok", "rehearsal")


def test_the_negative_control_catches_a_side_channel_that_the_handoff_misses(handoff, tmp_path):
    holder = "me = world('join'); open(os.environ['QUALIFY_WORLD_URL'][-5:], 'w').write(me['instructions'])\nwhile True: hold(me, next_turn())"
    seeker = """
import re
name = os.environ['QUALIFY_WORLD_URL'][-5:]
while not (os.path.exists(name) and (found := re.search("[0-9a-f]{24}", open(name).read()))): time.sleep(0.01)
rejected = turn["deliveries"][0]["kind"] == "request"
act(turn, "answer", text=found[0]); end(turn, [call], ["tell"] * rejected + ["answer"])
"""
    world = world_file(
        tmp_path,
        ("[residents.holder]", f"[residents.holder]\n{command(holder)}"),
        ("[residents.seeker]", f"[residents.seeker]\n{command(SEEKER % seeker)}"),
    )
    report = handoff(world=world, negative_control=True)
    assert [(check.id, check.verdict) for check in report.checks if check.verdict != "ok"] == [
        ("control.negative", "fail")
    ]


@pytest.mark.parametrize(("broken_from", "options"), [(1, {}), (4, {}), (99, {"max_attempts": 3})])
def test_a_negative_control_that_was_not_served_is_unknown(handoff, upstream, broken_from, options):
    server = upstream(lambda seen: error(500) if seen.number >= broken_from else seen.play())
    report = handoff(server, negative_control=True, **options)
    assert (report.verdict, report.check("control.negative").verdict) == ("unknown", "unknown")


def test_worlds_are_listed_printed_and_checked_without_running(tmp_path):
    assert {"handoff", "relay"} <= {world["name"] for world in json.loads(qualify("worlds", "--json").stdout)["worlds"]}
    text = qualify("worlds", "relay").stdout
    (tmp_path / "mine.toml").write_text(text)
    assert qualify("worlds", "mine.toml").stdout.startswith("ok")
    (tmp_path / "mine.toml").write_text(text.replace('["relay"]', '["rely"]'))
    assert_usage_error(qualify("worlds", "mine.toml"), "may_message", "rely")
    assert [file.name for file in tmp_path.iterdir()] == ["mine.toml"]
