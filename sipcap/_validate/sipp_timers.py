"""SIPp's timers against the wire. Its files do not say what a timer spans, so that is found first."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product

import polars as pl

from sipcap._validate.checks import (
    AGREES,
    DIFFERS,
    EXPLAINED,
    NOT_CHECKABLE,
    TICK_MS,
    Check,
    Finding,
)
from sipcap._validate.delays import SPANS, Samples, Span, check_delay, samples_of, statistic_of
from sipcap._validate.sipp_counts import only_step, step_starts

_STOP = pl.col("start") + pl.col("ms") / 1e3
# With fewer samples the 95th percentile is one call's, and shows any moment that SIPp waited for a CPU.
_SAMPLES_FOR_P95 = 100
# SIPp reads the kernel's coarse clock.
_KERNEL_TICKS_MS = (4, 10)
# Its means cannot tell spans apart that are nearer than this. The first in SPANS is then taken.
_MEAN_RESOLUTION_MS = TICK_MS / 2


@dataclass
class Timed:
    """One run's timers, from either file, and its part of the wire. Times are on the capture's clock."""

    scripts: pl.DataFrame
    attempts: pl.DataFrame
    waits: pl.DataFrame | None
    # How far the two clocks may still be apart, in seconds.
    doubt: float
    stat_file: str | None = None
    rtt_file: str | None = None
    means: dict[str, float] = field(default_factory=dict)
    samples: dict[str, pl.DataFrame] = field(default_factory=dict)
    _on_the_wire: dict[str, Samples] = field(default_factory=dict)

    def on_the_wire(self, span: Span) -> Samples:
        if span.words not in self._on_the_wire:
            self._on_the_wire[span.words] = samples_of(span, self.attempts, self.waits)
        return self._on_the_wire[span.words]

    def mean(self, timer: str) -> float | None:
        return statistic_of(self.samples[timer], "mean") if timer in self.samples else self.means.get(timer)


def check_timers(runs: list[Timed]) -> Iterator[Check]:
    timers = dict.fromkeys(timer for run in runs for timer in (*run.means, *run.samples))
    spans = _choose_spans(list(timers), runs)
    for run in runs:
        step = only_step(run.scripts)
        for timer, mean in run.means.items():
            span = spans[timer]
            finding = check_delay(span, "mean", mean, run.on_the_wire(span))
            if not mean and finding.verdict == DIFFERS and not any(other.mean(timer) for other in runs):
                finding = replace(
                    finding,
                    verdict=NOT_CHECKABLE,
                    reason="it always reads 0, as if the scenario never stopped it",
                )
            yield Check("sipp_stat", run.stat_file, step, _named(finding, timer, span))
        for timer, samples in run.samples.items():
            for number, finding in _check_samples(spans[timer], samples, run):
                yield Check("sipp_rtt", run.rtt_file, number, _named(finding, timer, spans[timer]))


def _named(finding: Finding, timer: str, span: Span) -> Finding:
    return replace(
        finding,
        reason="; ".join(filter(None, [f"SIPp's timer {timer} measures {span.words}", finding.reason])),
    )


def _choose_spans(timers: list[str], runs: list[Timed]) -> dict[str, Span]:
    """One span for each timer over all runs, so that a wrong figure cannot pick whichever suits it."""
    chosen: dict[str, Span] = {}
    costs = {
        timer: [(_cost(timer, span, runs), span) for span in _candidates(timer, runs)] for timer in timers
    }
    for timer in sorted(timers, key=lambda timer: min(cost for cost, _ in costs[timer])):
        # Where two spans fit alike, two timers are more likely to differ than to be the same.
        used = {span.name for span in chosen.values()}
        chosen[timer] = min(costs[timer], key=lambda pair: pair[0] + 0.02 * (pair[1].name in used))[1]
    return chosen


def _candidates(timer: str, runs: list[Timed]) -> list[Span]:
    seen = [span for span in SPANS if any(frame.height for run in runs for frame, _ in run.on_the_wire(span))]
    if named := [span for span in seen if span.is_named_by(timer)]:
        return named
    usual = [span for span in seen if not span.unusual] or [SPANS[0]]
    dated = [run for run in runs if timer in run.samples]
    if not dated or not seen:
        return usual
    misses = {span.words: statistics.median(_stop_miss(timer, span, run) for run in dated) for span in SPANS}
    best_usual = min(misses[span.words] for span in usual)
    limit = min(misses.values()) + statistics.median(run.doubt for run in dated)
    return [
        span
        for span in seen
        if misses[span.words] <= limit
        and (not span.unusual or misses[span.words] < best_usual - TICK_MS / 1e3)
    ] or usual


def _stop_miss(timer: str, span: Span, run: Timed) -> float:
    """Seconds between when the timer stopped and when the span ended, by their medians."""
    stopped = run.samples[timer].select(_STOP.median()).item()
    ends = [
        frame.select(_STOP.median()).item() for frame, _ in _until(run.on_the_wire(span), run) if frame.height
    ]
    return min((abs(end - stopped) for end in ends), default=math.inf)


def _until(samples: Samples, run: Timed) -> Samples:
    """SIPp writes samples in batches (-rtt_freq), so a file may lack the last ones."""
    last = max(frame.select(_STOP.max()).item() for frame in run.samples.values())
    return [(frame.filter(last + run.doubt >= _STOP), words) for frame, words in samples]


def _cost(timer: str, span: Span, runs: list[Timed]) -> float:
    """How unlike the two are over the runs: in their mean, and in their number where that is known."""
    costs = []
    for run in runs:
        if (mean := run.mean(timer)) is None:
            continue
        fits = [2.0]
        for frame, _ in run.on_the_wire(span):
            if (measured := statistic_of(frame, "mean")) is not None:
                size = run.samples[timer].height if timer in run.samples else frame.height
                miss = max(abs(mean - measured) - _MEAN_RESOLUTION_MS, 0) / (
                    max(mean, measured) + 5 * TICK_MS
                )
                fits.append(miss + abs(size - frame.height) / max(size, frame.height))
        costs.append(min(fits))
    return statistics.fmean(costs)


def _check_samples(span: Span, claimed: pl.DataFrame, run: Timed) -> Iterator[tuple[int | None, Finding]]:
    wire, steps = _until(run.on_the_wire(span), run), step_starts(run.scripts)
    for statistic in _statistics_for(claimed):
        finding = _check_statistic(span, statistic, claimed, wire)
        if finding.verdict == NOT_CHECKABLE:
            reason = f"none of its {claimed.height:,} samples is on the wire"
            finding = replace(finding, verdict=DIFFERS, reason=reason)
        yield only_step(run.scripts), finding
    if len(steps) < 2:
        return
    edges = [-math.inf, *(start for _, start in steps[1:]), math.inf]
    for (number, _), (start, end) in zip(steps, pairwise(edges), strict=True):
        own = claimed.filter(pl.col("start").is_between(start, end, closed="left"))
        for statistic in _statistics_for(own):
            yield number, _check_within(span, statistic, own, wire, start, end)


def _statistics_for(samples: pl.DataFrame) -> list[str]:
    return ["mean"] * (samples.height > 0) + ["p95"] * (samples.height >= _SAMPLES_FOR_P95)


def _check_statistic(span: Span, statistic: str, claimed: pl.DataFrame, wire: Samples) -> Finding:
    value = statistic_of(claimed, statistic) or 0
    finding = check_delay(span, statistic, value, wire)
    tick = math.gcd(*claimed["ms"].round().cast(pl.Int64).unique())
    if finding.verdict != DIFFERS or statistic == "mean" or tick not in _KERNEL_TICKS_MS:
        return finding
    # Rounding evens out in a mean, but a high percentile picks the readings that were rounded up.
    rounded = [
        (frame.with_columns((pl.col("ms") / tick).ceil() * tick), ", ".join(filter(None, [words, how])))
        for frame, words in wire
        for how in [f"rounded up to the {tick} ms tick of SIPp's clock"]
    ]
    return check_delay(span, statistic, value, wire + rounded)


def _check_within(
    span: Span, statistic: str, claimed: pl.DataFrame, wire: Samples, start: float, end: float
) -> Finding:
    def check(first: float, last: float) -> Finding:
        within = pl.col("start").is_between(start + first, end + last, closed="left")
        return _check_statistic(
            span, statistic, claimed, [(one.filter(within), words) for one, words in wire]
        )

    finding = check(0, 0)
    shifts = [ticks * TICK_MS / 1e3 for ticks in (-3, -1, 1, 3)]
    if finding.verdict == DIFFERS and any(
        check(*pair).verdict in (AGREES, EXPLAINED) for pair in product(shifts, shifts)
    ):
        reason = "calls that began at the very edges of the step fall on the other side by SIPp's clock"
        return replace(finding, verdict=EXPLAINED, reason=reason)
    return finding
