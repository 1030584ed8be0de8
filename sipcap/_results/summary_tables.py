"""The lists of the summary as flat tables."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from sipcap._present.step_summary import describe_empty_step

_TYPES = {
    **dict.fromkeys(
        ["sustained", "passed", "ramp", "drift_delay_rising", "drift_failures_rising"], pl.Boolean
    ),
    **dict.fromkeys(["held_back_by", "doubt", "reason"], pl.String),
}


def _flat(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}_")
        else:
            yield prefix + name, " ".join(value) if isinstance(value, list) else value


def _times(*columns: str) -> pl.Expr:
    return ((pl.col(columns) * 1e6).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ns", "UTC"))


def steps_table(summary: dict[str, Any]) -> pl.LazyFrame:
    by_kind = {int: pl.Int64, str: pl.String}
    schema = {
        name: _TYPES.get(name) or by_kind.get(type(value), pl.Float64)
        for name, value in _flat(describe_empty_step())
    }
    rows = pl.LazyFrame([dict(_flat(step)) for step in summary["steps"]], schema=schema)
    return rows.with_columns(_times("start", "end", "steady_start", "steady_end", "media_first_one_way_time"))


def incidents_table(summary: dict[str, Any]) -> pl.LazyFrame:
    schema = {
        "start": pl.Float64,
        "end": pl.Float64,
        "kind": pl.String,
        "node": pl.String,
        "attempts_lost": pl.Int64,
    }
    return pl.LazyFrame(summary["incidents"], schema=schema).with_columns(_times("start", "end"))
