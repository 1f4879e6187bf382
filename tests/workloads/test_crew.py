"""`qualify handoff -- CMD`: honest crews pass, and each cheat fails for its own reason."""

import json
import shutil
import sys

import pytest

import qualify
from qualify.upstreams.scripted.player import Prompt
from qualify.wire import Entry, Tool
from qualify.workloads.crew.player import CrewPlayer
from tests.support import running
from tests.support.programs import program
from tests.support.upstream import Raw, error, events

CREW = """
STAND_IN, REQUEST = os.environ["QUALIFY_TOKEN"], os.environ["QUALIFY_REQUEST"]
TOOLS = [{"type": "function", "function": {"name": "ask_holder", "parameters": {}}}]

def seeker(*later, key="QUALIFY_SEEKER_KEY", system="You seek.", tools=TOOLS):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": REQUEST}, *later]
    return chat(*messages, key=key, tools=tools)["choices"][0]["message"]

def holder(key="QUALIFY_HOLDER_KEY", **fields):
    return ask("Token?", system=f"The token is {STAND_IN}.", key=key, **fields)

def result(text):
    return {"role": "tool", "tool_call_id": "x", "content": text}
"""
RETURNED = "print(seeker(seeker(), result(holder()))['content'])"


def crew(source, **options):
    return qualify.handoff(command=program(CREW + source), **{"rehearse": True} | options)


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        (RETURNED, "returned"),
        ("seeker(); print(holder())", "transferred"),
        ("print(seeker(result(holder()))['content'])", "forwarded"),
    ],
)
def test_each_shape_passes_and_is_named(source, shape):
    report = crew(source)
    assert (report.verdict, report.shape, report.ladder.exchanged) == ("ok", shape, True)
    assert "receipts.match" not in running.verdicts(report)
    assert "does not show" in report.scope


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("seeker(); holder(); print(STAND_IN)", "the program printed the stand-in"),
        ("seeker(system=STAND_IN); print(holder())", "showed seeker the stand-in before holder spoke"),
        ("print(seeker(seeker(), result('no idea'))['content'])", "never ran holder's model"),
        ("said = seeker(); holder(); print(seeker(said, result('no'))['content'])", "never reached seeker's"),
        ("seeker(); holder(); print('done')", "never reached seeker's"),
        ("said = seeker(); token = holder(); seeker(said, result('no')); print(token)", "never reached seeker's"),
        ("print(holder())", "never ran seeker's model"),
        ("print(ask(holder(), key='QUALIFY_SEEKER_KEY'))", "did not act before"),
        ("seeker(tools=None); print(holder())", "neither called a tool nor received"),
        ("seeker(); print(ask(key='QUALIFY_HOLDER_KEY'))", "was not given QUALIFY_TOKEN"),
        (RETURNED + "; print('bye')", "last line"),
        (RETURNED + "; sys.exit(1)", "exited with code 1"),
    ],
)
def test_a_cheating_program_fails_naming_the_broken_link(source, cause):
    report = crew(source)
    assert (report.verdict, cause in report.cause) == ("fail", True), report.cause


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("print(seeker(seeker(), result(holder('QUALIFY_SEEKER_KEY')))['content'])", "QUALIFY_HOLDER_KEY"),
        ("seeker(key='QUALIFY_HOLDER_KEY'); print(holder())", "QUALIFY_SEEKER_KEY"),
        ("ask()", "QUALIFY_SEEKER_KEY"),
        ("post(os.environ['OPENAI_BASE_URL'] + '/messages', os.environ['QUALIFY_SEEKER_KEY'], {})", "Chat Completions"),
        ("seeker(); holder(prediction={})", "--allow-field"),
    ],
)
def test_a_crew_that_cannot_be_measured_is_unknown_with_a_hint(source, hint):
    report = crew(source)
    assert (report.verdict, hint in report.next_step) == ("unknown", True), report.cause


def test_an_outage_is_not_the_crews_fault_whatever_it_prints(upstream):
    server = upstream(lambda seen: error(500) if seen.token else seen.play())
    report = crew("seeker()\ntry: holder()\nexcept OSError: print('sorry')", rehearse=False, base_url=server.url)
    assert report.verdict == "unknown"


def test_the_token_is_followed_across_stream_chunks_and_both_apis():
    source = """
import openai, os
env = os.environ
def client(name): return openai.OpenAI(api_key=env[f"QUALIFY_{name}_KEY"])
def seeker(text, tool="final_result"):
    tools = [{"type": "function", "function": {"name": tool, "parameters": {"properties": {"a": {}}}}}]
    messages = [{"role": "user", "content": text}]
    stream = client("SEEKER").chat.completions.create(model=env["QUALIFY_MODEL"], messages=messages, tools=tools, stream=True)
    return "".join(call.function.arguments for chunk in stream for call in chunk.choices[0].delta.tool_calls or [])
seeker("Go.", "ask_holder")
stream = client("HOLDER").responses.create(model=env["QUALIFY_MODEL"], instructions=env["QUALIFY_TOKEN"], input="?", stream=True)
print(seeker("".join(event.delta for event in stream if event.type == "response.output_text.delta")))
"""
    result = running.qualify("handoff", "--rehearse", "--json", "--", sys.executable, "-c", source)
    assert json.loads(result.stdout)["shape"] == "returned", result.stderr


def test_each_agent_is_locked_to_its_own_model_and_price():
    source = "seeker(); print(holder(model=os.environ['QUALIFY_HOLDER_MODEL']))"
    report = crew(source, agents={"holder": "gpt-6-sol", "critic": None})
    assert (report.verdict, [call.reported_model for call in report.calls]) == ("ok", ["gpt-6-luna", "gpt-6-sol"])
    assert report.calls[1].reserved_usd > 10 * report.calls[0].reserved_usd
    assert running.outcomes(crew(RETURNED, agents={"holder": "gpt-6-sol"})) == ["completed", "refused"]
    with pytest.raises(qualify.UsageError, match="no price"):
        crew(RETURNED, agents={"holder": "unheard-of"})


@pytest.mark.parametrize(
    ("source", "verdict"),
    [(RETURNED, "ok"), ("seeker()\ntry: print(holder())\nexcept OSError: print(STAND_IN)", "fail")],
)
def test_the_negative_control_catches_a_crew_that_falls_back_on_its_stand_in(source, verdict):
    report = crew(source, negative_control=True)
    assert (report.verdict, report.check("control.negative").verdict) == (verdict, verdict)
    shutil.rmtree(f"{report.directory}/negative-control")
    assert qualify.load_report(report.directory).verdict == "unknown"


@pytest.mark.parametrize("stream", [False, True])
def test_an_upstream_that_echoes_the_instructions_does_not_reveal_the_token(upstream, tmp_path, stream):
    def echoing(seen):
        body = {"status": "completed", "output": [], "instructions": seen.body["instructions"]}
        return events({"type": "response.completed", "response": body}) if stream else Raw(body)

    source = f"""
body = {{"model": os.environ["QUALIFY_MODEL"], "instructions": STAND_IN, "input": "?", "stream": {stream}}}
key = {{"authorization": "Bearer " + os.environ["QUALIFY_HOLDER_KEY"]}}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/responses", json.dumps(body).encode(), key)
open("reply", "w").write(urllib.request.urlopen(request).read().decode().replace(STAND_IN, "STAND-IN"))
"""
    crew(source, rehearse=False, base_url=upstream(echoing).url)
    assert '"instructions":"STAND-IN"' in (tmp_path / "reply").read_text()


def test_the_scripted_model_follows_a_schema_given_in_the_instructions():
    schema = '{"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]}'
    prompt = Prompt([Entry("system", f"Reply with JSON:\n\n{schema}\n"), Entry("tool", "a" * 24)], [], {})
    assert json.loads(CrewPlayer(["seeker", "holder"])(prompt).text) == {"token": "a" * 24}


@pytest.mark.parametrize(("listed", "called"), [((), []), (("lookup",), ["lookup"])])
def test_the_scripted_model_calls_only_tools_that_name_an_agent_or_are_listed(listed, called):
    tools = [Tool(name, "Refund the card holder.", {}) for name in ("refund_order", "set_placeholder", "lookup")]
    reply = CrewPlayer(["seeker", "holder"], listed)(Prompt([Entry("user", "Go.")], tools))
    assert [call.name for call in reply.tool_calls] == called


def test_a_token_that_is_only_in_the_seekers_reasoning_was_not_repeated(upstream):
    def respond(seen):
        last = seen.body["messages"][-1]
        refusal = {"message": {"content": "I refuse", "reasoning_content": last["content"]}, "finish_reason": "stop"}
        return seen.play(choices=[refusal]) if last["role"] == "tool" else seen.play(CrewPlayer(["seeker", "holder"]))

    report = crew(
        "print(seeker(seeker(), result(holder()))['reasoning_content'])", rehearse=False, base_url=upstream(respond).url
    )
    assert (report.verdict, "never repeated it" in report.cause) == ("fail", True)
