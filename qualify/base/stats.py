"""The few statistics that qualify needs. The tests hold each against SciPy, which is too heavy to depend on."""

import math
from collections.abc import Callable, Sequence

ALPHA = 0.05
_Z = 1.959963984540054  # Two-sided, 95%.


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def at_least(k: int, n: int, p: float) -> float:
    """The chance of k or more successes in n tries."""
    if k <= 0 or k > n or not 0 < p < 1:
        return float(k <= 0 or (k <= n and p >= 1))
    if k <= n * p:  # Sum the tail that shrinks.
        return 1 - at_least(n - k + 1, n, 1 - p)
    term, total = math.exp(_log_choose(n, k) + k * math.log(p) + (n - k) * math.log1p(-p)), 0.0
    while k <= n and term > total * 1e-17:
        total += term
        term *= (n - k) / (k + 1) * p / (1 - p)
        k += 1
    return total


def lower_bound(successes: int, n: int) -> float:
    """Exact (Clopper-Pearson), one-sided, 95%."""
    low, high = 0.0, 1.0
    for _ in range(50 if successes else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if at_least(successes, n, middle) < ALPHA else (low, middle)
    return low


def upper_bound(successes: int, n: int) -> float:
    return 1 - lower_bound(n - successes, n)


def trials_to_settle(rate: float, target: float, most: int = 10**6) -> int | None:
    """About how many trials put a bound on one side of the target, if the rate holds. None if `most` would not."""

    def settles(n: int) -> bool:
        if rate >= target:
            return at_least(math.floor(rate * n + 1e-9), n, target) <= ALPHA
        return at_least(math.floor((1 - rate) * n + 1e-9), n, 1 - target) < ALPHA

    return _least(settles, most)


def _least(holds: Callable[[int], bool], most: int) -> int | None:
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
    """pass^k: the chance that k trials in a row all pass, estimated without bias."""
    return math.prod(max(0, successes - i) / (n - i) for i in range(k))


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Nearest rank, so always a value that was seen."""
    return ordered[max(0, math.ceil(len(ordered) * percent / 100) - 1)]


def sign_test(wins: int, losses: int) -> float:
    """Exact and two-sided. On paired right-or-wrong outcomes this is McNemar's exact test."""
    return min(1, 2 * at_least(max(wins, losses), wins + losses, 0.5))


def paired_interval(differences: Sequence[float]) -> tuple[float, float]:
    """95%, for the mean of differences from -1 to 1 (Bonett and Price).

    One win and one loss are added, which keeps the interval honest when few pairs differ.
    """
    padded = [*differences, 1, -1]
    mean = sum(padded) / len(padded)
    half = _Z * math.sqrt(sum((value - mean) ** 2 for value in padded)) / len(padded)
    return max(-1, mean - half), min(1, mean + half)


def fisher_test(a: int, n_a: int, b: int, n_b: int) -> float:
    """Exact and two-sided, for a successes in n_a against b in n_b."""
    both = a + b

    def chance(in_a: int) -> float:
        return math.exp(_log_choose(n_a, in_a) + _log_choose(n_b, both - in_a) - _log_choose(n_a + n_b, both))

    chances = map(chance, range(max(0, both - n_b), min(n_a, both) + 1))
    return min(1, sum(each for each in chances if each <= chance(a) * (1 + 1e-7)))


def _wilson(successes: int, n: int) -> tuple[float, float]:
    centre = (successes + _Z**2 / 2) / (n + _Z**2)
    half = _Z * math.sqrt(successes * (n - successes) / n + _Z**2 / 4) / (n + _Z**2)
    return centre - half, centre + half


def rates_interval(a: int, n_a: int, b: int, n_b: int) -> tuple[float, float]:
    """95%, for b's rate less a's (Newcombe's, from each rate's Wilson interval)."""
    rate_a, rate_b = a / n_a, b / n_b
    (low_a, high_a), (low_b, high_b) = _wilson(a, n_a), _wilson(b, n_b)
    difference = rate_b - rate_a
    return difference - math.hypot(rate_b - low_b, high_a - rate_a), difference + math.hypot(
        high_b - rate_b, rate_a - low_a
    )
