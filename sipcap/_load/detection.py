"""Finds the steps of one kind of attempt, in whichever series the test varied."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from sipcap import _engine
from sipcap._attempts.attempts import FAILED, REFUSED, SUCCEEDED, TIMED_OUT
from sipcap._facts.codes import SECOND
from sipcap._facts.keys import in_order_of_key
from sipcap._load import open_attempts
from sipcap._load.background import without_idling
from sipcap._load.pieces import Span, alike, find_spans, join_alike
from sipcap._load.plan import Axis, Step
from sipcap._load.windows import Noise, Run, Times, Window, measure_noise, rate_windows, split_at_pauses
from sipcap._tuning import FEWEST_ATTEMPTS, NEARLY_ALL, RARE_GAP, SAME_LOAD, VARIED, WINDOW_S

# A call's time between ringing and answer, and between answer and BYE, in seconds.
DURATIONS = {
    Axis.RINGING_CALLS: pl.when(SUCCEEDED).then((pl.col("final_ms") - pl.col("srd_ms")) / 1e3),
    Axis.CONCURRENT_CALLS: pl.when(SUCCEEDED & ~pl.col("bye_timed_out")).then("sdt_s"),
}


class Detected(NamedTuple):
    steps: list[Step]
    varied: bool = False
    closed_loop: bool = False
    # Where it is not the rate that stepped.
    axis: Axis | None = None


def detect_steps(
    load: pl.DataFrame, calls: pl.DataFrame | None, closed_windows: list[int], timeout: int
) -> Detected:
    """`closed_windows` are the seconds in which the DUT's TCP window was closed."""
    arrivals = _in_time_order(load.select("key", "offered", refused=FAILED | REFUSED))
    offered, origin = arrivals["offered"], arrivals["offered"][0]
    series = (offered - origin) / SECOND
    times = _as_array(series)
    windows = rate_windows(times, 0, len(times))
    noise = measure_noise(windows, of_rate=True)
    runs = split_at_pauses(times, windows, noise)

    def count_and_test(column: str) -> tuple[pl.DataFrame, bool]:
        ends = (_ends(load, column, timeout) - origin).sort() / SECOND
        counted = open_attempts.count_open(series, ends)
        return counted, open_attempts.has_virtual_users(counted, ends, runs)

    # Some generators wait for the BYE's answer, and some do not. Each test keeps only one core busy.
    with ThreadPoolExecutor(2) as pool:
        tests = list(pool.map(count_and_test, ("released", "closed") if calls is not None else ("closed",)))
    for counted, has_users in tests:
        if has_users:
            users = _spans_in(times, runs, counted["open"], pl.col("value").max())
            users = [span if span.ramp else replace(span, value=round(span.value)) for span in users]
            return Detected(_steps(users, offered, times, None), True, True, Axis.CONCURRENT_CALLS)

    open_until_closed, _ = tests[-1]
    held = open_attempts.capped_spans(open_until_closed, arrivals["refused"])
    held += open_attempts.throttled_spans(times, [second - origin / SECOND for second in closed_windows])
    spans = join_alike(times, _rate_spans(times, runs, held, noise), noise)
    spans = without_idling([span for span in spans if len(span) >= FEWEST_ATTEMPTS])
    varied = any(span.ramp or not alike(span, spans[0], noise) for span in spans)
    if calls is not None and spans and not varied and not held:
        durations = calls.select("key", "srd_ms", **DURATIONS)
        for axis in (axis for axis in DURATIONS if durations.select(_differ(pl.col(axis))).item()):
            own = arrivals.select("key").join(durations, on="key", how="left", maintain_order="left")
            levels = _spans_in(times, [(one.first, one.stop) for one in spans], own[axis], pl.median("value"))
            if _were_stepped(levels, own["srd_ms"] / 1e3):
                return Detected(_steps(levels, offered, times, None), varied=True, axis=axis)
    return Detected(_steps(spans, offered, times, noise), varied)


def _in_time_order(load: pl.DataFrame) -> pl.DataFrame:
    """Keys count attempts as they were met, which mostly is that order, and are far quicker to sort by."""
    by_key = in_order_of_key(load)
    return by_key if by_key["offered"].is_sorted() else by_key.sort("offered", maintain_order=True)


def _as_array(series: pl.Series) -> Times:
    """A list would take four times the memory, and longer to make and to free."""
    return memoryview(_engine.float_bytes(series.to_frame())).cast("d")


def _differ(seconds: pl.Expr) -> pl.Expr:
    return seconds.max() > seconds.min() + WINDOW_S


def _ends(load: pl.DataFrame, column: str, timeout: int) -> pl.Series:
    """An attempt whose end is not in the capture lasted as long as most do, unless it was seen to time
    out."""
    offered, end = pl.col("offered"), pl.col(column)
    timed_out = TIMED_OUT & (pl.col("retransmissions") > 0)
    assumed = pl.when(timed_out).then(timeout).otherwise((end - offered).median().cast(pl.Int64))
    return load.select(pl.coalesce(end, offered + assumed).drop_nulls()).to_series()


def _rate_spans(times: Times, runs: list[Run], held: list[Span], noise: Noise) -> Iterator[Span]:
    """A silence inside a held stretch, or just before it, is the generator waiting and no pause."""
    starts = [first for first, _ in runs]
    for span in held:
        del starts[max(bisect_left(starts, span.first + 1), 1) : bisect_left(starts, span.stop)]
    for first, stop in pairwise([*starts, len(times)]):
        own = sorted((one for one in held if first <= one.first < stop), key=lambda one: one.first)
        yield from open_attempts.spans_around(times, (first, stop), own, noise)


def _spans_in(times: Times, runs: list[Run], values: pl.Series, summary: pl.Expr) -> list[Span]:
    """The levels of a figure that each attempt has. A window without one keeps the figure before it."""
    by_run = [rate_windows(times, *run) for run in runs]
    firsts = pl.Series([one.first for windows in by_run for one in windows], dtype=pl.Int64)
    rows = pl.DataFrame({"value": values}).with_columns(
        window=firsts.search_sorted(pl.int_range(len(values), eager=True), "right")
    )
    figures = rows.filter(pl.col("window") > 0).group_by("window").agg(summary).sort("window")["value"]
    if not figures.count():
        return []
    filled = iter(figures.cast(pl.Float64).forward_fill().backward_fill().clip(1e-3))
    series: list[list[Window]] = [[one._replace(value=next(filled)) for one in windows] for windows in by_run]
    noise = measure_noise([one for windows in series for one in windows], of_rate=False)
    return [span for windows in series for span in find_spans(times, windows, noise)]


def _were_stepped(levels: list[Span], set_up_s: pl.Series) -> bool:
    """A generator's script sets lengths that are flat, and long enough to be load. Overload stretches them
    too, but by no more than it delays the set-up, whose responses wait in the same queue."""
    lowest = min((span.value for span in levels), default=0)
    flat = [span for span in levels if not span.ramp]
    delays = [set_up_s[span.first : span.stop].quantile(NEARLY_ALL) or 0 for span in flat]
    longer = any(
        span.value > max(VARIED * lowest, lowest + WINDOW_S + delay - min(delays))
        for span, delay in zip(flat, delays, strict=True)
    )
    return longer and sum(span.core[1] - span.core[0] for span in flat) > NEARLY_ALL**2 * sum(
        map(len, levels)
    )


def _steps(spans: list[Span], offered: pl.Series, times: Times, noise: Noise | None) -> list[Step]:
    """`noise` is given where the spans' values are rates."""
    steps: list[Step] = []
    highest = 0.0
    for index, span in enumerate(spans):
        first, last = span.core[0], span.core[1] - 1
        if times[last] == times[first]:
            continue
        rate = span.value if noise else (last - first) / (times[last] - times[first])
        start, final = offered[span.first], offered[span.stop - 1]
        # The step lasts until its next attempt would have been due.
        end = max(final + round(SECOND / rate), start + round((len(span) - 1) / rate * SECOND))
        end = min(end, offered[span.stop]) if span.stop < len(offered) else end
        before, after = (
            min(_blur_s(span, spans[other], times, noise) * SECOND, (final - start) / 4)
            if 0 <= other < len(spans)
            else 0
            for other in (index - 1, index + 1)
        )
        offered_load = max(span.value, span.pace)
        if span.held_back_by and steps and steps[-1].offered_load >= highest:
            # In a rising test, a step that was held back asked for more than the one before it.
            offered_load = max(offered_load, (1 + 2 * SAME_LOAD) * highest)
        highest = max(highest, offered_load)
        by_chance = noise.by_chance(span.value, span.seconds) if noise and not span.ramp else 0
        sure, steady_end = (
            max(start + round(before), offered[first]),
            min(final - round(after), offered[last]),
        )
        step = Step(
            len(steps) + 1, start, end, len(span), rate, span.value, offered_load, sure, sure, steady_end
        )
        steps.append(
            step._replace(load_error=math.sqrt(by_chance), ramp=span.ramp, held_back_by=span.held_back_by)
        )
    return steps


def _blur_s(span: Span, neighbour: Span, times: Times, noise: Noise | None) -> float:
    """How far the edge between two steps may be from where it was put. A pause leaves no doubt."""
    edge = max(span.first, neighbour.first)
    apart = times[edge] - times[edge - 1] > max(
        WINDOW_S, (2 + RARE_GAP * (noise.dispersion if noise else 0)) / span.value
    )
    if span.ramp or edge != min(span.stop, neighbour.stop) or (noise and apart):
        return 0.0
    contrast = math.log(span.value / neighbour.value) ** 2 + SAME_LOAD**2
    return WINDOW_S + (RARE_GAP * noise.dispersion / contrast / span.value if noise else 0)
