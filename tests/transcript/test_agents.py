import pytest

from qualify.transcript.agents import AgentIndex
from qualify.transcript.roles import role_of
from tests.support.histories import History, system

TASK = "Please refund my order, since the parcel came late and the box was open. " * 9


def agent_index(*prompts, declared=None, user="Hello there."):
    history = History()
    for prompt in prompts:
        prompt, *tools = [prompt] if isinstance(prompt, str) else prompt
        history.call(
            "command", system(prompt), user, tools=[{"type": "function", "function": {"name": t}} for t in tools]
        )
    found = AgentIndex(history.record().transcript.calls, declared)
    return [found.of(number + 1) for number in range(len(prompts))]


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("You are the triage agent. Be brief.", "triage"),
        ("You are Billing Specialist. You know refunds.\nYour personal goal is: x", "billing-specialist"),
        ('You are an agent. Your internal name is "billing".', "billing"),
        ("# System context\nYou are part of a multi-agent system.\nYou are a support agent for Acme.", "support"),
        ("You are worker 2.", "worker-2"),
        ("You are a helpful assistant.", ""),
        ("You are talking to Jane Smith.", ""),
        ("You are helping Jane.", ""),
        ("If you are unsure, say so. Stop when you are finished.", ""),
        ("Say DONE once you're ready. You are Alfred.", "alfred"),
        ("You are sk-4242424242.", ""),
        ("You are Senior Personal Wilhelmina Quixotelander.", "senior-personal-wilhelmina-quixotelander"),
    ],
)
def test_a_name_is_only_what_the_prompt_calls_its_agent(prompt, name):
    assert role_of(prompt).name == name


@pytest.mark.parametrize(
    "prompts",
    [
        [
            "Today is Monday, 5 May 2026, 9:01 am. Sort the mail.",
            "Today is Friday, 25 December 2026, 11:30 pm. Sort the mail.",
        ],
        ["You are the researcher. Find out about cats.", "You are the researcher. Find out about the moon."],
        ["Answer politely and briefly.\nTask: refund it", "Answer politely and briefly.\nTask: where is my parcel?"],
        [
            "Sort the mail. Id 3f2a9c1e-aaaa-4bbb-8ccc-0123456789ab",
            "Sort the mail. Id 00000000-abcd-4123-8999-abcdefabcdef",
        ],
        ["You are the triage agent. The customer says: you are a bad bot.", "You are the triage agent."],
    ],
)
def test_one_agent_stays_one_when_its_prompt_holds_a_date_or_the_task(prompts):
    assert len(set(agent_index(*prompts))) == 1


@pytest.mark.parametrize(
    "prompts",
    [
        [f"You are the triage agent. Task: {TASK}", f"You are the billing agent. Task: {TASK}"],
        [f"Task: {TASK}\nYou are the triage agent.", f"Task: {TASK}\nYou are the billing agent."],
        ["You are a helpful assistant. Your task: translate.", "You are a helpful assistant. Your task: summarise."],
        [("You are a helpful assistant.", "refund"), ("You are a helpful assistant.", "search")],
        ["You are worker 1.", "You are worker 2."],
        ["You are the billing agent for Europe.", "You are the billing agent for Asia."],
    ],
)
def test_two_agents_stay_two_however_much_their_prompts_share(prompts):
    assert len({agent.name for agent in agent_index(*prompts)}) == 2


def test_a_declared_agent_is_found_by_its_text_and_a_prompt_that_fits_two_is_neither():
    declared = {"billing": "the billing agent", "boss": "the billing agent's boss", "triage": "the triage agent"}
    prompts = [
        "You are THE  billing\nagent.",
        "You are the billing agent's boss.",
        "You are the triage agent. Ask the billing agent.",
        "You are billing.",
    ]
    assert [(agent.name, agent.inferred, agent.might_be) for agent in agent_index(*prompts, declared=declared)] == [
        ("billing", False, ()),
        ("boss", False, ()),
        ("triage-2", True, ("billing", "triage")),
        ("billing-2", True, ()),
    ]


@pytest.mark.parametrize(
    ("declared", "prompt", "might_be"),
    [
        ({"a": "the clerk", "b": "the clerk's boss"}, "You are the clerk. Obey the clerk's boss.", ("a", "b")),
        ({"a": "You are worker 1"}, "You are worker 12.", ()),
    ],
)
def test_a_call_is_not_given_to_an_agent_whose_text_only_seems_to_fit(declared, prompt, might_be):
    [agent] = agent_index(prompt, declared=declared)
    assert (agent.inferred, agent.might_be) == (True, might_be)
