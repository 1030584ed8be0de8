"""How sure a share is, from so many samples."""

import math

from sipcap._tuning import ERROR_RATE


def chance_of_at_least(count: int, total: int, share: float) -> float:
    """The binomial distribution's upper tail, summed from whichever end is short."""
    if count <= 0 or share >= 1:
        return float(count <= total)
    if count > total or share <= 0:
        return 0.0
    if count <= share * total:
        return 1 - chance_of_at_least(total - count + 1, total, 1 - share)
    ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
    term = tail = math.exp(ways + count * math.log(share) + (total - count) * math.log1p(-share))
    while count < total and term > tail * 1e-12:
        term *= (total - count) / (count + 1) * share / (1 - share)
        count, tail = count + 1, tail + term
    return tail


def lower_bound(count: int, total: int) -> float:
    """Clopper and Pearson's, one-sided."""
    low, high = 0.0, count / total if total else 0.0
    while high - low > 1e-7 * min(high, 1 - low):
        middle = (low + high) / 2
        low, high = (middle, high) if chance_of_at_least(count, total, middle) < ERROR_RATE else (low, middle)
    return low


def upper_bound(count: int, total: int) -> float:
    return 1 - lower_bound(total - count, total)
