"""The spread of each delay in each step, and in the unloaded DUT."""

from typing import Any, NamedTuple

import polars as pl

from sipcap._attempts.statistics import Figure, Percentiles, by_step
from sipcap._load.plan import Step, of_step
from sipcap._measures.names import PARTIES, Criterion, Party
from sipcap._tuning import FEWEST_ATTEMPTS, JUDGED_ATTEMPTS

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
    figures: list[Figure] = [
        pl.len(),
        *(
            pl.when(one.count() >= FEWEST_ATTEMPTS).then(one.median()).alias(f"quarter.{number}")
            for number, one in enumerate(quarters)
        ),
        *(Percentiles(name, {f"{name}.p50": 0.5, f"{name}.p95": 0.95}) for name in ("total", *PARTIES)),
    ]
    delays = {}
    for criterion, rows in samples.items():
        steady = rows.with_columns(step=pl.when("steady").then("step"), quarter=quarter)
        found = by_step(steady.collect(engine="in-memory"), figures)
        delays[criterion] = {step: _delay(row) for step, row in found.items()}
    return delays


def _delay(row: dict[str, Any]) -> Delay:
    def spread(name: str) -> Spread:
        return Spread(row[f"{name}.p50"], row[f"{name}.p95"])

    medians = tuple(row[f"quarter.{number}"] for number in range(QUARTERS))
    seen = {party: spread(party) for party in PARTIES if spread(party).p50 is not None}
    return Delay(spread("total"), seen, row["len"], () if None in medians else medians)


def unloaded(delays: list[Delay]) -> Delay:
    """The least that each figure was in any step. Other loads cannot raise it, nor can a cold start."""
    delays = [one for one in delays if one.sample_size >= JUDGED_ATTEMPTS] or delays

    def least(spreads: list[Spread]) -> Spread:
        return Spread(min(one.p50 for one in spreads), min(one.p95 for one in spreads))

    parts = {party: [one.parts[party] for one in delays if party in one.parts] for party in PARTIES}
    return Delay(
        least([one.total for one in delays]), {party: least(seen) for party, seen in parts.items() if seen}
    )
