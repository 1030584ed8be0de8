"""Judges delays: against a limit, against the unloaded DUT, and for growth through a step."""

import math
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from sipcap._assess.findings import GRAVITY, Cause, Finding, Judgement, Share, judge_share
from sipcap._load.plan import Step
from sipcap._measures.capture_loss import CaptureLoss
from sipcap._measures.delays import QUARTERS, Delay, Spread
from sipcap._measures.names import PARTIES, Criterion, Party
from sipcap._options import Judging
from sipcap._tuning import (
    BACKLOG_GROWTH,
    CLEARLY_MORE,
    LEAP_FACTOR,
    NOTICEABLE_JITTER_MS,
    NOTICEABLE_MS,
)


def leap_from(baseline: float, criterion: Criterion) -> float:
    noticeable = NOTICEABLE_JITTER_MS if criterion is Criterion.JITTER else NOTICEABLE_MS
    return max(LEAP_FACTOR * baseline, baseline + noticeable)


def judge_delays(
    criterion: Criterion,
    rows: pl.LazyFrame,
    delays: dict[int, Delay],
    baseline: Delay,
    losses: dict[int, CaptureLoss],
    judging: Judging,
) -> Iterator[tuple[int, Finding]]:
    """A limit that the user gives replaces the leap, and excuses nobody's script."""
    limit, by_user = judging.limit(criterion), judging.given(criterion) is not None
    own = baseline.parts.get(Party.DUT, baseline.total)
    # Whoever accepts a slow set-up accepts as slow a hang-up.
    accepted = judging.given(Criterion.SRD) if criterion is Criterion.SDD else None
    least_leap = accepted if isinstance(accepted, float) else 0
    tests = [
        (cause, column, threshold, base)
        for column, base in (("dut", own), ("total", baseline.total))
        for cause, threshold in (
            (Cause.OVER_LIMIT, limit),
            (Cause.LEAP, None if by_user else max(leap_from(base.p50, criterion), least_leap)),
        )
        if threshold is not None
    ]
    over = [(pl.col(column) > bound).sum().alias(str(i)) for i, (_, column, bound, _) in enumerate(tests)]
    # Under the least of the bounds, a step's p95 passes every test, and its samples need no counting.
    least = min((bound for _, _, bound, _ in tests), default=math.inf)
    suspects = [
        step
        for step, one in delays.items()
        if max(one.total.p95, one.parts.get(Party.DUT, one.total).p95) > least
    ]
    counted = rows.filter("steady", pl.col("step").is_in(suspects)).group_by("step").agg(over)
    yield from ((step, Finding(criterion, Judgement.PASSED)) for step in delays if step not in suspects)
    for step, *counts in counted.collect().rows() if suspects else ():
        delay, lost = delays[step], losses.get(step, CaptureLoss()).highest_share
        found = [Finding(criterion, Judgement.PASSED)]
        for (cause, column, threshold, base), count in zip(tests, counts, strict=True):
            # Where the capture lost a 180, the delay runs on to the answer.
            share = Share(count, delay.sample_size, (0.5 if cause is Cause.LEAP else 0.05) + lost)
            if (judgement := judge_share(share)) is Judgement.PASSED:
                continue
            party = Party.DUT if column == "dut" else _risen(delay, baseline, criterion)
            if party is None and (party := _slowest(delay)) in PARTIES[1:] and not by_user:
                judgement, cause = Judgement.PASSED, Cause.SCRIPTED
            spread = delay.parts[Party.DUT] if column == "dut" and cause is Cause.LEAP else delay.total
            value, reference = (spread.p50, base.p50) if cause is Cause.LEAP else (spread.p95, threshold)
            found.append(Finding(criterion, judgement, cause, party, share, value, reference))
        yield step, max(found, key=_gravity)


def _gravity(one: Finding) -> tuple[int | bool, ...]:
    return (
        GRAVITY.index(one.judgement),
        one.party is Party.DUT,
        bool(one.share),
        one.cause is Cause.OVER_LIMIT,
    )


def _risen(delay: Delay, baseline: Delay, criterion: Criterion) -> Party | None:
    """Whose part rose. An echoing callee hands the DUT's damage back, so a near tie goes against the DUT."""
    rises = {}
    for party, part in delay.parts.items():
        base = baseline.parts.get(party, Spread(0, 0))
        # A script's delays are often drawn at random, so their median wanders more than a DUT's.
        usual = base.p50 * (1 if party is Party.DUT else CLEARLY_MORE) + leap_from(0, criterion)
        if part.p50 > usual or part.p95 > leap_from(base.p95, criterion):
            rises[party] = max(part.p50 - base.p50, part.p95 - base.p95)
    if Party.DUT not in delay.parts:
        return next(
            (party for party, rise in rises.items() if 2 * rise > delay.total.p95 - baseline.total.p95), None
        )
    most = max(rises, key=lambda party: rises[party], default=None)
    return Party.DUT if most and 2 * rises.get(Party.DUT, 0) >= rises[most] else most


def _slowest(delay: Delay) -> Party:
    parts = {party: part.p95 for party, part in delay.parts.items()}
    if Party.DUT not in parts:
        parts[Party.UNKNOWN] = delay.total.p95 - sum(parts.values())
    return max(parts, key=lambda party: parts[party])


def rises_throughout(delay: Delay) -> bool:
    return bool(delay.quarters) and all(a < b for a, b in pairwise(delay.quarters))


def judge_backlog(step: Step, delay: Delay | None, baseline: Delay, criterion: Criterion) -> Finding | None:
    """By Little's law a growing backlog is a growing delay. A full queue does not grow, so none is no
    pass."""
    if delay and rises_throughout(delay):
        first, last = delay.quarters[0], delay.quarters[-1]
        between_ms = (step.steady_end - step.steady_start) / 1e6 * (QUARTERS - 1) / QUARTERS
        if last - first >= max(first, NOTICEABLE_MS, BACKLOG_GROWTH * between_ms):
            party = _risen(delay, baseline, criterion) or _slowest(delay)
            return Finding(Criterion.BACKLOG, Judgement.FAILED, Cause.GROWTH, party, None, last, first)
    return None


def is_slow(baseline: Delay, limit: float) -> pl.Expr:
    """Whether one request's delay counts as trouble. A callee may take its time, if it always does."""
    own = pl.coalesce("dut", pl.col("total") - pl.col("generator").fill_null(0))
    callee = baseline.parts.get(Party.CALLEE, Spread(0, 0)).p95
    return (own > limit) | (pl.col("callee") > limit + LEAP_FACTOR * callee)
