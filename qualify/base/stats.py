"""The few statistics that qualify needs. The tests hold each against SciPy, which is too heavy to depend on."""

import math
from collections.abc import Callable, Sequence

ALPHA = 0.05
_Z = 1.959963984540054  # Two-sided, 95%.


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def at_least(k: int, n: int, p: float) -> float:
    """Return the chance of k or more successes in n tries that each succeed with chance p."""
    if k <= 0:
        return 1.0
    if k > n:
        return 0.0
    if not 0 < p < 1:
        return float(p >= 1)
    if k <= n * p:  # Sum the tail that shrinks.
        return 1 - at_least(n - k + 1, n, 1 - p)
    term = math.exp(_log_choose(n, k) + k * math.log(p) + (n - k) * math.log1p(-p))
    total = 0.0
    while k <= n and term > total * 1e-17:  # A smaller term would not change a float.
        total += term
        term *= (n - k) / (k + 1) * p / (1 - p)
        k += 1
    return total


def lower_bound(successes: int, n: int) -> float:
    """Return the exact (Clopper-Pearson) one-sided 95% lower bound of a success rate."""
    if not successes:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(50):  # Halve the range until it is as fine as a float.
        middle = (low + high) / 2
        low, high = (middle, high) if at_least(successes, n, middle) < ALPHA else (low, middle)
    return low


def upper_bound(successes: int, n: int) -> float:
    return 1 - lower_bound(n - successes, n)


def trials_to_settle(rate: float, target: float, most: int = 10**6) -> int | None:
    """Estimate how many trials put a bound on one side of the target, if the rate holds. None if `most` would not."""

    def settles(n: int) -> bool:
        if rate >= target:
            return at_least(math.floor(rate * n + 1e-9), n, target) <= ALPHA
        return at_least(math.floor((1 - rate) * n + 1e-9), n, 1 - target) < ALPHA

    return _least(settles, most)


def _least(holds: Callable[[int], bool], most: int) -> int | None:
    """Find by bisection the least n from which a condition holds. Give up with None at about `most`."""
    low, high = 0, 1
    while not holds(high):
        if high >= most:
            return None
        low, high = high, high * 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def pass_power(successes: int, n: int, k: int) -> float:
    """Return pass^k: the chance that k trials in a row all pass, estimated without bias."""
    return math.prod(max(0, successes - i) / (n - i) for i in range(k))


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Return a percentile of sorted values by nearest rank, so it is always a value that was seen."""
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def sign_test(wins: int, losses: int) -> float:
    """Return the exact two-sided p-value of a sign test. On paired outcomes this is McNemar's exact test."""
    return min(1, 2 * at_least(max(wins, losses), wins + losses, 0.5))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """Return a 95% interval for the mean of differences from -1 to 1 (Bonett and Price).

    One win and one loss are added, which keeps the interval honest when few pairs differ.
    """
    padded = [*differences, 1, -1]
    mean = sum(padded) / len(padded)
    half = _Z * math.sqrt(sum((value - mean) ** 2 for value in padded)) / len(padded)
    return max(-1, mean - half), min(1, mean + half)


def fisher_test(a: int, n_a: int, b: int, n_b: int) -> float:
    """Return the two-sided p-value of Fisher's exact test, for a successes in n_a against b in n_b."""
    both = a + b

    def chance(in_a: int) -> float:
        return math.exp(_log_choose(n_a, in_a) + _log_choose(n_b, both - in_a) - _log_choose(n_a + n_b, both))

    chances = map(chance, range(max(0, both - n_b), min(n_a, both) + 1))
    return min(1, sum(each for each in chances if each <= chance(a) * (1 + 1e-7)))


def _wilson(successes: int, n: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a success rate."""
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(successes * (n - successes) / n + _Z**2 / 4) / (n + _Z**2)
    return centre - half, centre + half


def rates_interval(a: int, n_a: int, b: int, n_b: int) -> tuple[float, float]:
    """Return a 95% interval for b's rate less a's (Newcombe's, from each rate's Wilson interval)."""
    rate_a, rate_b = a / n_a, b / n_b
    (low_a, high_a), (low_b, high_b) = _wilson(a, n_a), _wilson(b, n_b)
    difference = rate_b - rate_a
    below = math.hypot(rate_b - low_b, high_a - rate_a)
    above = math.hypot(high_b - rate_b, rate_a - low_a)
    return difference - below, difference + above
