"""Who sent attempts to whom."""

import polars as pl

from sipcap._attempts.unread_entries import SIP_PORTS
from sipcap._facts.codes import TRANSPORTS, endpoint
from sipcap._facts.facts import Facts


def count_hops(facts: Facts) -> pl.DataFrame:
    """Attempts by sender and receiver, busiest first."""
    tables, first_hop = facts.tables, pl.col("depth") == 0
    onward = tables["request_legs"].filter(~first_hop)
    registers = pl.col("key").is_in(tables["registrations"].select("key").collect()["key"].implode())
    parts: list[tuple[pl.LazyFrame, pl.Expr | bool, str | bool, str]] = [
        (tables["legs"], first_hop, "forwarded", "calls"),
        (tables["registrations"], True, False, "registrations"),
        (tables["requests"], True, False, "requests"),
        (onward.filter(registers), False, "forwarded", "registrations"),
        (onward.filter(~registers), False, "forwarded", "requests"),
    ]
    if not facts.totals["transactions"] and not facts.totals["skipped"].get("encrypted"):
        # A DUT that takes no connection is known only by its port.
        refused = tables["failed_connections"].filter(pl.col("dst_port").is_in(SIP_PORTS))
        refused = refused.with_columns(transport=pl.lit(TRANSPORTS.index("tcp"), pl.UInt8))
        parts.append((refused, True, False, "calls"))
    counted = pl.concat(_counted(*part) for part in parts)
    return counted.sort("len", "start", "to", descending=[True, False, False]).collect()


def _counted(rows: pl.LazyFrame, first_hop: pl.Expr | bool, forwarded: str | bool, kind: str) -> pl.LazyFrame:
    """The receiver and the kind come last, since grouping by wide values or by text is slower."""
    ends = ["src", "dst", "dst_port", "transport"]
    hops = rows.select(*ends, "start", first_hop=first_hop, forwarded=forwarded)
    counted = hops.group_by(*ends, "first_hop").agg(pl.len(), pl.min("start"), pl.sum("forwarded"))
    return counted.with_columns(to=endpoint("dst"), kind=pl.lit(kind)).drop("dst", "dst_port")
