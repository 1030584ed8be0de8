"""The times of attempts on their way from polars to the search for steps."""

import struct

import polars as pl
import pytest

from sipcap import _engine


@pytest.mark.parametrize(("first", "stop"), [(0, 5), (1, 4), (2, 2)])
def test_a_slice_of_several_chunks_gives_its_own_values(first, stop):
    values = [0.5, 1.5, 2.5, 3.5, 4.5]
    column = pl.concat([pl.Series(values[:2]), pl.Series(values[2:])], rechunk=False)
    expected = struct.pack(f"{stop - first}d", *values[first:stop])
    assert _engine.float_bytes(column[first:stop].to_frame()) == expected


@pytest.mark.parametrize("values", [[1.0, None], [1, 2]])
def test_a_column_of_anything_but_floats_is_refused(values):
    with pytest.raises(ValueError, match="Float64, without nulls"):
        _engine.float_bytes(pl.Series(values).to_frame())
