"""The summary's steps as one flat table."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from sipcap._analysis import Analysis
from sipcap._verdict.step_summary import describe_empty_step

_TIMES = ["start", "end", "steady_start", "steady_end", "media_first_one_way_time"]
_TYPES = {"sustained": pl.Boolean, "passed": pl.Boolean, "ramp": pl.Boolean, "held_back_by": pl.String}


def _flat(nested: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in nested.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}_")
        else:
            yield prefix + name, " ".join(value) if isinstance(value, list) else value


def steps_table(analysis: Analysis) -> pl.LazyFrame:
    by_kind = {int: pl.Int64, str: pl.String}
    schema = {
        name: _TYPES.get(name) or by_kind.get(type(value), pl.Float64)
        for name, value in _flat(describe_empty_step())
    }
    rows = pl.DataFrame([dict(_flat(step)) for step in analysis.summary["steps"]], schema=schema)
    return rows.lazy().with_columns(
        ((pl.col(_TIMES) * 1e6).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ns", "UTC"))
    )
