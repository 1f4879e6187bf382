import asyncio

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from qualify.base.errors import HttpError
from qualify.gateway.budget import Budget, Price, charge
from qualify.gateway.budget_queue import BudgetQueue

STEP = st.tuples(
    st.sampled_from(["reserve", "reserve", "settle", "fail", "cancel", "unsent", "give_up"]),
    st.integers(0, 60),
    st.integers(0, 10),
)


async def settle_down():
    for _ in range(20):
        await asyncio.sleep(0)


@given(st.integers(0, 200), st.lists(STEP, min_size=15, max_size=60))
@example(10, [("reserve", 6, 0), ("reserve", 8, 0), ("reserve", 1, 0), ("settle", 0, 0)])  # The small one waits.
def test_committed_never_passes_the_limit_in_any_interleaving(limit, steps):
    async def scenario():
        budget_queue, waiting, held, admitted, spent = BudgetQueue(Budget(limit)), [], [], [], 0

        async def reserve(number, amount):
            try:
                held.append((await budget_queue.reserve(amount, lambda: None), amount))
                admitted.append(number)
            except HttpError:
                assert budget_queue.budget.spent_nanousd + amount > limit, "refused though it might have fitted"

        for number, (action, amount, pick) in enumerate(steps):
            if action == "reserve":
                waiting.append(asyncio.create_task(reserve(number, amount)))
            elif action == "give_up" and waiting:
                waiting[pick % len(waiting)].cancel()
            elif held:
                hold, reserved = held.pop(pick % len(held))
                billed = min(amount, reserved)
                budget_queue.resolve(
                    hold, charge(reserved, billed, settled=action == "settle", billable=action != "unsent")
                )
                spent += {"settle": billed, "unsent": 0}.get(action, reserved)
            await settle_down()
            assert budget_queue.budget.committed_nanousd == spent + sum(amount for _, amount in held) <= limit
            assert held or all(task.done() for task in waiting), "a request waits for nothing"
        assert admitted == sorted(admitted)
        for task in waiting:
            task.cancel()
        results = await asyncio.gather(*waiting, return_exceptions=True)
        assert not [result for result in results if isinstance(result, Exception)]

    asyncio.run(scenario())


def test_a_hold_resolves_once():
    budget = Budget(10)
    hold = budget.reserve(10)
    budget.resolve(hold, 0)
    with pytest.raises(KeyError):
        budget.resolve(hold, 0)


def test_a_fraction_of_a_nanodollar_is_rounded_up():
    assert Price(37_500_000, 0).cost_nanousd(1, 0) == 38
