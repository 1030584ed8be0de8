"""The one way that a spread of figures is summed up."""

from typing import Any

import polars as pl

PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p99_99": 0.9999}
_SAMPLES_FOR_P99_99 = 10_000


def percentile(values: pl.Expr, share: float) -> pl.Expr:
    """By nearest rank. The share is shaved so that 0.95 x 60 cannot round up to rank 58."""
    return values.quantile(share - 1e-12, interpolation="equiprobable")


def stats(column: str) -> list[pl.Expr]:
    values = pl.col(column)
    figures = {"count": values.count(), "mean": values.mean(), "sd": values.std(), "min": values.min()}
    figures |= {name: percentile(values, share) for name, share in PERCENTILES.items()}
    return [figure.alias(f"{column}.{name}") for name, figure in (figures | {"max": values.max()}).items()]


def read_stats(row: dict[str, Any], column: str) -> dict[str, Any]:
    """Gathers what `stats` computed. An empty row gives the statistics of nothing."""
    count = row.get(f"{column}.count") or 0
    names = ["mean", "sd", "min", *PERCENTILES, "max"]
    figures = {name: rounded(row.get(f"{column}.{name}")) for name in names}
    if count < _SAMPLES_FOR_P99_99:
        figures["p99_99"] = None
    return {"count": count, **figures}


def rounded(value: float | None) -> float | None:
    """To a nanosecond in milliseconds, which also hides the order in which threads added things up.

    A mean can lie exactly between two nanoseconds, so the noise is taken off first.
    """
    return None if value is None else round(round(value, 9), 6)


def share_pct(part: float, whole: float) -> float | None:
    return rounded(100 * part / whole) if whole else None


def by_step(frame: pl.LazyFrame, figures: list[pl.Expr]) -> dict[int, dict[str, Any]]:
    grouped = frame.filter(pl.col("step").is_not_null()).group_by("step").agg(figures)
    return {row["step"]: row for row in grouped.collect(engine="in-memory").to_dicts()}


def overall(frame: pl.LazyFrame, figures: list[pl.Expr]) -> dict[str, Any]:
    return frame.select(figures).collect(engine="in-memory").row(0, named=True)
