"""Joins on an attempt's key. Keys are counted from 0, so a list does in less time and memory than a hash
join."""

from itertools import accumulate, pairwise

import polars as pl

_COLUMNS_AT_ONCE = 8


def with_row_of_key(rows: pl.DataFrame, attempts: pl.DataFrame) -> pl.DataFrame:
    """A left join that keeps the order. `attempts` has each key once at the most."""
    others = attempts.drop("key").rechunk()
    if not rows["key"].equals(attempts["key"]):
        others = others[_places(attempts["key"], rows["key"]).gather(rows["key"].rechunk())]
    # Were its columns not cut at the same rows, polars would copy them all.
    ends = accumulate(rows["key"].chunk_lengths(), initial=0)
    return rows.hstack(pl.concat([others[first:stop] for first, stop in pairwise(ends)], rechunk=False))


def in_order_of_key(attempts: pl.DataFrame) -> pl.DataFrame:
    """Each key is there once at the most. Those without one come first."""
    keyless = attempts["key"].is_null()
    if keyless.any():
        return pl.concat([attempts.filter(keyless), in_order_of_key(attempts.filter(~keyless))], rechunk=True)
    return attempts.rechunk()[_places(attempts["key"]).drop_nulls()]


def _places(keys: pl.Series, *others: pl.Series) -> pl.Series:
    """For each key up to the highest of all these, its place in `keys` or null."""
    highest = pl.concat([keys, *others]).to_frame().select(pl.first().max().fill_null(0)).item()
    places = pl.repeat(None, highest + 1, dtype=pl.UInt32, eager=True)
    return places.scatter(keys, pl.int_range(len(keys), dtype=pl.UInt32, eager=True))


def in_one_piece(rows: pl.LazyFrame) -> pl.DataFrame:
    """Statistics are twice as fast on it. A few columns at a time, it is never held twice."""
    names = rows.collect_schema().names()
    groups = (names[first : first + _COLUMNS_AT_ONCE] for first in range(0, len(names), _COLUMNS_AT_ONCE))
    pieces = (rows.select(group).collect(engine="in-memory") for group in groups)
    return pl.DataFrame([column for piece in pieces for column in rechunked(piece)])


def rechunked(rows: pl.DataFrame) -> pl.DataFrame:
    """Each column in one piece. One without any value is made anew, since then it takes no memory."""
    blanks = [column.clear(rows.height) for column in rows if not column.count()]
    return rows.with_columns(blanks).rechunk()
