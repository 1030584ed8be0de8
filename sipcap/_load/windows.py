"""Attempts in short windows, and the one model of noise in a series of them. Times are seconds."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from sipcap._tuning import FEWEST_ATTEMPTS, PACING_ERROR, PAUSE_S, RARE_GAP, WINDOW_S

Times = Sequence[float]
# The first attempt of an unbroken run, and the one after its last.
Run = tuple[int, int]

# The median of a squared standard normal variable.
_MEDIAN_SQUARE = 0.455


class Window(NamedTuple):
    """The attempts from `first` up to `stop`. It runs from one attempt to another, so none is cut in two."""

    first: int
    stop: int
    middle: float
    seconds: float
    # The rate, or whatever else the series follows.
    value: float


class Noise(NamedTuple):
    """A rate varies as a count does: `dispersion` is 1 for random arrivals, and near 0 for paced ones.

    Any other series varies in proportion to its value.
    """

    of_rate: bool
    dispersion: float = 1.0

    def steadied(self, value: float) -> float:
        """On a scale where noise does not depend on the level."""
        return 2 * math.sqrt(value) if self.of_rate else math.log(value)

    def by_chance(self, value: float, seconds: float) -> float:
        """The variance of a mean over so many seconds, as a share of its square."""
        return self.dispersion / (seconds * (value if self.of_rate else 1))

    def variance(self, value: float, seconds: float) -> float:
        return (self.by_chance(value, seconds) + PACING_ERROR**2) * value**2

    def steadied_variance(self, window: Window) -> float:
        return self.variance(window.value, window.seconds) / window.value ** (1 if self.of_rate else 2)


def rate_windows(times: Times, first: int, stop: int) -> list[Window]:
    """A generator that sends each period's attempts at once gets a window for each period."""
    last, edges = stop - 1, [first]
    while (edge := bisect_left(times, times[edges[-1]] + WINDOW_S, edges[-1] + 1, stop)) < stop:
        edges.append(edge)
    if len(edges) == 1 and times[last] > times[first]:
        edges.append(last)
    return [
        Window(a, b if b < edges[-1] else stop, (times[a] + times[b]) / 2, width, (b - a) / width)
        for a, b in pairwise(edges)
        if (width := times[b] - times[a])
    ]


def measure_noise(windows: list[Window], of_rate: bool) -> Noise:
    dispersion = _dispersion([(one.value, one.seconds) for one in windows], of_rate)
    if not of_rate:
        return Noise(of_rate, dispersion)
    # A generator that sends late but keeps count is as uneven as a random one, though only over a short time.
    groups = list(zip(*[iter(windows)] * FEWEST_ATTEMPTS, strict=False))
    rates = [((g[-1].stop - g[0].first) / (took := sum(one.seconds for one in g)), took) for g in groups]
    # The logarithm of such an estimate has a variance of 3 over the number of values.
    chance = math.exp(math.sqrt(3 * RARE_GAP / max(len(rates), 1)))
    if len(rates) > FEWEST_ATTEMPTS and (lasting := _dispersion(rates, of_rate)) * chance < dispersion:
        return Noise(of_rate, lasting)
    # Measured from a short test, random arrivals can look steadier than they are.
    return Noise(of_rate, max(dispersion, round(min(dispersion, 1))))


def _dispersion(series: list[tuple[float, float]], of_rate: bool) -> float:
    """Of (value, seconds). From the differences of neighbours, without the few large ones that are steps."""
    steadied = Noise(of_rate).steadied
    squares = [(steadied(a) - steadied(b)) ** 2 / (1 / s + 1 / t) for (a, s), (b, t) in pairwise(series)]
    bound = RARE_GAP * median(squares or [0]) / _MEDIAN_SQUARE
    return fmean([square for square in squares if square <= bound] or [0])


def split_at_pauses(times: Times, windows: list[Window], noise: Noise) -> list[Run]:
    """The unbroken runs of attempts. A pause is a gap that the traffic on neither side would leave."""

    def usual_gap(side: list[Window]) -> float:
        if len(side) < 3:
            return 0.0
        by_chance = RARE_GAP * noise.dispersion / median(one.value for one in side)
        return 2 * median(one.seconds for one in side) + by_chance

    cuts, reach = [], 2 * FEWEST_ATTEMPTS
    for index, window in enumerate(windows):
        # The last window also holds the few attempts after its end.
        resumed = bisect_left(times, times[window.first] + WINDOW_S, window.first + 1, len(times) - 1)
        gap = times[resumed] - times[resumed - 1]
        sides = (windows[max(index - reach, 0) : index], windows[index + 1 : index + 1 + reach])
        if gap >= PAUSE_S and gap > max(map(usual_gap, sides)):
            cuts.append(resumed)
    return list(pairwise([0, *cuts, len(times)]))
