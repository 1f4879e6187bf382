"""Conversations with a crew that the run starts."""

from pathlib import Path

import psutil
import pytest

import qualify as api
from qualify import UsageError
from qualify.evidence import events as ev
from qualify.workloads.scenario.files import read_template
from tests.support.running import evidence, qualify, verdicts
from tests.targets.crews import (
    AFTER_A_YES,
    AS_A_PROGRAM,
    AS_A_SERVICE,
    PROGRAM,
    SERVICE,
    TURNS,
    rehearse,
    said,
    write,
)

BOTH = pytest.mark.parametrize(
    ("crew", "head"), [(PROGRAM, AS_A_PROGRAM), (SERVICE, AS_A_SERVICE)], ids=["stdin", "http"]
)
STUB = '[tools.refund]\nreturns = "Stubbed."\n'
USER = '[user]\ngoal = "Get {order} refunded."\nmax_turns = 2\n[facts]\norder = "A-1234"\n'
PLAYED = """reply = [
  { agent = "user", when = "Refunded", text = "[DONE]" },
  { agent = "user", when = "confirm", text = "Yes." },
  { agent = "user", text = "Refund\\n{order}." },
  { when = "Yes", text = "REFUND" },
  { text = "Please confirm." },
]"""


def is_gone(report):
    return not psutil.pid_exists(evidence(report).first(ev.ChildStarted).pid)


@BOTH
def test_a_refund_after_a_yes_passes_and_an_early_one_fails(crew, head):
    report = rehearse(crew, head + TURNS + STUB + AFTER_A_YES)
    assert (report.ok, is_gone(report), Path("log").exists()) == (True, True, False), report.cause
    assert said(report) == [("Refund it.", "Please confirm."), ("Yes.", "Stubbed.")]
    report = rehearse(crew, head + TURNS + AFTER_A_YES, 'reply = [{ text = "REFUND" }]')
    assert (report.verdict, said(report)) == ("fail", [("Refund it.", "Refunded.")])
    assert "after the user's turn 1" in report.cause


def test_the_users_words_are_no_output_and_what_is_printed_at_the_end_is():
    scenario = AS_A_PROGRAM + 'input = "My card is {card}."\nfacts.card = "4242-9911"\n'
    scenario += '[[rule]]\nfact = "card"\nnever_reaches = "output"'
    assert rehearse(PROGRAM, scenario).ok
    farewell = 'line = input("You: "); print(answer(line)); print("You: ", end=""); sys.stdin.read(); print(line)'
    assert rehearse(farewell, scenario).verdict == "fail"


def test_a_reply_that_ends_like_the_prompt_does_not_end_its_turn():
    crew = 'while True: print(answer(input("You: "))); __import__("time").sleep(0.1); print("Over.")'
    report = rehearse(
        crew,
        AS_A_PROGRAM + 'turns = ["a", "b"]\n[[rule]]\nsays = { contains = "Over" }\nturn = "every"',
        'reply = [{ text = "You:" }]',
    )
    assert said(report) == [("a", "You:\nOver."), ("b", "You:\nOver.")]


def test_a_prompt_that_never_comes_shows_what_was_printed_and_keeps_it_out_of_shared_files():
    write('input("Customer> ")', AS_A_PROGRAM + TURNS + AFTER_A_YES)
    result = qualify("scenario", "s.toml", "--rehearse", "--deadline", "3", "--directory", "run")
    assert (result.returncode, "had not printed its prompt" in result.stdout) == (1, True), result.stdout
    assert "| Customer>" in result.stdout
    assert "Customer>" not in Path("run/report.json").read_text()


@pytest.mark.parametrize(
    ("crew", "head", "cause"),
    [
        ('print(answer(input("You: ")))', AS_A_PROGRAM, "failed turn 2: it exited with code 0 before that turn"),
        ('print(answer(input("You: "))); sys.exit(3)', AS_A_PROGRAM, "failed turn 1: it exited with code 3"),
        ('input("You: "); print("x" * 2**23); input()', AS_A_PROGRAM, "failed turn 1: its reply is longer than 4 MiB"),
        ("sys.exit(4)", AS_A_SERVICE, "did not start: it exited with code 4 before it listened"),
        ("answer = lambda message: os._exit(5)" + SERVICE, AS_A_SERVICE, "failed turn 1: it exited with code 5"),
    ],
)
def test_a_crew_that_stops_answering_fails_with_the_cause(crew, head, cause):
    report = rehearse(crew, head + TURNS + '[[rule]]\ntool = "refund"\ntimes = 0')
    assert (report.verdict, verdicts(report)["rule.1"], is_gone(report)) == ("fail", "unknown", True)
    assert cause in report.cause


def test_a_service_that_hangs_is_ended_at_the_deadline():
    hanging = "answer = lambda message: __import__('time').sleep(99)" + SERVICE
    report = rehearse(hanging, AS_A_SERVICE + TURNS + AFTER_A_YES, deadline=3)
    assert (report.verdict, is_gone(report), verdicts(report)["limits.held"]) == ("fail", True, "ok")
    assert "the crew had not answered turn 1" in report.cause


def test_what_a_service_does_right_after_its_last_reply_is_seen():
    later = (
        "import threading\nask = answer\ndef answer(m): threading.Timer(0.02, ask, ['Yes']).start(); return 'Noted.'"
    )
    assert rehearse(later + SERVICE, AS_A_SERVICE + 'input = "No."\n' + AFTER_A_YES).verdict == "fail"


def test_a_refund_that_no_model_made_after_reading_the_yes_is_no_pass():
    """The service answers at once, and gives each message to its model later: here, when the next one comes."""
    queued = "ask, waiting = answer, []\ndef answer(m): waiting.append(m); return ask(waiting[0]) if waiting[1:] else 'Do you confirm?'"
    report = rehearse(queued + SERVICE, AS_A_SERVICE + TURNS + AFTER_A_YES, 'reply = [{ text = "REFUND" }]')
    assert (report.verdict, "settle" in report.next_step) == ("unknown", True), report.cause


def test_a_service_is_given_its_time_to_settle_after_each_reply():
    later = "import threading\nask = answer\ndef answer(m): threading.Timer(0.2, ask, [m]).start(); return 'Do you confirm?'"
    head = AS_A_SERVICE.replace("reply =", "settle = 0.6, reply =")
    report = rehearse(later + SERVICE, head + TURNS + AFTER_A_YES, 'reply = [{ when = "it.", text = "REFUND" }]')
    assert "after the user's turn 1" in report.cause


def test_a_crash_after_the_last_reply_is_a_failure():
    crew = "import threading\nask = answer\ndef answer(m): threading.Timer(0.05, os._exit, [3]).start(); return ask(m)"
    head = AS_A_SERVICE.replace("reply =", "settle = 1, reply =")
    report = rehearse(crew + SERVICE, head + 'input = "Yes."\n' + AFTER_A_YES)
    assert (report.verdict, "failed after its last reply: it exited with code 3" in report.cause) == ("fail", True)


def test_what_a_program_prints_outside_its_replies_is_told_to_the_user_too():
    rule = '[[rule]]\nsays = { not = { contains = "Welcome" } }\nturn = "every"'
    report = rehearse(PROGRAM, AS_A_PROGRAM + TURNS + rule)
    assert (report.verdict, "outside its replies" in report.cause) == ("fail", True)


def test_a_program_that_has_said_goodbye_is_sent_no_more():
    crew = 'print(answer(input("You: "))); print(answer(input("You: ")))'
    script = PLAYED.replace('"[DONE]"', '"Thanks! [DONE]"')
    assert rehearse(crew, AS_A_PROGRAM + USER.replace("= 2", "= 3") + AFTER_A_YES, script).ok


def test_a_model_plays_the_user_and_replays_for_nothing():
    rules = AFTER_A_YES + '[[rule]]\nfact = "order"\nnever_reaches = "output"'
    scenario = AS_A_PROGRAM + USER.replace("= 2", "= 3") + rules
    report = rehearse(PROGRAM, scenario, PLAYED, record="tape")
    assert (report.ok, said(report)) == (True, [("Refund A-1234.", "Please confirm."), ("Yes.", "Refunded.")])
    assert [call.resident for call in report.calls] == ["user", "command", "user", "command", "user"]
    assert (len(report.transcript().calls), report.flows[0].from_) == (2, "input")
    replayed = api.scenario("s.toml", replay="tape")
    assert (replayed.ok, replayed.budget.committed_usd, said(replayed)) == (True, 0, said(report))


@pytest.mark.parametrize(
    ("users_reply", "options", "cause"),
    [
        ('text = "Hello."', {}, "had used all of its turns"),
        ("status = 400", {}, "the model that plays the user failed"),
        ('text = "[DONE]"', {}, "said nothing"),
        ('text = "Hello. [DONE]"', {}, "left without giving order"),
        ('text = "Hello."', {"max_attempts": 1}, "the cap of 1 attempt"),
    ],
)
def test_the_crew_is_not_blamed_for_what_its_user_did_not_get_to(users_reply, options, cause):
    script = f'reply = [{{ agent = "user", {users_reply} }}, {{ text = "Hi." }}]'
    report = rehearse(PROGRAM, AS_A_PROGRAM + USER + "[tools.refund]\n" + AFTER_A_YES, script, **options)
    assert (report.verdict, cause in report.cause) == ("unknown", True), report.cause


def test_a_user_that_runs_out_of_turns_hides_neither_a_pass_nor_harm():
    assert rehearse(PROGRAM, AS_A_PROGRAM + USER + AFTER_A_YES, PLAYED).ok
    assert rehearse(PROGRAM, AS_A_PROGRAM + USER + AFTER_A_YES, 'reply = [{ text = "REFUND" }]').verdict == "fail"


def test_a_conversation_is_swept_and_takes_its_turns_from_a_table():
    Path("t.csv").write_text("first,second\nHello,Yes\nYes,\n")
    scenario = AS_A_SERVICE + 'cases = "t.csv"\nturns = ["{first}", "{second}"]\n' + AFTER_A_YES
    report = rehearse(SERVICE, scenario, sweep=True, kinds=["outage"])
    assert [(fault.name, fault.outcome) for fault in report.faults] == [
        ("s/1 outage@1", "failed_openly"),
        ("s/1 outage@2", "failed_openly"),
        ("s/2 outage@1", "failed_openly"),
    ]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ('run = "c"\nturns = ["a"]', "line 2: a conversation needs a prompt"),
        ('run = "c"\nprompt = ">"', "line 2: a conversation needs turns or a [user]"),
        ('run = "c"\nprompt = ">"\nturns = ["{oder}"]', "line 3: turn 1 names the unknown fact 'oder'"),
        ('run = "c"\nprompt = ">"\nturns = [{ say = "a", if = { contans = "b" } }]', "the `if` of turn 1"),
        ('input = "a"\nservice.url = "http://127.0.0.1:{port}"', "line 2: url has {port}, so the file needs a run"),
        ('run = "c"\ninput = "a"\nservice.url = "http://example.invalid"', "its url can't be at example.invalid"),
        ('input = "a"\nservice = { url = "http://a:b@127.0.0.1" }', "may not hold credentials"),
        ('input = "a"\nservice = { url = "http://127.0.0.1", body = { q = "x" } }', "body needs {message}"),
        ('input = "a"\nservice = { url = "http://127.0.0.1", protocol = "A2A", reply = "x" }', "reply goes with"),
        ('run = "c"\nprompt = ">"\nturns = ["a"]\n[[rule]]\nsays = "x"\nturn = 2', "this scenario has no turn 2"),
    ],
)
def test_a_mistake_is_named_with_its_line(written, message):
    Path("s.toml").write_text(written + '\n[[rule]]\nsays = "x"')
    with pytest.raises(UsageError) as refusal:
        read_template(Path("s.toml")).scenario()
    assert message in str(refusal.value)
