"""Failures that an attempt's outcome does not show: after its answer, before its retry, or before it was
sent."""

import polars as pl

from sipcap._attempts.connections import Secured
from sipcap._attempts.dut import Dut
from sipcap._facts.codes import TRANSPORTS, Fault, endpoint, fault_is
from sipcap._facts.facts import Facts
from sipcap._tuning import MINOR_SHARE, NEARLY_ALL

OVER_TCP = pl.col("transport").is_in([TRANSPORTS.index(name) for name in ("tcp", "ws", "tls", "wss")])


def _rare(rows: pl.LazyFrame, wanted: pl.Expr) -> pl.LazyFrame:
    """Where no row is wanted, no other column is read."""
    return rows.filter(wanted) if rows.select(wanted.any()).collect().item() else rows.clear()


def with_retries(attempts: pl.DataFrame, legs: pl.LazyFrame, dut: Dut) -> pl.DataFrame:
    """`retried_from` is the node of the DUT that failed an attempt which then went to another."""
    failed = _rare(legs, pl.col("retried_elsewhere")).filter(dut.receives()).sort("start", "depth")
    nodes = failed.group_by("key").agg(retried_from=endpoint("dst").first()).collect()
    if nodes.is_empty():
        return attempts.with_columns(retried_from=pl.lit(None, pl.Int64))
    return attempts.join(nodes, on="key", how="left", maintain_order="left")


def after_answer(facts: Facts, calls: pl.DataFrame, dut: Dut) -> pl.DataFrame:
    """One row for each answered call that then went wrong, with the `fault`, its `time` and its `node`.

    `may_be_scripted` marks an early hang-up by the far end, which only its rise with load shows to be one.
    """
    at_dut = dut.receives()
    # A callee may hang up whenever it likes.
    legs = _rare(facts.tables["legs"], pl.col("fault").is_not_null()).filter(
        at_dut | ~fault_is(Fault.HUNG_UP)
    )
    faults = (
        legs.select("key", "fault", "forwarded", time="fault_time", node=endpoint("dst"), beyond=~at_dut)
        .sort("beyond", "time", "node")
        .unique("key", keep="first")
        .collect()
    )
    hung_up = fault_is(Fault.HUNG_UP)
    usual_s, by_habit = _usual_length(calls, faults.filter(hung_up), facts.last_time)
    lasted_s = (pl.col("time") - pl.col("start")) / 1e9 - pl.col("final_ms") / 1e3
    return (
        faults.join((calls if faults.height else calls.clear()).select("key", "start", "final_ms"), on="key")
        .filter(~hung_up | (lasted_s < NEARLY_ALL * usual_s))
        .with_columns(may_be_scripted=hung_up & (~pl.col("forwarded") | by_habit))
        .drop("forwarded", "start", "final_ms")
    )


def _usual_length(calls: pl.DataFrame, hung_up: pl.DataFrame, capture_end: int) -> tuple[float, bool]:
    """How long calls are meant to last, and whether it is the DUT's part to end them, as an IVR's is."""
    if hung_up.is_empty():
        return 0.0, False
    up_s = (capture_end - pl.col("start")) / 1e9 - pl.col("final_ms") / 1e3
    answered = calls.filter(pl.col("final_status") < 300).select(
        "key", "sdt_s", length=pl.coalesce("sdt_s", up_s)
    )
    others = answered.join(hung_up, on="key", how="anti")
    by_habit = others.height < MINOR_SHARE * answered.height
    ended = others.drop_nulls("sdt_s")
    length = (
        answered["sdt_s"].quantile(NEARLY_ALL)
        if by_habit
        else (ended if ended.height else others)["length"].quantile(0.5)
    )
    return length or 0.0, by_habit


def failed_connections(
    facts: Facts, dut: Dut, tables: list[str], secured: Secured | None
) -> tuple[str, pl.DataFrame]:
    """The connections that the DUT refused or ignored, with TLS's stand-ins, and the table of the
    attempts that they were for.

    Only senders that use TCP count: one that falls back to UDP has lost nothing (RFC 3261 §18.1.1).
    """
    failed = facts.tables["failed_connections"].filter(dut.receives()).collect()
    rows = failed.select(
        "start",
        "src",
        "outcome",
        node=endpoint("dst"),
        **dict.fromkeys(["first_response_ms", "settled_ms"], pl.lit(None, pl.Float64)),
    )
    stand_ins = secured.stand_ins if secured else rows.clear()
    if stand_ins.is_empty() and (failed.is_empty() or not facts.totals["transactions"]):
        return tables[0], rows
    senders = {
        name: facts.tables[name].filter(OVER_TCP & dut.receives()).select("src").collect() for name in tables
    }
    busiest = max(tables, key=lambda name: senders[name].height)
    if stand_ins.height and senders[busiest].is_empty():
        # Nothing says what they carried, so they are requests of no known method.
        return tables[-1], pl.concat([rows, stand_ins])
    known = rows.join(senders[busiest], on="src", how="semi")
    # A generator with an address for each user is never seen to send anything from one that was refused.
    many = senders[busiest]["src"].n_unique() > NEARLY_ALL * senders[busiest].height > 1
    return busiest, pl.concat([rows if many else known, stand_ins])
