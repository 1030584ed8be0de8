"""Who sent attempts to whom."""

import polars as pl

from sipcap._attempts.unread_entries import SIP_PORTS
from sipcap._facts.codes import TRANSPORTS, endpoint
from sipcap._facts.facts import Facts

_HOP = ["src", "dst", "dst_port", "transport", "first_hop"]


def count_hops(facts: Facts, tally: pl.LazyFrame) -> pl.DataFrame:
    """Attempts by sender and receiver, busiest first."""
    if not facts.totals["transactions"] and not facts.totals["skipped"].get("encrypted"):
        # A DUT that takes no connection is known only by its port.
        refused = facts.tables["failed_connections"].filter(pl.col("dst_port").is_in(SIP_PORTS))
        refused = refused.with_columns(transport=pl.lit(TRANSPORTS.index("tcp"), pl.UInt8))
        tally = pl.concat([tally, _counted(refused, True, False, "calls")])
    counted = tally.group_by(*_HOP, "kind").agg(pl.sum("len"), pl.min("start"), pl.sum("forwarded"))
    return busiest_first(counted.with_columns(to=endpoint("dst")).drop("dst", "dst_port").collect())


def busiest_first(hops: pl.DataFrame) -> pl.DataFrame:
    """The order can decide which nodes are the DUT, so no tie is left to chance."""
    ties = ["start", "to", "kind", "src", "transport", "first_hop"]
    return hops.sort("len", *ties, descending=[True, *(False for _ in ties)], maintain_order=True)


def tally_hops(tables: dict[str, pl.LazyFrame]) -> pl.LazyFrame:
    """Of a capture, or of one part of it: the tallies of parts add up."""
    first_hop = pl.col("depth") == 0
    onward = tables["request_legs"].filter(~first_hop)
    registers = pl.col("key").is_in(tables["registrations"].select("key").collect()["key"].implode())
    sources: list[tuple[pl.LazyFrame, pl.Expr | bool, str | bool, str]] = [
        (tables["legs"], first_hop, "forwarded", "calls"),
        (tables["registrations"], True, False, "registrations"),
        (tables["requests"], True, False, "requests"),
        (onward.filter(registers), False, "forwarded", "registrations"),
        (onward.filter(~registers), False, "forwarded", "requests"),
    ]
    return pl.concat(_counted(*source) for source in sources)


def _counted(rows: pl.LazyFrame, first_hop: pl.Expr | bool, forwarded: str | bool, kind: str) -> pl.LazyFrame:
    """The kind comes last, since grouping by text is slower."""
    hops = rows.with_columns(first_hop=first_hop, forwarded=forwarded)
    counted = hops.group_by(_HOP).agg(pl.len(), pl.min("start"), pl.sum("forwarded"))
    return counted.with_columns(kind=pl.lit(kind))
