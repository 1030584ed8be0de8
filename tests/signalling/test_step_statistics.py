"""Large steps are summed up in another way than small ones."""

import polars as pl
import pytest

from sipcap._attempts.statistics import by_step, read_stats, stats


@pytest.mark.parametrize("size", [10_000, 120_000])
def test_percentiles_are_nearest_ranks_in_steps_of_any_size(size):
    """Two steps overlap, among rows of no step. Their delays are 1 to `size` ms, and twice that."""
    ranks = pl.int_range(1, size + 1, eager=True).shuffle(seed=1).cast(pl.Float64)
    steps = [
        pl.DataFrame({"delay": ranks * factor, "time": pl.int_range(size, eager=True) + start}).with_columns(
            step=pl.lit(step, pl.Int32), unmeasured=pl.lit(None, pl.Float64)
        )
        for step, factor, start in [(1, 1, 0), (2, 2, size // 2), (None, 9, size // 3)]
    ]
    rows = by_step(pl.concat(steps).sort("time"), [*stats("delay"), *stats("unmeasured")])
    assert sorted(rows) == [1, 2]
    shares = {"p50": 5000, "p95": 9500, "p99": 9900, "p99_99": 9999, "max": 10_000}
    for step, row in rows.items():
        figures = read_stats(row, "delay")
        assert {name: figures[name] for name in shares} == {
            name: step * size * share // 10_000 for name, share in shares.items()
        }
        assert (figures["count"], figures["min"], figures["mean"]) == (size, step, step * (size + 1) / 2)
        assert set(read_stats(row, "unmeasured").values()) == {0, None}
