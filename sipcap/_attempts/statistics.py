"""The one way that a spread of figures is summed up."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

PERCENTILES = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "p99_99": 0.9999}
_SAMPLES_FOR_P99_99 = 10_000
# A share is shaved so that 0.95 x 60 cannot round up to rank 58.
_SHAVING = 1e-12
# From this mean size on, a query for each group is faster than one for all...
_LARGE_GROUP = 50_000
# ...unless the groups are so mixed that each row would be read more often than this.
_MOST_READINGS = 6


class Percentiles(NamedTuple):
    """Several of one column, each under its name. Together they cost little more than one."""

    column: str
    shares: Mapping[str, float]


Figure = pl.Expr | Percentiles


def percentile(values: pl.Expr, share: float) -> pl.Expr:
    """By nearest rank."""
    return values.quantile(share - _SHAVING, interpolation="equiprobable")


def stats(column: str) -> list[Figure]:
    values = pl.col(column)
    figures = {"count": values.count(), "mean": values.mean(), "sd": values.std(), "min": values.min()}
    return [
        *(figure.alias(f"{column}.{name}") for name, figure in (figures | {"max": values.max()}).items()),
        Percentiles(column, {f"{column}.{name}": share for name, share in PERCENTILES.items()}),
    ]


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


def by_step(rows: pl.DataFrame | pl.LazyFrame, figures: Sequence[Figure]) -> dict[int, dict[str, Any]]:
    return by_group(rows, "step", figures)


def by_group(
    rows: pl.DataFrame | pl.LazyFrame, key: str, figures: Sequence[Figure]
) -> dict[int, dict[str, Any]]:
    return {group: row for (group,), row in by_groups(rows, [key], figures).items()}


def by_groups(
    rows: pl.DataFrame | pl.LazyFrame, keys: list[str], figures: Sequence[Figure]
) -> dict[tuple[int, ...], dict[str, Any]]:
    """Rows without one of the keys are in no group."""
    if isinstance(rows, pl.DataFrame) and (spans := _large_groups(rows, keys)):
        return {
            group: overall(span.lazy().filter(**dict(zip(keys, group, strict=True))), figures)
            for group, span in spans.items()
        }
    # polars takes a list of quantiles only outside a group.
    singly = [
        percentile(pl.col(one.column), share).alias(name)
        for one in figures
        if isinstance(one, Percentiles)
        for name, share in one.shares.items()
    ]
    groups = (
        rows.lazy()
        .drop_nulls(keys)
        .group_by(keys)
        .agg(*(one for one in figures if isinstance(one, pl.Expr)), *singly)
    )
    return {tuple(map(row.pop, keys)): row for row in groups.collect(engine="in-memory").to_dicts()}


def _large_groups(rows: pl.DataFrame, keys: list[str]) -> dict[tuple[int, ...], pl.DataFrame] | None:
    """The span of rows that holds each group, where it pays to read them one by one.

    The last key is the step. Rows are in time order or nearly, so a step's lie close together, in few runs.
    """
    if rows.height <= _LARGE_GROUP:
        return None
    runs = rows[keys[-1]].rle().struct.unnest().with_columns(stop=pl.col("len").cum_sum()).drop_nulls()
    spans = runs.group_by("value").agg(first=(pl.col("stop") - pl.col("len")).min(), stop=pl.max("stop"))
    groups: dict[tuple[int, ...], pl.DataFrame] = {}
    readings = 0
    for step, first, stop in spans.rows():
        span = rows[first:stop]
        others = span.lazy().select(keys[:-1]).unique().drop_nulls().collect().rows() if keys[:-1] else [()]
        groups |= {(*other, step): span for other in others}
        readings += len(others) * span.height
        if rows.height <= _LARGE_GROUP * len(groups) or readings > _MOST_READINGS * rows.height:
            return None
    return groups


def overall(frame: pl.LazyFrame, figures: Sequence[Figure]) -> dict[str, Any]:
    several = [one for one in figures if isinstance(one, Percentiles)]
    lists = [
        pl.col(one.column).quantile([share - _SHAVING for share in one.shares.values()], "equiprobable")
        for one in several
    ]
    chosen = frame.select(*(one for one in figures if isinstance(one, pl.Expr)), *lists)
    row = chosen.collect(engine="in-memory").row(0, named=True)
    for one in several:
        row.update(zip(one.shares, row.pop(one.column) or [None] * len(one.shares), strict=True))
    return row
