"""The lists of the summary, as flat tables and to look things up in."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import polars as pl

from sipcap._present import words
from sipcap._present.step_summary import describe_empty_step
from sipcap.errors import SipcapError

# Random arrivals put a short step's measured load about this far from the intended one.
_NOMINAL_TOLERANCE = 0.1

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


def failures_table(summary: dict[str, Any]) -> pl.LazyFrame:
    texts, numbers = ("stage", "method", "sender", "what"), {"first_time": pl.Float64}
    names = [
        "step",
        "stage",
        "method",
        "status",
        "sender",
        "count",
        "first_time",
        "first_frame",
        "unanswered_beyond",
        "accepted_beyond",
        "what",
    ]
    schema = {name: pl.String if name in texts else numbers.get(name, pl.Int64) for name in names}
    return pl.LazyFrame(summary["failures"], schema=schema).with_columns(_times("first_time"))


def nodes_table(rows: list[dict[str, Any]]) -> pl.LazyFrame:
    schema = {
        **dict.fromkeys(["address", "role"], pl.String),
        **dict.fromkeys(["step", "attempts", "failed"], pl.Int64),
        **dict.fromkeys(["share_pct", "step_load", "delay_p50_ms", "delay_p95_ms"], pl.Float64),
        **dict.fromkeys(["judgement", "status"], pl.String),
        **dict.fromkeys(["load", "next_load"], pl.Float64),
    }
    return pl.LazyFrame(rows, schema=schema)


def find_step(summary: dict[str, Any], number: int | None, load: float | None) -> dict[str, Any]:
    steps: list[dict[str, Any]] = summary["steps"]
    wanted = number if load is None else load
    if (number is None) == (load is None) or not isinstance(wanted, Real):
        raise SipcapError("Give a step's number, as in step(3), or its load, as in step(load=30).")
    if load is None:
        near = [step for step in steps if step["step"] == number]
    else:
        near = [step for step in steps if abs(step["load"] - load) <= _NOMINAL_TOLERANCE * load]
        near.sort(key=lambda step: round(abs(step["load"] - load) / (load or 1), 2))
    if not near:
        loads = (
            f" Their loads are {', '.join(words.load(step['load']) for step in steps[:30])}." if steps else ""
        )
        missing = f"step {number}" if load is None else f"step with a load near {load:g}"
        raise SipcapError(f"There is no {missing}: the run has {words.count(len(steps), 'step')}.{loads}")
    return near[0]
