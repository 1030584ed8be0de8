"""Connections to the DUT as load: an attempt that opens its own begins with its SYN, read or not."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sipcap._attempts.dut import Dut
from sipcap._attempts.statistics import read_stats, stats
from sipcap._attempts.unread_entries import SIP_PORTS
from sipcap._facts.codes import ENDINGS, OUTCOMES, UNREAD_REASONS, Outcome, endpoint
from sipcap._facts.facts import Facts
from sipcap._tuning import JUDGED_ATTEMPTS, NEARLY_ALL, PACING_ERROR

# A REGISTER, an INVITE and a BYE, each sent again after a challenge, and two ACKs.
_REQUESTS_OF_ONE_ATTEMPT = 8
_ENDS = ["src", "src_port", "dst", "dst_port"]

HANDSHAKE_MS = pl.col("ready_ms") - pl.col("hello_ms")
# Its key log has good secrets for one direction only.
HALF_READ = pl.col("decrypted") & pl.col("unread").is_in(
    [UNREAD_REASONS.index(reason) for reason in ("no_key", "wrong_key")]
)


def ended_by(*endings: str) -> pl.Expr:
    return pl.col("ending").is_in([ENDINGS.index(ending) for ending in endings])


@dataclass(frozen=True)
class Secured:
    """What the TLS connections to the DUT say of the load."""

    # The `key` of each attempt that opened a connection, and when: `connected`.
    openers: pl.DataFrame
    # Connections that stand for an attempt each, since their handshake failed or their SIP is unread.
    stand_ins: pl.DataFrame
    # Of both of those: `start`, `node`, and the `total` time with the `dut`'s part of it.
    handshakes: pl.DataFrame
    # Connections that the DUT ended with an alert: `start`, `node`, and whether each is a `stand_in`.
    alerts: pl.DataFrame
    unread_stand_ins: int = 0
    # So much was sent unread, or answered unread, that the load or its fate is unknown.
    load_is_hidden: bool = False


def secure_connections(facts: Facts, dut: Dut, tables: list[str]) -> Secured | None:
    rows = facts.tables["connections"].filter(pl.col("tls") & dut.receives()).sort("start").collect()
    if rows.is_empty():
        return None
    openers = _openers(facts, rows.filter("decrypted", "opened"), tables)
    failed = _failed(facts, rows)
    others = rows.join(failed, on=["frame", *_ENDS], how="anti")
    unread = others.filter(~pl.col("decrypted") & pl.col("unread").is_not_null())
    timed_whole = pl.col("opened") & pl.col("ready_ms").is_not_null()
    # The SYN of a connection that was opened ahead says nothing of when its attempt was made.
    prompt = (pl.col("unread_request_ms") - pl.col("ready_ms") < facts.reading.t1_ns / 1e6).fill_null(True)
    brief = unread.filter(timed_whole & prompt & (pl.col("unread_requests") <= _REQUESTS_OF_ONE_ATTEMPT))
    read = facts.tables["transactions"].filter(dut.receives()).select(pl.len()).collect().item()
    # Where the readable attempts share connections, a brief connection is no measure of one.
    attempts = sum(facts.tables[n].filter(dut.receives()).select(pl.len()).collect().item() for n in tables)
    one_each = (
        brief.height >= JUDGED_ATTEMPTS
        and _unread_requests(brief) >= NEARLY_ALL * _unread_requests(unread)
        and (2 * openers.height >= attempts or attempts < PACING_ERROR * brief.height)
    )
    brief = brief.filter(pl.col("unread_requests") > 0 if one_each else False)
    hidden = _unread_requests(others) - _unread_requests(brief) + _answered_unread(facts, rows)
    stand_ins = pl.concat([brief.with_columns(outcome=_code(Outcome.SUCCEEDED)), failed])
    timed = pl.concat(part.select(rows.columns) for part in (openers, brief)).drop_nulls("ready_ms")
    return Secured(
        openers.select("key", connected="start"),
        stand_ins.select(
            "start",
            "src",
            "outcome",
            node=endpoint("dst"),
            first_response_ms="ready_ms",
            settled_ms=pl.coalesce("ready_ms", "ended_ms"),
        ),
        timed.select(
            "start",
            node=endpoint("dst"),
            total="ready_ms",
            dut=(pl.col("server_ms") + pl.col("tcp_ms").fill_null(0)).clip(0, pl.col("ready_ms")),
        ),
        pl.concat(
            part.filter(ended_by("server_alert")).select(
                "start", node=endpoint("dst"), stand_in=part is failed
            )
            for part in (failed, others)
        ),
        brief.height,
        hidden >= JUDGED_ATTEMPTS and hidden > PACING_ERROR * (read + _unread_requests(brief)),
    )


def _unread_requests(connections: pl.DataFrame) -> int:
    return int(connections["unread_requests"].cast(pl.Int64).sum())


def _answered_unread(facts: Facts, rows: pl.DataFrame) -> int:
    if (half := rows.filter(HALF_READ)).is_empty():
        return 0
    unanswered = facts.tables["transactions"].filter(pl.col("first_response_ms").is_null())
    return int(unanswered.join(half.lazy(), on=_ENDS, how="semi").select(pl.len()).collect().item())


def _code(outcome: Outcome) -> pl.Expr:
    return pl.lit(OUTCOMES.index(outcome), pl.UInt8)


def _openers(facts: Facts, connections: pl.DataFrame, tables: list[str]) -> pl.DataFrame:
    """Each connection whose first attempt followed within T1. One that was opened ahead is no part of it."""
    attempts = pl.concat(facts.tables[name].select("key", *_ENDS, sent="start") for name in tables)
    linked = connections.lazy().join_asof(
        attempts.sort("sent", "key"),
        left_on="start",
        right_on="sent",
        by=_ENDS,
        strategy="forward",
        check_sortedness=False,
    )
    prompt = pl.col("sent") - pl.col("start") - pl.col("ready_ms") * 1e6 < facts.reading.t1_ns
    return linked.filter(prompt).sort("start").unique("key", keep="last", maintain_order=True).collect()


def _failed(facts: Facts, rows: pl.DataFrame) -> pl.DataFrame:
    """Handshakes that the DUT ended or left waiting. A client that gives up within T1 was only probing."""
    t1_ms = facts.reading.t1_ns / 1e6
    watched_ms = (facts.last_time - pl.col("start")) / 1e6
    waiting = pl.col("awaits_server") & pl.col("tcp_ms").is_not_null()
    outcome = (
        pl.when(ended_by("server_alert") | waiting & ended_by("server_closed", "server_reset"))
        .then(_code(Outcome.UNREACHABLE))
        .when(waiting & ended_by("client_closed", "client_reset") & (pl.col("ended_ms") >= t1_ms))
        .then(_code(Outcome.TIMEOUT))
        .when(waiting & ended_by("open"))
        .then(
            pl.when(watched_ms >= 64 * t1_ms)
            .then(_code(Outcome.TIMEOUT))
            .otherwise(_code(Outcome.INCOMPLETE))
        )
    )
    whole = pl.col("unread").is_null()
    unfinished = rows.filter(whole & pl.col("ready_ms").is_null() & pl.col("hello_ms").is_not_null())
    # In TLS 1.3 a server can refuse a client's certificate only after the client has finished.
    at_once = pl.col("ended_ms") - pl.col("ready_ms") < t1_ms
    nothing_hidden = whole | (pl.col("unread_requests") == 0)
    closed = nothing_hidden & ended_by("server_closed", "server_reset") | ended_by("server_alert")
    turned_away = rows.lazy().filter(at_once & closed)
    unused = turned_away.join(facts.tables["transactions"].select(_ENDS), on=_ENDS, how="anti").collect()
    return pl.concat(
        [
            unfinished.with_columns(outcome=outcome).drop_nulls("outcome"),
            unused.with_columns(outcome=_code(Outcome.UNREACHABLE)),
        ]
    )


def listed_connections(facts: Facts, dut: Dut) -> pl.LazyFrame:
    """Those that carry TLS, or go where SIP does."""
    rows = facts.tables["connections"]
    if rows.head(1).collect().is_empty():
        return rows
    servers = facts.tables["transactions"].filter(pl.col("transport") > 0).select(endpoint("dst").unique())
    to_sip = endpoint("dst").is_in(servers.collect().to_series().implode()) | pl.col("dst_port").is_in(
        SIP_PORTS
    )
    return rows.filter(pl.col("tls") | dut.receives() | to_sip)


def connection_samples(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.with_columns(handshake_ms=HANDSHAKE_MS)


CONNECTION_FIGURES = [
    pl.col("opened", "tls", "decrypted", "resumed").sum(),
    ended_by("refused").sum().alias("refused"),
    pl.col("ready_ms").count().alias("handshakes"),
    *stats("tcp_ms"),
    *stats("handshake_ms"),
]


def describe_connections(row: dict[str, Any]) -> dict[str, Any]:
    counts = ["opened", "refused", "tls", "decrypted", "handshakes", "resumed"]
    return {name: row.get(name) or 0 for name in counts} | {
        name: read_stats(row, name) for name in ("tcp_ms", "handshake_ms")
    }
