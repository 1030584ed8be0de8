"""Finds the step of each row of a log: by its Call-ID, or by its time on a clock that may differ."""

from dataclasses import dataclass

import polars as pl

from sipcap._validate.wire import Wire

# A row with no attempt this near to it, in seconds, is not on the wire.
_NEAR_S = 1.0
# Steps can look alike, so a log is moved further than this only if it fits badly where it is.
_SMALL_OFFSET_S, _FAIR_FIT_S = 2.0, 0.05
_NOTABLE_OFFSET_S = 0.5
_MOST_STEPS_TRIED = 20


@dataclass(frozen=True)
class Placed:
    """`rows` gain the `step` and `wire_start` of their attempt, which are null where there is none."""

    rows: pl.DataFrame
    notes: list[str]


def by_call_id(rows: pl.DataFrame, units: pl.DataFrame) -> Placed:
    """A Call-ID that is used again is matched in order."""
    turn = pl.int_range(pl.len()).over("call_id").alias("turn")
    wire = units.select("call_id", turn, "step", wire_start="start")
    rows = rows.sort("start", maintain_order=True) if "start" in rows.columns else rows
    return Placed(rows.with_columns(turn).join(wire, on=["call_id", "turn"], how="left"), [])


def by_time(rows: pl.DataFrame, units: pl.DataFrame, wire: Wire) -> Placed:
    attempts = units.select("step", wire_start="start").sort("wire_start")
    readings = {"start": rows.sort("start")}
    if "elapsed_ms" in rows.columns:  # JMeter can stamp a sample with its end
        began = pl.col("start") - pl.col("elapsed_ms").fill_null(0) / 1e3
        readings["end"] = rows.with_columns(start=began).sort("start")
    fits = [
        (_misfit(own, attempts, offset), stamp, offset)
        for stamp, own in readings.items()
        for offset in _offsets(own, attempts)
    ]
    near = [fit for fit in fits if abs(fit[2]) <= _SMALL_OFFSET_S and fit[0] <= _FAIR_FIT_S]
    # To the millisecond, so that of fits that are alike the first and plainest wins.
    _, stamp, offset = min(near or fits, key=lambda fit: round(fit[0], 3))
    notes = ["The log's times fit the ends of the calls, and were read so."] * (stamp == "end")
    if abs(offset) >= _NOTABLE_OFFSET_S:
        side = "behind" if offset > 0 else "ahead of"
        notes.append(
            f"The log's clock reads {abs(offset):,.1f} s {side} the capture's, by the pattern of its calls."
        )
    placed = _nearest(readings[stamp], attempts, offset)
    captured = pl.col("start").is_between(wire.first_time - _FAIR_FIT_S, wire.last_time + _FAIR_FIT_S)
    return Placed(
        placed.with_columns(pl.when(captured).then(pl.col("step", "wire_start")), captured=captured), notes
    )


def _offsets(rows: pl.DataFrame, attempts: pl.DataFrame) -> list[float]:
    """None at all, or what makes the log begin with a step, or end with the test."""
    onsets = attempts.group_by("step").agg(pl.min("wire_start"))["wire_start"].sort()[:_MOST_STEPS_TRIED]
    first, last = rows["start"][0], rows["start"][-1]
    return [0.0, *(onset - first for onset in onsets), attempts["wire_start"][-1] - last]


def _nearest(rows: pl.DataFrame, attempts: pl.DataFrame, offset: float) -> pl.DataFrame:
    return rows.with_columns(pl.col("start") + offset).join_asof(
        attempts, left_on="start", right_on="wire_start", strategy="nearest", tolerance=_NEAR_S
    )


def _misfit(rows: pl.DataFrame, attempts: pl.DataFrame, offset: float) -> float:
    """The mean seconds from a row to the nearest attempt, and from an attempt of those steps to a row."""
    distance = (pl.col("start") - pl.col("wire_start")).abs().fill_null(_NEAR_S).mean()
    placed = _nearest(rows.select("start"), attempts, offset)
    back = attempts.join(placed, on="step", how="semi", maintain_order="left").join_asof(
        placed.select("start"), left_on="wire_start", right_on="start", strategy="nearest", tolerance=_NEAR_S
    )
    return float(placed.select(distance).item() + (back.select(distance).item() or 0))
