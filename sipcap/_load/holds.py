"""Stretches in which the generator was held back, so that the wire shows less than was asked for."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from sipcap._load.arrivals import PAUSE_S, Span, Times

# How soon after a call ends a capped generator starts the next.
_REACTION_S = 0.05
_SMALLEST_CAP = 5
# Slow stretches take this much longer than fast ones; an even pace does not.
_WAVE = 1.3
# Closed TCP windows in this many seconds, no further apart than this, are flow control and not a blip.
_WINDOW_SECONDS, _WINDOW_GAP_S = 2, 10


@dataclass(frozen=True)
class Hold:
    span: Span
    # The attempts that ended a stall: the silences before them are not pauses.
    resumptions: tuple[int, ...] = ()


def stalls(times: Times, silences: list[int], closes: pl.Series) -> list[Hold]:
    """With calls of one length, a cap on open calls gives silences that end just as the next call does."""
    groups: list[list[tuple[int, int]]] = []
    for index in silences:
        began, ended = times[index - 1], times[index]
        slack = min(_REACTION_S + 2 * (times[min(index + 1, len(times) - 1)] - ended), (ended - began) / 2)
        closed = int(closes.search_sorted(began + min(slack, _REACTION_S), side="right"))
        open_calls = index - closed
        if open_calls < _SMALLEST_CAP or closed == len(closes) or abs(closes[closed] - ended) > slack:
            continue
        last_index, last_open = groups[-1][-1] if groups else (0, 0)
        tolerance = 2 + 0.05 * open_calls
        # Between two stalls the generator starts as many calls as its cap lets it.
        between = (
            silences[bisect_right(silences, last_index) : bisect_left(silences, index)] if groups else []
        )
        paused = any(times[other] - times[other - 1] >= PAUSE_S for other in between)
        if abs(open_calls - last_open) > tolerance or index - last_index > 2 * open_calls or paused:
            groups.append([])
        groups[-1].append((index, open_calls))
    holds = []
    for group in (group for group in groups if len(group) >= 2):
        (first, cap), (last, _) = group[0], group[-1]
        rate = (last - first) / (times[last] - times[first])
        span = Span(first - 1, min(last + cap, len(times)), rate=rate, held_by="cap")
        holds.append(Hold(span, tuple(index for index, _ in group)))
    return holds


def pinned(series: pl.Series, lengths: pl.Series, closes: pl.Series, runs: list[Span]) -> Iterator[Hold]:
    """Without silences, a cap shows as a number of open calls too steady for their lengths or their pace."""
    if closes.is_empty():
        return
    open_calls = pl.int_range(1, len(series) + 1, eager=True) - closes.search_sorted(series + 1e-3)
    cap = int(open_calls.quantile(0.999) or 0)
    for run in runs if cap >= 2 * _SMALLEST_CAP else []:
        at_cap = (open_calls[run.first : run.stop] >= cap - 1 - cap // 200).arg_true() + run.first
        if len(at_cap) < max(cap, 30) or len(at_cap) < 0.7 * (at_cap[-1] - at_cap[0]):
            continue
        first, last = at_cap[0], at_cap[-1]
        spread = (lengths[first:last].quantile(0.75) or 0) - (lengths[first:last].quantile(0.25) or 0)
        seconds = series[last] - series[first]
        # Left alone, the number of open calls would wander by about the root of spread x rate.
        varied = seconds >= 2 and spread * (last - first) / seconds > (3 + cap / 100) ** 2
        if varied or _comes_in_waves(series[first:last], cap):
            whole_waves = (last - first) // cap * cap or last - first
            rate = whole_waves / (series[first + whole_waves] - series[first])
            yield Hold(Span(first, last + 1, rate=rate, held_by="cap"))


def _comes_in_waves(times: pl.Series, cap: int) -> bool:
    """Each call that ends lets the next begin, so the pace that ran into the cap repeats in waves."""
    if len(times) < 2 * cap:
        return False
    took = times.gather_every(max(cap // 8, 4)).diff().drop_nulls()
    return bool((took.quantile(0.9) or 0) > _WAVE * (took.quantile(0.1) or 0) + _REACTION_S)


def closed_windows(times: Times, seconds: list[float], runs: list[Span]) -> Iterator[Hold]:
    """Over TCP an overloaded DUT closes its window, and attempts wait in the sender."""
    for run in runs:
        begin, end = times[run.first], times[run.stop - 1]
        inside = seconds[bisect_right(seconds, begin - 1) : bisect_right(seconds, end)]
        breaks = [i for i in range(1, len(inside)) if inside[i] - inside[i - 1] > _WINDOW_GAP_S]
        for first, stop in pairwise([0, *breaks, len(inside)]):
            if stop - first >= _WINDOW_SECONDS:
                opened = bisect_left(times, inside[stop - 1] + 1, run.first, run.stop)
                yield Hold(
                    Span(bisect_left(times, inside[first], run.first, opened), opened, held_by="window")
                )
