"""What the DUT as a whole did with each attempt, from what each of its nodes did."""

import polars as pl

from sipcap._attempts.dut import Dut
from sipcap._facts.codes import endpoint
from sipcap._facts.keys import rechunked

# What holds at the DUT's way out, which is its deepest node's.
_AT_THE_WAY_OUT = ["forwarded", "beyond_ms", "failed_beyond", "refusal_relayed", "bye_failed_beyond"]


def handling(legs: pl.LazyFrame, dut: Dut) -> pl.DataFrame:
    """One row for each attempt that reached the DUT.

    `inside_ms` is the time in all of its nodes and `beyond_ms` the callee's. `server` is the deepest node
    that the attempt reached, and `node` the one that failed it or held it longest.
    """
    names = legs.collect_schema().names()
    way_out = [name for name in _AT_THE_WAY_OUT if name in names]
    of_calls = [name for name in ("swallowed", "bye_inside_ms") if name in names]
    at_dut = legs.filter(dut.receives()).select(
        "key", "depth", "start", "inside_ms", *way_out, *of_calls, server=endpoint("dst")
    )
    hops = at_dut.collect()
    if hops["key"].n_unique() == hops.height:
        return rechunked(hops.drop("depth", "start")).with_columns(node="server")
    first_in, last_out = pl.first("inside_ms") + pl.first("beyond_ms").fill_null(0), pl.last("beyond_ms")
    slowest = pl.col("server").get(pl.col("inside_ms").fill_null(0).arg_max())
    summed = {
        "swallowed": pl.col("swallowed").drop_nulls().first(),
        "bye_inside_ms": pl.when(pl.first("bye_inside_ms").is_not_null()).then(pl.sum("bye_inside_ms")),
    }
    return (
        hops.lazy()
        .sort("depth", "start", "server")
        .group_by("key")
        .agg(
            pl.col(*way_out, "server").last(),
            inside_ms=(first_in - last_out.fill_null(0)).clip(0),
            node=pl.when(pl.first("failed_beyond")).then(pl.last("server")).otherwise(slowest),
            **{name: summed[name] for name in of_calls},
        )
        .collect()
    )
