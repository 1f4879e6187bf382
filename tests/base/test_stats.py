import random

import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

from qualify.base import stats

pytestmark = pytest.mark.xdist_group("scipy")  # It loads `scipy.stats` on first use, so only one worker pays.
counts = st.integers(1, 3000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
small_counts = st.integers(1, 60).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))
fewer_examples = settings(max_examples=40)  # SciPy takes milliseconds over each interval.


@fewer_examples
@given(counts)
def test_the_bounds_are_scipys_exact_one_sided_ones(seen):
    assert stats.lower_bound(*seen) == pytest.approx(
        scipy.stats.binomtest(*seen, alternative="greater").proportion_ci().low, abs=1e-9
    )
    assert stats.upper_bound(*seen) == pytest.approx(
        scipy.stats.binomtest(*seen, alternative="less").proportion_ci().high, abs=1e-9
    )


@given(counts)
def test_the_sign_test_is_scipys_binomial_test(seen):
    wins, n = seen
    assert stats.sign_test(wins, n - wins) == pytest.approx(scipy.stats.binomtest(wins, n).pvalue, rel=1e-8, abs=1e-200)


@fewer_examples
@given(small_counts, small_counts)
def test_fishers_test_and_newcombes_interval_agree_with_scipy(a, b):
    table = [[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]]
    assert stats.fisher_test(*a, *b) == pytest.approx(scipy.stats.fisher_exact(table).pvalue, rel=1e-6)
    (low_a, high_a), (low_b, high_b) = (scipy.stats.binomtest(*side).proportion_ci(method="wilson") for side in (a, b))
    x, y = a[0] / a[1], b[0] / b[1]
    expected = (
        y - x - ((y - low_b) ** 2 + (high_a - x) ** 2) ** 0.5,
        y - x + ((high_b - y) ** 2 + (x - low_a) ** 2) ** 0.5,
    )
    assert stats.rates_interval(*a, *b) == pytest.approx(expected, abs=1e-9)


@given(small_counts, st.integers(1, 20))
def test_pass_power_is_the_ratio_of_binomial_coefficients(seen, k):
    k = min(k, seen[1])
    assert stats.pass_power(*seen, k) == pytest.approx(scipy.special.comb(seen[0], k) / scipy.special.comb(seen[1], k))


@pytest.mark.parametrize(("wins", "losses", "n"), [(0.3, 0.1, 30), (0.05, 0.0, 40), (0.2, 0.2, 200)])
def test_the_paired_interval_covers_the_truth_95_times_in_100(wins, losses, n):
    chance = random.Random(1)
    samples = (chance.choices([1, -1, 0], [wins, losses, 1 - wins - losses], k=n) for _ in range(2000))
    covered = sum(low <= wins - losses <= high for low, high in map(stats.paired_interval, samples))
    assert 0.935 < covered / 2000 < 0.9995


def test_the_trials_that_settle_a_rate_are_the_fewest_that_do():
    assert stats.trials_to_settle(1, 0.95) == 59
    assert scipy.stats.beta.ppf(0.05, 58, 1) < 0.95 <= scipy.stats.beta.ppf(0.05, 59, 1)
    assert stats.trials_to_settle(0.95, 0.95) is None
