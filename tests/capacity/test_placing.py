"""A test of one step is placed in another way than one of several."""

import polars as pl
import pytest

from sipcap._load.plan import of_step, place_in

TIMES = pl.DataFrame({"time": [9, 10, 19, 20, 30, None]})


@pytest.mark.parametrize(
    ("stretches", "steps", "starts"),
    [
        ([], [None] * 6, [None] * 6),
        ([(10, 20)], [None, 1, 1, None, None, None], [None, 10, 10, None, None, None]),
        ([(10, 20), (20, 30)], [None, 1, 1, 2, None, None], [None, 10, 10, 20, None, None]),
    ],
)
def test_a_step_has_its_start_but_not_its_end(stretches, steps, starts):
    placed = TIMES.select(step=place_in(pl.col("time"), stretches))
    placed = placed.with_columns(start=of_step(start for start, _ in stretches))
    assert placed.schema == {"step": pl.Int32, "start": pl.Int64}
    assert placed.to_dict(as_series=False) == {"step": steps, "start": starts}
