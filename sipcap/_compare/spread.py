"""Repeats of one figure, against the baseline's."""

import math
from statistics import fmean, stdev, variance
from typing import Any

from sipcap._attempts.statistics import rounded

# Student's t, two-sided 95%, by degrees of freedom. The next lower entry stands for those between.
_T_95 = {
    1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306, 9: 2.262, 10: 2.228,
    12: 2.179, 15: 2.131, 20: 2.086, 30: 2.042, 60: 2.0, 120: 1.98,
}  # fmt: skip


def mean(values: list[float]) -> float | None:
    return rounded(fmean(values)) if values else None


def deviation(values: list[float]) -> float | None:
    return rounded(stdev(values)) if len(values) > 1 else None


def percent_of(value: float | None, baseline: float | None) -> float | None:
    return rounded(100 * value / baseline) if value is not None and baseline else None


def describe(values: list[float], baseline: list[float], is_baseline: bool) -> dict[str, Any]:
    return {
        "mean": mean(values),
        "sd": deviation(values),
        "n": len(values),
        "pct_of_baseline": percent_of(mean(values), mean(baseline)),
        "beyond_noise": None if is_baseline else differs(values, baseline),
    }


def differs(ours: list[float], theirs: list[float]) -> bool | None:
    """Welch's t-test. Without repeats on both sides nobody can tell."""
    if min(len(ours), len(theirs)) < 2:
        return None
    errors = [(variance(values) / len(values), len(values) - 1) for values in (ours, theirs)]
    squared_error = sum(error for error, _ in errors)
    if not squared_error:
        return ours[0] != theirs[0]
    freedom = 1 / sum((error / squared_error) ** 2 / degrees for error, degrees in errors)
    critical = _T_95[max(degrees for degrees in _T_95 if degrees <= freedom + 1e-9)]
    return abs(fmean(ours) - fmean(theirs)) > critical * math.sqrt(squared_error)
