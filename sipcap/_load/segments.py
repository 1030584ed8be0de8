"""From the times of attempts to the spans of steps."""

from dataclasses import replace
from itertools import pairwise

import polars as pl

from sipcap._load import holds
from sipcap._load.arrivals import PAUSE_S, Span, Times, duration, rate, silences, spread_batches
from sipcap._load.levels import FEWEST_ATTEMPTS, split_levels

# After a hold, this much more of the run is still the held step, working off what had queued.
_AFTERMATH_S = 3.0
# Between two steps, a run this much slower than both is the background: probes and keep-alives.
_BACKGROUND = 0.05


def split_at(cuts: list[int], count: int) -> list[Span]:
    return [Span(first, stop) for first, stop in pairwise([0, *cuts, count])]


def find_spans(began: pl.Series, ended: pl.Series, closed_windows: list[float]) -> list[Span]:
    """`began` is sorted; `ended` has each attempt's end, or null. Spans come with their rates."""
    if len(began) < FEWEST_ATTEMPTS:
        return []
    closes = ended.drop_nulls().sort()
    series = spread_batches(began)
    times = series.to_list()
    quiet = silences(series, times)
    held = holds.stalls(times, quiet, closes)
    resumptions = {index for hold in held for index in hold.resumptions}
    # A sender that waits for a window to open has not paused.
    resumptions |= {i for i in quiet if _window_closed_throughout(times[i - 1], times[i], closed_windows)}
    pauses = [i for i in quiet if times[i] - times[i - 1] >= PAUSE_S and i not in resumptions]
    runs = [run for run in split_at(pauses, len(times)) if len(run) >= FEWEST_ATTEMPTS]
    held += [
        *holds.pinned(series, ended - began, closes, runs),
        *holds.closed_windows(times, closed_windows, runs),
    ]
    stretches = sorted((hold.span for hold in held), key=lambda span: span.first)
    spans = [span for run in runs for span in _split_run(times, run, stretches)]
    spans = [replace(s, rate=rate(times, s)) for s in spans if s.ramp or len(s) >= FEWEST_ATTEMPTS]
    return _without_background([span for span in spans if span.rate])


def _window_closed_throughout(start: float, end: float, closed_windows: list[float]) -> bool:
    near = [second for second in closed_windows if start - 1 < second <= end]
    return bool(near) and near[0] <= start + 1 and near[-1] >= start + (end - start) / 2 - 1


def _split_run(times: Times, run: Span, stretches: list[Span]) -> list[Span]:
    """A held stretch is one step, together with the faster start that ran into the hold."""
    spans: list[Span] = []
    done = run.first
    for held in stretches:
        if not done <= held.first < run.stop or len(held) < 2:
            continue
        stop = min(held.stop, run.stop)
        if times[run.stop - 1] - times[stop - 1] < _AFTERMATH_S:
            stop = run.stop
        head = split_levels(times, Span(done, held.first)) if held.first > done else []
        pace = held_rate = rate(times, replace(held, stop=stop))
        first = held.first
        while head and not head[-1].ramp:
            start = head[-1]
            own = rate(times, start) if len(start) >= FEWEST_ATTEMPTS else 0
            lasted = duration(times, start) >= _AFTERMATH_S
            if lasted and (own < 0.98 * held_rate or (pace > 1.1 * own and pace > held_rate)):
                break
            first, pace = head.pop().first, max(pace, own)
            if lasted and own > 1.05 * held_rate:
                break
        spans += [*head, replace(held, first=first, stop=stop, pace=pace)]
        done = stop
    return spans + (split_levels(times, Span(done, run.stop)) if done < run.stop else [])


def _without_background(spans: list[Span]) -> list[Span]:
    rates = [span.rate or 0 for span in spans]
    return [
        span
        for index, span in enumerate(spans)
        if not 0 < index < len(spans) - 1
        or rates[index] >= _BACKGROUND * min(rates[index - 1], rates[index + 1])
    ]
