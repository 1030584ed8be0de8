"""Joining and ordering by an attempt's key, beside polars' own join and sort."""

import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sipcap._facts.keys import in_one_piece, in_order_of_key, with_row_of_key


def keyed(keys, name):
    return pl.DataFrame({"key": pl.Series(keys, dtype=pl.UInt32)}).with_row_index(name)


@pytest.mark.parametrize("count", [0, 1, 200])
@pytest.mark.parametrize("keyless", [0, 3])
def test_attempts_come_in_the_order_of_a_stable_sort(count, keyless):
    rng = random.Random(count)
    keys = [*rng.sample(range(500), count), *[None] * keyless]
    rng.shuffle(keys)
    attempts = keyed(keys, "place")
    assert_frame_equal(in_order_of_key(attempts), attempts.sort("key", maintain_order=True))


@pytest.mark.parametrize("count", [0, 1, 200])
def test_rows_get_what_a_left_join_gives(count):
    rng = random.Random(count)
    rows, attempts = keyed(rng.choices(range(600), k=300), "row"), keyed(rng.sample(range(500), count), "own")
    joined = rows.join(attempts, on="key", how="left", maintain_order="left")
    assert_frame_equal(with_row_of_key(rows, attempts), joined)


@pytest.mark.parametrize("keys", [range(6), [4, 9, 0]], ids=["the-same-keys", "other-keys"])
def test_the_pieces_of_a_captures_parts_stay_as_they_are(keys):
    rows = pl.concat([keyed([0, 1], "row"), keyed([2], "row"), keyed([3, 4, 5], "row")], rechunk=False)
    attempts = keyed(keys, "own")
    joined = with_row_of_key(rows, attempts)
    assert [column.chunk_lengths() for column in joined] == [[2, 1, 3]] * 3
    assert_frame_equal(joined, rows.join(attempts, on="key", how="left", maintain_order="left"))


def test_a_table_in_one_piece_keeps_its_values_and_the_types_of_its_blank_columns():
    columns = {f"c{n}": pl.Series([n, None], dtype=pl.Int64) for n in range(10)}
    piece = pl.DataFrame(columns | {"blank": pl.Series([None, None], dtype=pl.Float32)})
    rows = pl.concat([piece, piece], rechunk=False)
    whole = in_one_piece(rows.lazy())
    assert_frame_equal(whole, rows)
    assert set(whole.n_chunks("all")) == {1}
