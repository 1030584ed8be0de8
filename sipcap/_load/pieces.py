"""Splits a series of windows into levels and ramps, and those into spans of attempts. Times are seconds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from statistics import fmean, linear_regression

from sipcap import _engine
from sipcap._load.plan import Restraint
from sipcap._load.windows import Noise, Times, Window
from sipcap._tuning import (
    FEWEST_ATTEMPTS,
    JUDGED_ATTEMPTS,
    LEVEL_PENALTY,
    MOST_SLICES,
    PACING_ERROR,
    PAUSE_S,
    RAMP_PENALTY,
    RARE_GAP,
    SHORTEST_RAMP_S,
    SHORTEST_STEP_S,
)


@dataclass(frozen=True)
class Span:
    """The attempts from `first` up to `stop`. `value` was measured over `seconds`, on those in `core`."""

    first: int
    stop: int
    value: float
    seconds: float
    core: tuple[int, int]
    ramp: bool = False
    held_back_by: Restraint | None = None
    # The rate before it was held back.
    pace: float = 0.0

    def __len__(self) -> int:
        return self.stop - self.first


def level_of(windows: list[Window], steady: bool = True) -> Span:
    first, stop = windows[0].first, windows[-1].stop
    # The outer windows may hold a little of the neighbouring levels. But in an unsteady stretch they
    # hold a stall or the rush that makes up for one, and leaving either out would bend the mean.
    inner = windows[1:-1] if steady and len(windows) >= FEWEST_ATTEMPTS else windows
    value = fmean([one.value for one in inner], [one.seconds for one in inner])
    return Span(first, stop, value, sum(one.seconds for one in windows), (first, stop))


def find_spans(times: Times, windows: list[Window], noise: Noise) -> list[Span]:
    """Of one unbroken run. What is too short to be a step goes to its neighbours."""
    if not windows:
        return []
    spans: list[Span] = []
    for lasting, group in groupby(_partition(windows, noise), key=_lasts):
        pieces = list(group)
        if lasting:
            for piece, is_line in pieces:
                spans += _slices(piece, True) if is_line else [level_of(piece)]
        elif level_of(unsteady := [one for piece, _ in pieces for one in piece]).seconds >= SHORTEST_RAMP_S:
            values = [level_of(piece).value for piece, _ in pieces]
            # Fine steps go one way, or up and down once. Waves keep going to and fro.
            travel = sum(abs(a - b) for a, b in pairwise(values))
            is_ramp = len(values) > 3 and travel < 3 * (max(values) - min(values))
            spans += _slices(unsteady, False) if is_ramp else [level_of(unsteady, steady=False)]
    spans = join_alike(times, spans, noise) or [level_of(windows)]
    inner = [_edge(times, before, after, noise) for before, after in pairwise(spans)]
    edges = pairwise([windows[0].first, *inner, windows[-1].stop])
    return [replace(span, first=a, stop=b) for span, (a, b) in zip(spans, edges, strict=True)]


def _partition(windows: list[Window], noise: Noise) -> list[tuple[list[Window], bool]]:
    """First the levels that are clearly there. Then a line in place of any three or more that it fits as
    well."""
    points = [(one.middle, noise.steadied(one.value), 1 / noise.steadied_variance(one)) for one in windows]
    penalty = LEVEL_PENALTY * math.log(len(windows) + JUDGED_ATTEMPTS)
    ends = [end for end, _ in _engine.partition(points, range(1, len(windows) + 1), penalty, None)]
    points = []
    for piece in (windows[first:stop] for first, stop in pairwise([0, *ends])):
        level = level_of(piece).value
        points += [(one.middle, one.value, 1 / noise.variance(level, one.seconds)) for one in piece]
    pieces = _engine.partition(points, ends, RAMP_PENALTY, 2 * RAMP_PENALTY)
    return [(windows[first:stop], line) for (first, _), (stop, line) in pairwise([(0, False), *pieces])]


def _lasts(piece: tuple[list[Window], bool]) -> bool:
    windows, is_line = piece
    seconds = sum(one.seconds for one in windows)
    return len(windows) >= 3 and seconds >= (SHORTEST_RAMP_S if is_line else SHORTEST_STEP_S)


def _slices(windows: list[Window], on_a_line: bool) -> list[Span]:
    """Where the ramp is a line, a slice's load is read from it, since its own few attempts tell it badly."""
    whole = level_of(windows)
    groups: list[list[Window]] = [[]]
    for window in windows:
        group = groups[-1]
        full = len(group) >= 2 and window.first - group[0].first >= 2 * JUDGED_ATTEMPTS
        if full and window.middle - group[0].middle >= whole.seconds / MOST_SLICES:
            groups.append([])
        groups[-1].append(window)
    if len(groups) > 1 and groups[-1][-1].stop - groups[-1][0].first < JUDGED_ATTEMPTS:
        groups[-2:] = [groups[-2] + groups[-1]]
    slices = [replace(level_of(group), ramp=True) for group in groups]
    if not on_a_line or len(slices) < 3:
        return slices
    middles = [fmean(one.middle for one in group) for group in groups]
    line = linear_regression(middles, [one.value for one in slices])
    lowest = min(one.value for one in slices)
    return [
        replace(one, value=max(line.intercept + line.slope * middle, lowest))
        for one, middle in zip(slices, middles, strict=True)
    ]


def alike(a: Span, b: Span, noise: Noise) -> bool:
    by_chance = noise.by_chance(a.value, a.seconds) + noise.by_chance(b.value, b.seconds)
    return math.log(a.value / b.value) ** 2 <= max(PACING_ERROR**2, RARE_GAP * by_chance)


def join_alike(times: Times, spans: Iterable[Span], noise: Noise) -> list[Span]:
    """Two levels are one step if the generator only stumbled between them, or made up what it had missed."""

    def continues(before: Span, after: Span, tolerance_s: float) -> bool:
        if before.ramp or after.ramp or before.held_back_by or after.held_back_by:
            return False
        last, first = before.core[1] - 1, after.core[0]
        owed = times[first] - times[last] - ((first - last) / before.value if noise.of_rate else 0)
        return alike(before, after, noise) and abs(owed) < tolerance_s

    joined: list[Span] = []
    for span in spans:
        brief = len(joined) > 1 and joined[-1].seconds < min(joined[-2].seconds, span.seconds) / 2
        if brief and noise.of_rate and continues(joined[-2], span, PAUSE_S / 2):
            joined[-2:] = [_joined(joined[-2], span)]
        elif joined and continues(joined[-1], span, PAUSE_S):
            joined[-1] = _joined(joined[-1], span)
        else:
            joined.append(span)
    return joined


def _joined(before: Span, after: Span) -> Span:
    value = fmean([before.value, after.value], [before.seconds, after.seconds])
    core = (before.core[0], after.core[1])
    return Span(before.first, after.stop, value, before.seconds + after.seconds, core)


def _edge(times: Times, before: Span, after: Span, noise: Noise) -> int:
    """The attempt at which one rate likeliest gave way to the other. A gap there belongs to neither."""
    if not noise.of_rate or (before.ramp and after.ramp):
        return before.stop
    reach = min(round(min(before.value, after.value) / 2) + 1, len(before) // 3, len(after) // 3)

    def likelihood(index: int) -> float:
        idle = max(times[index] - times[index - 1] - 1 / before.value, 0)
        unexplained = max(before.value * idle - 2 - RARE_GAP * noise.dispersion, 0)
        gained = index * math.log(before.value / after.value) - (before.value - after.value) * times[index]
        return gained + unexplained

    return max(range(before.stop - reach, after.first + reach + 1), key=likelihood)
