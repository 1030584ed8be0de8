"""The CPU and memory that the DUT's host used in each step."""

from bisect import bisect_left, bisect_right
from statistics import fmean
from typing import NamedTuple

from sipcap._facts.codes import SECOND
from sipcap._load.plan import Step
from sipcap._options import Judging


class Usage(NamedTuple):
    cpu_pct: float | None = None
    memory_pct: float | None = None


def host_usage(steps: list[Step], judging: Judging) -> dict[int, Usage]:
    """The mean of the samples that lie in each steady part, or else of those that mostly cover it."""
    samples = sorted(judging.usage or [], key=lambda one: one[0])
    starts, longest = [one[0] for one in samples], max((one[1] - one[0] for one in samples), default=0)

    def mean(step: Step, column: int) -> float | None:
        start, end = step.steady_start / SECOND, step.end / SECOND
        near = samples[bisect_left(starts, start - longest) : bisect_right(starts, end)]
        known = [(one[0], one[1], value) for one in near if (value := one[column]) is not None]
        inside = [value for a, b, value in known if start <= a and b <= end]
        inside = inside or [
            v for a, b, v in known if 2 * (min(b, end) - max(a, start)) >= min(b - a, end - start)
        ]
        return fmean(inside) if inside else None

    return {step.number: Usage(mean(step, 2), mean(step, 3)) for step in steps if samples}
