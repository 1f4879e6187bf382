from hypothesis import given
from hypothesis import strategies as st

from qualify.campaign.workers.shares import Shares
from qualify.gateway.budget import Budget

amounts = st.integers(0, 60)


@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from(["ask", "keep", "close", "die"]), amounts, amounts), max_size=30
    )
)
def test_workers_that_keep_to_their_leases_never_pass_the_limit_together(steps):
    shares, leases, bill = Shares(budget := Budget(100)), {}, 0
    for worker, step, spend, wants in steps:
        limit, spent = leases.pop(worker, (0, 0))
        bill, spent = bill + min(spend, limit - spent), spent + min(spend, limit - spent)
        if step in ("close", "die"):
            shares.close(worker, spent if step == "close" else limit)
        else:
            asked = {"keeps": spent, "wants": wants} if step == "ask" else {"keeps": limit, "wants": 0}
            leases[worker] = shares.renew(worker, spent=spent, spare=80, workers=1, **asked), spent
        assert bill + sum(limit - spent for limit, spent in leases.values()) <= budget.committed_nanousd <= 100


def test_a_large_want_waits_for_spare_money_and_small_ones_do_not_pass_it():
    shares = Shares(Budget(100))

    def renew(lease, keeps=0, wants=0):
        return shares.renew(lease, keeps=keeps, spent=0, wants=wants, spare=100, workers=2)

    assert (renew(1), renew(2, wants=90), shares.is_tight) == (25, 0, True)
    assert (renew(1, wants=1), renew(2, wants=90), renew(1, wants=1), shares.is_tight) == (0, 90, 3, False)
