"""Splits an unbroken run of attempts into constant rates, or into the slices of a ramp."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise
from statistics import linear_regression, median

from sipcap import _engine
from sipcap._load.arrivals import Span, Times, count_by, duration, is_silence, rate

_MOST_BINS = 5000
# Each level costs this times ln(bins). At 2 Poisson steps split; at 8 steps 5% apart merge.
_PENALTY = 4
# No generator holds its rate better than this, or puts an attempt nearer its time than this part of a gap.
_RATE_NOISE, _ATTEMPT_NOISE = 0.01, 0.15
# Counts that vary more than this part of Poisson's variance are taken to be Poisson.
_POISSON_SHARE = 0.25
_SAME_LEVEL = 0.02
_SHORTEST_STEP_S = 2.7
# At the edge of a run, a scrap this far from its neighbour's rate is a step cut short.
_OTHER_LEVEL = 0.1
# Poisson arrivals leave a gap of this many mean gaps once in 160,000.
_STRAGGLER_GAPS, _MOST_STRAGGLERS = 12, 1000
FEWEST_ATTEMPTS = 5
_MOST_SLICES, _SLICE_ATTEMPTS = 100, 20


@dataclass(frozen=True)
class _Bins:
    """Twice the square root of each bin's count, which has variance 1 for Poisson arrivals."""

    start: float
    width: float
    values: list[float]
    weights: list[float]

    def time(self, index: int) -> float:
        return self.start + index * self.width

    def level(self, first: int, stop: int) -> float:
        return sum((value / 2) ** 2 for value in self.values[first:stop]) / (stop - first) / self.width

    def error(self, first: int, stop: int, sloped: bool) -> float:
        """The weighted squared error of the best level, or of the best straight line."""
        points = list(
            zip(range(stop - first), self.values[first:stop], self.weights[first:stop], strict=True)
        )
        total = sum(w for _, _, w in points)
        mean_x, mean_y = (sum(point[axis] * point[2] for point in points) / total for axis in (0, 1))
        xx = sum(w * (x - mean_x) ** 2 for x, _, w in points)
        xy = sum(w * (x - mean_x) * (y - mean_y) for x, y, w in points)
        return sum(w * (y - mean_y) ** 2 for _, y, w in points) - (xy**2 / xx if sloped and xx else 0)


Piece = tuple[int, int]


def split_levels(times: Times, run: Span) -> list[Span]:
    if len(run) < 2 * FEWEST_ATTEMPTS or duration(times, run) < 4:
        return [run]
    bins = _bin(times, run)
    ends = [
        end
        for end, _ in _engine.partition(
            [(0.0, *p) for p in zip(bins.values, bins.weights, strict=True)],
            range(1, len(bins.values) + 1),
            _PENALTY * math.log(len(bins.values)),
            None,
        )
    ]
    pieces = list(pairwise([0, *ends]))
    ramp = _ramp(bins, pieces)
    if ramp is None:
        return _steps(times, run, bins, pieces)
    first, stop = (bisect_left(times, bins.time(edge), run.first, run.stop) for edge in ramp)
    stop = run.stop if ramp[1] == len(bins.values) else stop
    before, after = Span(run.first, first), Span(stop, run.stop)
    return [*split_levels(times, before), *_slices(times, Span(first, stop)), *split_levels(times, after)]


def _bin(times: Times, run: Span) -> _Bins:
    start, seconds = times[run.first], times[run.stop - 1] - times[run.first]
    count = max(min(round(seconds), _MOST_BINS), 1)
    totals = [count_by(times, run, start + seconds * index / count) for index in range(count + 1)]
    counts = [max(later - earlier, 0) for earlier, later in pairwise(totals)]
    values = [2 * math.sqrt(count) for count in counts]
    variance = _variance(values)
    if variance > _POISSON_SHARE or _dispersion(times, run) > _POISSON_SHARE:
        # A short staircase's few differences are mostly its edges, which say nothing of noise.
        variance = max(variance, 1) if count >= 30 else 1
    floors = [_RATE_NOISE**2 * count + _ATTEMPT_NOISE**2 / max(count, 0.25) for count in counts]
    return _Bins(start, seconds / count, values, [1 / (variance + floor) for floor in floors])


def _variance(values: list[float]) -> float:
    """From the median absolute deviation of successive differences, which steps and slopes barely move."""
    differences = [later - earlier for earlier, later in pairwise(values)] or [0]
    middle = median(differences)
    return (1.4826 * median(abs(one - middle) for one in differences)) ** 2 / 2


def _dispersion(times: Times, run: Span) -> float:
    """1 for Poisson arrivals and 0 for paced ones, from some 200 blocks: surer than a few seconds' counts."""
    block = max(len(run) // 200, 3)
    edges = times[run.first : run.stop : block]
    return block * _variance([math.log(max(later - earlier, 1e-9)) for earlier, later in pairwise(edges)])


def _ramp(bins: _Bins, pieces: list[Piece]) -> Piece | None:
    """The bins over which the rate changes all the time, less any plateau at either end."""
    usual = median(stop - first for first, stop in pieces)
    plateau = max(4 * usual, 10)
    inner = [p for i, p in enumerate(pieces) if 0 < i < len(pieces) - 1 or p[1] - p[0] < plateau]
    if len(inner) < 3:
        return None
    levels = [bins.level(*piece) for piece in inner]
    climb = max(levels) - min(levels)
    if climb < 0.2 * max(levels) or sum(abs(b - a) for a, b in pairwise(levels)) > 2.5 * climb:
        return None
    first, stop = inner[0][0], inner[-1][1]
    lengths = [b - a for a, b in inner]
    mostly_short = (
        sum(length for length in lengths if length <= 2) > 0.8 * (stop - first) and len(inner) >= 10
    )
    # A line through two neighbours fits a ramp better than their two levels do, and a staircase worse.
    gain = sum(
        bins.error(*left, sloped=False)
        + bins.error(*right, sloped=False)
        - bins.error(left[0], right[1], True)
        for left, right in pairwise(inner)
    )
    return (first, stop) if gain > 0 or mostly_short or lengths.count(1) > (stop - first) / 2 else None


def _slices(times: Times, ramp: Span) -> list[Span]:
    start, seconds = times[ramp.first], duration(times, ramp)
    width = math.ceil(max(seconds / _MOST_SLICES, _SLICE_ATTEMPTS * seconds / len(ramp), 1) - 0.01)
    count = max(round(seconds / width), 1)
    edges = [bisect_left(times, start + width * index, ramp.first, ramp.stop) for index in range(count)]
    totals = [count_by(times, ramp, start + width * index) for index in range(count)]
    # The last slice ends raggedly, so its rate comes from the line through the others.
    rates = [(later - earlier) / width for earlier, later in pairwise(totals)]
    reach = max(count // 8, 2)
    slices = []
    for index, (first, stop) in enumerate(pairwise([*edges, ramp.stop])):
        near = range(max(index - reach, 0), min(index + reach + 1, len(rates)))
        if stop > first and len(near) >= 2:
            slope, intercept = linear_regression(near, [rates[one] for one in near])
            slices.append(Span(first, stop, rate=max(intercept + slope * index, 0.1 / width), ramp=True))
    return slices or [ramp]


def _steps(times: Times, run: Span, bins: _Bins, pieces: list[Piece]) -> list[Span]:
    """A bin that holds an edge, a hiccup or an unnoticed pause is no level of its own."""
    levels = [bins.level(*piece) for piece in pieces]
    kept = [
        piece
        for index, (piece, level) in enumerate(zip(pieces, levels, strict=True))
        if piece[1] - piece[0] >= 2
        and level * (piece[1] - piece[0]) * bins.width >= FEWEST_ATTEMPTS
        and not (0 < index < len(pieces) - 1 and level < 0.1 * min(levels[index - 1], levels[index + 1]))
    ]
    edge = cache(partial(_edge, times, run, bins))

    def spans() -> list[Span]:
        edges = accumulate((edge(left, right) for left, right in pairwise(kept)), max)
        return [Span(first, stop) for first, stop in pairwise([run.first, *edges, run.stop])]

    while len(kept) > 1:
        steps = spans()
        lengths = [duration(times, step) if len(step) >= FEWEST_ATTEMPTS else 0 for step in steps]
        if min(lengths) < _SHORTEST_STEP_S:
            del kept[lengths.index(min(lengths))]
        elif (index := _first_alike(times, steps)) is not None:
            kept[index : index + 2] = [(kept[index][0], kept[index + 1][1])]
        else:
            break
    if not kept:
        return [run]
    for scrap, neighbour, place in ((pieces[0], kept[0], 0), (pieces[-1], kept[-1], len(kept) + 1)):
        level, other = bins.level(*scrap), bins.level(*neighbour)
        outside = scrap[1] <= neighbour[0] or scrap[0] >= neighbour[1]
        # Attempts at a higher rate must not be charged to the step beside them.
        if outside and level > (1 + _OTHER_LEVEL) * other and level * bins.width >= 2 * FEWEST_ATTEMPTS:
            kept.insert(place, scrap)
    return [_without_stragglers(times, step) for step in spans() if len(step)]


def _without_stragglers(times: Times, step: Span) -> Span:
    """Background attempts can keep a pause from being silent. They are no part of the steps beside it."""
    outer = len(step) // 5
    first, stop = step.first + outer, step.stop - outer
    usual = (times[stop - 1] - times[first]) / max(stop - first - 1, 1)
    long_gap = max(_STRAGGLER_GAPS * usual, 0.25)

    def is_straggle(index: int, end: int) -> bool:
        sparse = abs(times[index] - times[end]) > 5 * usual * abs(index - end)
        return times[index] - times[index - 1] > long_gap and (sparse or index == end)

    reach = min(outer, _MOST_STRAGGLERS)
    first = max(
        (i for i in range(step.first + 1, step.first + reach) if is_straggle(i, step.first)),
        default=step.first,
    )
    stop = min(
        (i for i in range(step.stop - reach, step.stop) if is_straggle(i, step.stop - 1)), default=step.stop
    )
    return Span(first, stop)


def _first_alike(times: Times, steps: list[Span]) -> int | None:
    for index, (left, right) in enumerate(pairwise(steps)):
        rates = rate(times, left), rate(times, right)
        # One attempt more or less is no change of rate.
        if abs(rates[0] - rates[1]) / max(rates) < max(_SAME_LEVEL, 1 / min(len(left), len(right))):
            return index
    return None


def _edge(times: Times, run: Span, bins: _Bins, left: Piece, right: Piece) -> int:
    """The first attempt of the right-hand level: after a short pause if there is one, else the likeliest."""
    before, after = max(bins.level(*left), 1e-9), max(bins.level(*right), 1e-9)
    reach = 1.5 * bins.width + 3 / min(before, after)
    earliest = max(bins.time(left[1]) - reach, bins.time(left[0]) + bins.width / 2)
    latest = min(bins.time(right[0]) + reach, bins.time(right[1]) - bins.width / 2)
    first, last = (bisect_left(times, time, run.first + 1, run.stop - 1) for time in (earliest, latest))
    near = range(first, last + 1)
    widest = max(near, key=lambda index: times[index] - times[index - 1])
    gap = times[widest] - times[widest - 1]
    if gap > 0.25 and (gap > 8 / min(before, after) or is_silence(times, widest)):
        return widest
    per_attempt, per_second = math.log(before / after), before - after
    origin = times[first]
    return max(near, key=lambda index: (index - first) * per_attempt - (times[index] - origin) * per_second)
