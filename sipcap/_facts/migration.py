"""Brings the facts that an earlier release saved into today's form."""

import polars as pl

from sipcap import _engine


def migrated(tables: dict[str, pl.LazyFrame], schema: int) -> dict[str, pl.LazyFrame]:
    """What an earlier engine did not record is empty, null or false.

    Schema 2 lacks a connection's `unread_request_ms`. Null there is read as a request that came at once.
    """
    if schema == 1:
        tables = tables | {"request_legs": _registration_legs(tables["registrations"])}
    today = {name: pl.DataFrame(rows).lazy() for name, rows in _engine.empty_tables()}
    return {name: _shaped_like(empty, tables.get(name, empty)) for name, empty in today.items()}


def _shaped_like(empty: pl.LazyFrame, table: pl.LazyFrame) -> pl.LazyFrame:
    saved, wanted = table.collect_schema(), empty.collect_schema()
    lacking = (
        pl.lit(False if dtype == pl.Boolean else None, dtype).alias(name)
        for name, dtype in wanted.items()
        if name not in saved
    )
    return table.with_columns(lacking).select(pl.col(name).cast(dtype) for name, dtype in wanted.items())


def _registration_legs(registrations: pl.LazyFrame) -> pl.LazyFrame:
    """Schema 1 kept a forwarded registration's second hop in its own row."""
    forwarded = registrations.drop_nulls("next")
    first = forwarded.select(
        *("key", "start", "src", "dst", "dst_port", "transport", "beyond_ms", "failed_beyond"),
        depth=0,
        forwarded=True,
        inside_ms=(pl.col("final_ms") - pl.col("caller_ms") - pl.col("beyond_ms")).clip(0),
    )
    second = forwarded.select(
        *("key", "start", "transport"),
        src="dst",
        dst="next",
        dst_port="next_port",
        depth=1,
        forwarded=False,
        failed_beyond=False,
        inside_ms=pl.col("beyond_ms").cast(pl.Float64),
    )
    return pl.concat([first, second], how="diagonal")
