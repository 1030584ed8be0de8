"""Lines up the steps of many runs by load."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

Step = dict[str, Any]

# Between runs, loads this close are one load.
_TOLERANCE = 0.02
# Within a run it is less, since a search ends on neighbouring loads of which one passes and one fails.
_SAME_TRIAL = 0.005
# A campaign matches thousands of steps, so three standard errors would leave strays.
_STANDARD_ERRORS = 3.5


@dataclass
class Level:
    """One run's trials at one load."""

    steps: list[Step]
    # How far from its load a slice of a ramp extends.
    reach: float = 0.0

    @property
    def load(self) -> float:
        return fmean(step["load"] for step in self.steps)

    @property
    def noise(self) -> float:
        return _noise_of_mean([step["noise"] for step in self.steps])

    @property
    def held_back(self) -> bool:
        return bool(self.steps[0]["held_back"])


@dataclass
class Row:
    """The levels that share a load, by the index of their run. A run has at most one."""

    levels: dict[int, Level] = field(default_factory=dict)

    @property
    def load(self) -> float:
        return fmean(level.load for level in self.levels.values())


@dataclass(frozen=True)
class _Mark:
    load: float
    noise: float
    reach: float
    held_back: bool

    @classmethod
    def of(cls, levels: list[Level]) -> "_Mark":
        return cls(
            fmean(level.load for level in levels),
            _noise_of_mean([level.noise for level in levels]),
            max(level.reach for level in levels),
            all(level.held_back for level in levels),
        )


def line_up(runs: list[list[Step]]) -> list[Row]:
    """Takes each run's steps in time order, and gives rows in order of load."""
    rows: list[Row] = []
    for index, steps in enumerate(runs):
        levels = _levels(steps)
        partners = _pair_off(
            [_Mark.of([level]) for level in levels], [_Mark.of(list(row.levels.values())) for row in rows]
        )
        for place, level in enumerate(levels):
            if place in partners:
                rows[partners[place]].levels[index] = level
            else:
                rows.append(Row({index: level}))
        rows.sort(key=lambda row: row.load)
    return rows


def _noise_of_mean(noises: list[float]) -> float:
    return math.hypot(*noises) / len(noises)


def _levels(steps: list[Step]) -> list[Level]:
    trials = [step for step in steps if not step["ramp"]]
    loads = [step["load"] for step in trials]
    # A staircase never returns to a load, however much its steps' noise overlaps.
    revisits = loads not in (sorted(loads), sorted(loads, reverse=True))
    levels: list[Level] = []
    for step in sorted(trials, key=lambda step: (step["held_back"], step["load"])):
        if levels and _is_another_trial(step, levels[-1], revisits):
            levels[-1].steps.append(step)
        else:
            levels.append(Level([step]))
    return sorted(levels + _slices([step for step in steps if step["ramp"]]), key=lambda level: level.load)


def _is_another_trial(step: Step, level: Level, revisits: bool) -> bool:
    noise = _STANDARD_ERRORS * math.hypot(step["noise"], level.noise) if revisits else 0
    close = step["load"] - level.load <= max(_SAME_TRIAL * level.load, noise)
    return bool(close and step["held_back"] == level.held_back)


def _slices(ramp: list[Step]) -> list[Level]:
    """As for the verdict, only the way up counts: on the way down the DUT still pays for the peak."""
    if not ramp:
        return []
    peak = max(range(len(ramp)), key=lambda index: ramp[index]["load"])
    rising = ramp if peak < len(ramp) // 10 else ramp[: peak + 1]
    loads = sorted(step["load"] for step in rising)
    width = fmean([high - low for low, high in pairwise(loads)] or [0])
    return [Level([step], reach=width / 2) for step in rising]


def _likeness(one: _Mark, other: _Mark) -> float:
    """1 for equal loads, nearly 0 at the edge of what matches, and 0 beyond it."""
    allowed = max(
        _TOLERANCE * max(one.load, other.load),
        _STANDARD_ERRORS * math.hypot(one.noise, other.noise) + max(one.reach, other.reach),
    )
    distance = abs(one.load - other.load)
    if distance > allowed:
        return 0.0
    likeness = 1.001 - (distance / allowed if distance else 0)
    # A throttled step was offered more than it shows, so it takes no place that a plain step wants.
    return likeness if one.held_back == other.held_back else likeness / 100


def _pair_off(ours: list[_Mark], theirs: list[_Mark]) -> dict[int, int]:
    """The likeliest pairs that keep both lists in order, as in a diff. Nearest first would cross them."""
    best = [[0.0] * (len(theirs) + 1) for _ in range(len(ours) + 1)]
    for i, one in enumerate(ours):
        for j, other in enumerate(theirs):
            best[i + 1][j + 1] = max(best[i][j + 1], best[i + 1][j], best[i][j] + _likeness(one, other))
    pairs = {}
    i, j = len(ours), len(theirs)
    while i and j:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            pairs[i] = j
    return pairs
