"""Large steps are summed up in another way than small ones."""

import polars as pl
import pytest

from sipcap._attempts.statistics import by_groups, by_step, read_stats, stats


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


@pytest.mark.parametrize("nodes", [2, 8], ids=["few-nodes", "too-mixed-to-read-apart"])
def test_large_groups_that_lie_among_each_other_keep_their_own_rows(nodes):
    """Rows go to the nodes in turn. Node n's delays in step s are 1 to `size` ms, times n + 10 s."""
    size, index = 60_000, pl.int_range(pl.len())
    rows = pl.DataFrame({"row": pl.int_range(2 * nodes * size, eager=True)}).select(
        node=index % nodes, step=index // (nodes * size) + 1, rank=index // nodes % size + 1
    )
    rows = rows.with_columns(delay=(pl.col("rank") * (pl.col("node") + 10 * pl.col("step"))).cast(pl.Float64))
    found = by_groups(rows, ["node", "step"], stats("delay"))
    assert {group: (row["delay.count"], row["delay.p95"]) for group, row in found.items()} == {
        (node, step): (size, 57_000 * (node + 10 * step)) for node in range(nodes) for step in (1, 2)
    }
