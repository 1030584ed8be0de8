"""The public table of connections."""

import polars as pl

from sipcap._analysis import Analysis
from sipcap._attempts.connections import HANDSHAKE_MS, listed_connections
from sipcap._facts.codes import ENDINGS, UNREAD_REASONS, named
from sipcap._load.plan import step_of

_VERSIONS = {0x0300: "SSL 3.0", 0x0301: "TLS 1.0", 0x0302: "TLS 1.1", 0x0303: "TLS 1.2", 0x0304: "TLS 1.3"}


def connections_table(analysis: Analysis) -> pl.LazyFrame:
    hosts = analysis.facts.totals["hosts"]
    rows = listed_connections(analysis.facts, analysis.dut).sort("start", "frame")
    return rows.select(
        pl.col("start").cast(pl.Datetime("ns", "UTC")),
        "frame",
        step_of(pl.col("start"), analysis.plan.steps).alias("step"),
        *(named("src", hosts), "src_port", named("dst", hosts), "dst_port", "tcp_ms", "tls"),
        handshake_ms=HANDSHAKE_MS,
        server_handshake_ms="server_ms",
        version=pl.col("version").replace_strict(_VERSIONS, default=None, return_dtype=pl.String),
        suite="suite",
        resumed="resumed",
        ending=named("ending", ENDINGS),
        duration_s=pl.col("ended_ms") / 1e3,
        decrypted=pl.when("tls").then("decrypted"),
        unread=named("unread", UNREAD_REASONS),
    )
