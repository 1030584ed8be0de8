"""Joins on an attempt's key. Keys are counted from 0, so a list does in less time and memory than a hash
join."""

import polars as pl

_COLUMNS_AT_ONCE = 8


def with_row_of_key(rows: pl.DataFrame, attempts: pl.DataFrame) -> pl.DataFrame:
    """A left join that keeps the order. `attempts` has each key once at the most."""
    if rows["key"].equals(attempts["key"]):
        return rows.hstack(attempts.drop("key").rechunk())
    highest = pl.concat([rows["key"], attempts["key"]]).to_frame().select(pl.max("key").fill_null(0)).item()
    places = pl.repeat(None, highest + 1, dtype=pl.UInt32, eager=True)
    places = places.scatter(attempts["key"], pl.int_range(attempts.height, dtype=pl.UInt32, eager=True))
    return rows.hstack(attempts.drop("key").rechunk()[places.gather(rows["key"].rechunk())])


def in_one_piece(rows: pl.LazyFrame) -> pl.DataFrame:
    """Statistics are twice as fast on it. A few columns at a time, it is never held twice."""
    names = rows.collect_schema().names()
    groups = (names[first : first + _COLUMNS_AT_ONCE] for first in range(0, len(names), _COLUMNS_AT_ONCE))
    pieces = (rows.select(group).collect(engine="in-memory").rechunk() for group in groups)
    return pl.DataFrame([column for piece in pieces for column in piece])
