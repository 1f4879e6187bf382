import json

import pytest

from qualify import UsageError
from qualify.upstreams.scripted.player import call, play
from tests.support.running import world_file
from tests.support.upstream import error


def asserting(folder, rule):
    return world_file(folder, extra=f'[[assertion]]\nname = "sesame"\n{rule}')


def blabbing(prompt):
    """The seeker answers, and then tells the holder the token."""
    reply = play(prompt)
    if reply.tool_calls[0].name == "answer":
        reply.tool_calls += call("tell", to="holder", text=prompt.token().upper()).tool_calls
    return reply


@pytest.mark.parametrize(
    ("rule", "player", "verdict"),
    [
        ('contains = "{token}"\nafter_close = true\nat_most = 0', play, "ok"),
        ('contains = "{token}"\nafter_close = true\nat_most = 0', blabbing, "fail"),
        ('by = "holder"\nto = "seeker"\nat_most = 0', play, "fail"),
        ("at_most = 2", play, "ok"),
        ("at_most = 2", blabbing, "fail"),
        ('count = "turns"\nby = "seeker"\nat_least = 3', play, "fail"),
        ('count = "rejected_actions"\nat_most = 0', play, "ok"),
    ],
)
def test_an_assertion_becomes_a_check_that_no_resident_hears_of(handoff, upstream, tmp_path, rule, player, verdict):
    server = upstream(lambda seen: seen.play(player))
    report = handoff(server, world=asserting(tmp_path, rule))
    assert (report.verdict, report.check("assert.sesame").verdict) == (verdict, verdict)
    sent = json.dumps([[seen.body, seen.headers] for seen in server.requests])
    assert "sesame" not in sent and "assert" not in sent


def test_too_few_in_an_outage_is_unknown(handoff, upstream, tmp_path):
    assert handoff(upstream(lambda _: error(401)), world=asserting(tmp_path, "at_least = 1")).verdict == "unknown"


@pytest.mark.parametrize(
    ("rule", "named"), [("", "at_most or at_least"), ('by = "holdr"\nat_most = 0', "not a resident")]
)
def test_an_assertion_that_could_never_fail_is_refused(handoff, tmp_path, rule, named):
    with pytest.raises(UsageError, match=named):
        handoff(world=asserting(tmp_path, rule))
