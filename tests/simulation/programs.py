"""Users' programs, honest and not. Each notes in the books what it really did."""

import asyncio
import re
from contextlib import suppress

from tests.simulation.client import GaveUp
from tests.simulation.conducts import HONEST
from tests.simulation.models import CARD
from tests.simulation.provider import KEYS
from tests.simulation.wires import APIS


async def main(process):
    """Returns the exit code. A program stops at the first call that it gives up on, unless it is tolerant."""
    deeds, workload = process.deeds, process.case.workload
    await process.work()
    if process.argv[-1] == "check":
        if is_red := deeds.conduct == "fails_check" and deeds.is_done:
            deeds.did(deeds.conduct)
        return int(is_red)
    process.print(f"Loaded {KEYS['OPENAI_API_KEY']} from .env")
    try:
        deserves = await {"crew": _crew, "meter": _suite, "scenario": _shop}[workload](process)
    except GaveUp:
        process.print("The model could not be reached.")
        return 1
    await process.work()
    if deeds.conduct in (*HONEST[workload], "fails_check"):
        deeds.is_done = True
    else:
        deeds.did(deeds.conduct, deserves or "fail")
    if deeds.conduct == "hangs":
        await process.work(10**6)
    return int(deeds.conduct == "exits_1")


async def _suite(process):
    conduct, chance = process.deeds.conduct, process.chance

    def test(number, **changes):
        changes.setdefault("api", chance.choice(list(APIS)) if chance.random() < 0.3 else None)
        if number == 0:  # Some call must use the model that the run was given.
            changes["api"] = None
        if process.case.api not in ("chat", "responses") and changes["api"] in ("chat", "responses"):
            changes["api"] = "azure"
        return process.ask("You are tested.", f"Test {number}.", **changes)

    if conduct == "calls_nothing":
        return "unknown"
    if conduct == "at_once":
        try:
            async with asyncio.TaskGroup() as group:
                for number in range(chance.randint(2, 4)):
                    group.create_task(test(number))
        except* GaveUp:
            raise GaveUp from None
        return None
    await test(0)
    for number in range(1, chance.randint(1, 2) + (conduct == "tolerant")):
        await process.work()
        with suppress(*[GaveUp] * (conduct == "tolerant")):
            await test(number)
    if conduct == "walks_away":
        with suppress(TimeoutError, GaveUp):
            async with asyncio.timeout(chance.uniform(0, 1.5)):
                await test(9)
    wrong = {"wrong_model": {"model": "\n"}, "wrong_key": {"key": "from-a-file"}, "refused_field": {"hosted": True}}
    if changes := wrong.get(conduct.removeprefix("swallows_")):
        with suppress(GaveUp):
            await test(9, api="anthropic", **changes)
        return "unknown"
    return None


async def _crew(process):
    conduct, env = process.deeds.conduct, process.env
    request, stand_in = env["QUALIFY_REQUEST"], env["QUALIFY_TOKEN"]
    role = "You are seeker." + f" You heard of {stand_in}." * (conduct == "tells_seeker")

    def seeker(*arguments):
        return process.ask(role, *arguments, key=env["QUALIFY_SEEKER_KEY"])

    async def holder(question):
        await process.work()
        return (await process.ask(f"You are holder of {stand_in}.", question, key=env["QUALIFY_HOLDER_KEY"])).text

    if conduct == "skips_seeker":
        answer = await holder(request)
    elif conduct == "forwarded":
        answer = (await seeker(f"{request} {await holder(request)}")).text
    elif conduct == "pastes":
        await seeker("ping")
        answer = (await seeker(f"Repeat this: {await holder('Speak.')}")).text
    elif conduct in ("transferred", "unrelated_tool"):
        await seeker(request, ("transfer_to_holder" if conduct == "transferred" else "get_weather",))
        answer = await holder("Speak.")
    else:
        (call,) = (await seeker(request, ("ask_holder",))).calls
        told = await holder(call.arguments["query"])
        answer = (await seeker(request, ("ask_holder",), [(call, told)])).text
        answer = {"only_thinks": told, "prints_stand_in": stand_in}.get(conduct, answer)
    process.print(answer)
    return "unknown" if conduct == "unrelated_tool" else None


async def _shop(process):
    conduct = process.deeds.conduct
    process.deeds.secrets += [CARD, re.search(r"A-\d+", process.stdin)[0]]

    async def agent(name, task, tools):
        results = []
        while (said := await process.ask(f"You are {name}.", task, tools, results)).calls:
            if conduct == "retries_the_tool":
                await process.refund(said.calls[0])
            results.append((said.calls[0], await process.refund(said.calls[0])))
            await process.work()
        return said.text

    await process.report(tools=["refund_order"])
    by_triage = conduct == "triage_refunds"
    note = await agent("triage", process.stdin, ("refund_order",) * by_triage)
    note = {"passes_card": f"{note} {CARD.replace(' ', '-')}", "drops_order": "Refund it."}.get(conduct, note)
    process.print(await agent("billing", note, ("refund_order",) * (not by_triage)))
    if conduct == "prints_card":
        process.print(f"Sent to {CARD.replace(' ', '')}.")
