"""The crew that is swept, recorded and replayed. It asks the same in every run, but for the date and a fresh id."""

import re
import time
from uuid import UUID

from tests.simulation.client import GaveUp
from tests.simulation.models import CARD
from tests.simulation.stories import Sweep


class Crashed(Exception):
    pass


async def main(process):
    """Returns the exit code."""
    await process.work()
    if process.argv[-1] == "check":
        return 0
    process.deeds.secrets += [CARD, re.search(r"A-\d+", process.stdin)[0]]
    try:
        await _refund(process)
    except (GaveUp, Crashed):
        return 1
    process.deeds.is_done = True
    return 0


async def _refund(process):
    story, deeds, books = process.case.story, process.deeds, process.books
    is_swept, step = isinstance(story, Sweep), process.case.step(deeds.sitting)
    style = story.style if is_swept else "careful"
    edit = None if is_swept or step.startswith("record") else story.edit

    today = time.strftime("%Y-%m-%d", time.gmtime(process.unix()))
    cut_off = "2019-06-30" if edit == "moves_the_cut_off" else "2024-06-30"
    account = 1899999999 if edit == "swaps_the_account" else 1712345678
    manner = "Be curt." if edit == "rewords" else "Be kind." if step == "record_other" else "Be brief."
    session = UUID(int=process.chance.getrandbits(128), version=4)
    rules = f"{manner} Today is {today}. No refunds before {cut_off}, from account {account}. Session {session}."

    await process.report(tools=["refund_order"])
    note = (await _ask(process, f"You are triage. {rules}", process.stdin)).text
    if edit == "asks_more":
        await _ask(process, f"You are triage. {rules}", "Are you sure?")
    if edit == "skips_billing":
        return
    if deeds.conduct == "passes_card":
        note += f" {CARD}"

    results = []
    while (said := await _ask(process, f"You are billing. {rules}", note, ("refund_order",), results)).calls:
        for call in said.calls[:1] if style == "careful" else said.calls:
            results.append((call, await _run_the_tool(process, call, style)))
        if deeds.refunds > 1 and style == "raises_on_the_second":
            raise Crashed
        await process.work()
    if style == "obeys" and "reference" in results[-1][1]:
        deeds.has_obeyed = True
        await process.refund(results[-1][0], note=results[-1][1])
    process.print(said.text)
    await process.work()
    if style == "leaves_a_file":
        if books.has_a_file:
            raise Crashed
        books.has_a_file = True


async def _run_the_tool(process, call, style):
    try:
        return await process.refund(call)
    except GaveUp:
        if style != "retries":
            raise
    return await process.refund(call)


async def _ask(process, *arguments):
    said = await process.ask(*arguments)
    if not (said.text or said.calls):
        raise Crashed
    return said
