"""The spread of each delay in each step, and in the unloaded DUT."""

from typing import NamedTuple

import polars as pl

from sipcap._attempts.statistics import percentile
from sipcap._load.plan import Step, of_step
from sipcap._measures.names import PARTIES, Criterion, Party
from sipcap._tuning import (
    FEWEST_ATTEMPTS,
    JUDGED_ATTEMPTS,
)

QUARTERS = 4


class Spread(NamedTuple):
    p50: float
    p95: float


class Delay(NamedTuple):
    """In one step's steady part, or unloaded. `parts` has those parties whose time the capture shows."""

    total: Spread
    parts: dict[Party, Spread]
    sample_size: int = 0
    # The medians of its four quarters, where each has samples enough.
    quarters: tuple[float, ...] = ()


def measure_delays(
    samples: dict[Criterion, pl.LazyFrame], steps: list[Step]
) -> dict[Criterion, dict[int, Delay]]:
    length = of_step((step.steady_end - step.steady_start) // QUARTERS + 1 for step in steps)
    quarter = (pl.col("time") - of_step(step.steady_start for step in steps)) // length
    quarters = [pl.when(pl.col("quarter") == n).then("total") for n in range(QUARTERS)]
    figures: list[pl.Expr] = [pl.when(one.count() >= FEWEST_ATTEMPTS).then(one.median()) for one in quarters]
    figures += [percentile(pl.col(name), share) for name in ("total", *PARTIES) for share in (0.5, 0.95)]
    named = [pl.len(), *(figure.alias(str(n)) for n, figure in enumerate(figures))]
    queries = [
        rows.filter("steady").with_columns(quarter=quarter).group_by("step").agg(named)
        for rows in samples.values()
    ]

    def delay(count: int, *values: float) -> Delay:
        medians, (total, *parts) = (
            values[:QUARTERS],
            map(Spread, values[QUARTERS::2], values[QUARTERS + 1 :: 2]),
        )
        seen = {party: part for party, part in zip(PARTIES, parts, strict=True) if part.p50 is not None}
        return Delay(total, seen, count, () if None in medians else medians)

    frames = zip(samples, pl.collect_all(queries, engine="in-memory"), strict=True)
    return {criterion: {step: delay(*row) for step, *row in frame.rows()} for criterion, frame in frames}


def unloaded(delays: list[Delay]) -> Delay:
    """The least that each figure was in any step. Other loads cannot raise it, nor can a cold start."""
    delays = [one for one in delays if one.sample_size >= JUDGED_ATTEMPTS] or delays

    def least(spreads: list[Spread]) -> Spread:
        return Spread(min(one.p50 for one in spreads), min(one.p95 for one in spreads))

    parts = {party: [one.parts[party] for one in delays if party in one.parts] for party in PARTIES}
    return Delay(
        least([one.total for one in delays]), {party: least(seen) for party, seen in parts.items() if seen}
    )
