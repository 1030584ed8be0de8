"""RTP streams: which ones the DUT sent, what it did to them, and how they would sound."""

from typing import Any

import polars as pl

from sipcap._attempts.attempts import SUCCEEDED, Attempts
from sipcap._attempts.dut import Dut
from sipcap._attempts.statistics import read_stats, share_pct, stats
from sipcap._facts.facts import Facts

# Ie and Bpl of ITU-T G.113 Appendix I; G.711 with packet loss concealment.
_IMPAIRMENTS = {"PCMU": (0, 25.1), "PCMA": (0, 25.1), "G729": (11, 19), "G729A": (11, 19), "G723": (15, 16.1)}
# A shorter call may end before its media has begun.
_SHORTEST_CALL_S = 0.5

STREAM_FIGURES = [
    pl.len().alias("streams"),
    pl.col("packets", "lost", "duplicates").cast(pl.Int64).sum(),
    *stats("mean_jitter_ms"),
    *stats("max_delta_ms"),
]


def gather_streams(facts: Facts, dut: Dut, attempts: Attempts) -> pl.DataFrame:
    """Each stream beside the one that a relay made it from, whose columns start with `in_`."""
    figures = ["dst", "end", "packets", "lost", "mean_jitter_ms"]
    streams = facts.tables["streams"].drop("call_id").collect()
    calls = attempts.calls.clear() if streams.is_empty() else attempts.calls
    sources = streams.select(pl.col("stream").alias("upstream"), pl.col(figures).name.prefix("in_"))
    handled = calls.select("key", ends_at_dut=~pl.col("forwarded"), reached=pl.col("forwarded").is_not_null())
    relayed = pl.col("upstream").is_not_null() & pl.col("reached")
    # On one machine an address tells nothing, and a relay may have another address than its proxy.
    by_address = pl.col("src").is_in(dut.hosts) & (pl.col("src") != pl.col("dst"))
    answers_itself = pl.col("ends_at_dut") & ~pl.col("forward") & pl.col("src").is_in(dut.hosts)
    # RTCP shows the round trip from the capture point to a receiver, so the path's is that of both ends.
    ends = ["key", "src", "src_port", "dst", "dst_port"]
    back = streams.drop_nulls("rtcp_rtt_ms").group_by(ends).agg(sender_rtt_ms=pl.mean("rtcp_rtt_ms"))
    opposite = ["key", "dst", "dst_port", "src", "src_port"]
    return (
        streams.join(back, left_on=ends, right_on=opposite, how="left", nulls_equal=True)
        .join(sources, on="upstream", how="left")
        .join(handled, on="key", how="left")
        .with_columns(from_dut=(relayed | by_address | answers_itself).fill_null(False))
        .with_columns(
            passes_dut=pl.col("from_dut")
            | (pl.col("dst").is_in(dut.hosts) & (pl.col("src") != pl.col("dst")))
        )
    )


def loss_pct() -> pl.Expr:
    return 100 * pl.col("lost") / (pl.col("packets") - pl.col("duplicates") + pl.col("lost"))


def mos() -> pl.Expr:
    """An estimate by G.107's E-model for random loss. Delay counts only where RTCP shows the round trip."""
    codec, loss = pl.col("codec").str.to_uppercase(), loss_pct()
    impairment, robustness = (
        codec.replace_strict({name: float(pair[i]) for name, pair in _IMPAIRMENTS.items()}, default=None)
        for i in (0, 1)
    )
    one_way = pl.sum_horizontal("rtcp_rtt_ms", "sender_rtt_ms") / 2
    delay = 0.024 * one_way + 0.11 * (one_way - 177.3).clip(0)  # Cole and Rosenbluth
    r = (93.2 - delay - impairment - (95 - impairment) * loss / (loss + robustness)).clip(0, 100)
    return (1 + 0.035 * r + 7e-6 * r * (r - 60) * (100 - r)).clip(1, 4.5)


def expects_audio(capture_has_media: bool, capture_end: int) -> pl.Expr:
    if not capture_has_media:
        return pl.lit(False)
    up_s = (capture_end - pl.col("start")) / 1e9 - pl.col("final_ms") / 1e3
    lasted = pl.coalesce("sdt_s", up_s) >= _SHORTEST_CALL_S
    return (SUCCEEDED & pl.col("expects_audio") & lasted).fill_null(False)


def audio(expected: pl.Expr) -> pl.Expr:
    both, one_way, none = _heard(expected)
    return (
        pl.when(both)
        .then(pl.lit("both"))
        .when(one_way)
        .then(pl.lit("one_way"))
        .when(none)
        .then(pl.lit("none"))
    )


def _heard(expected: pl.Expr) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """Both ways, one way, and not at all."""
    forward, backward = pl.col("forward_hops"), pl.col("backward_hops")
    even = forward == backward
    return SUCCEEDED & even & (forward > 0), expected & ~even, expected & even & (forward == 0)


def audio_figures(expected: pl.Expr) -> list[pl.Expr]:
    _, one_way, none = _heard(expected)
    return [
        one_way.sum().alias("one_way_calls"),
        none.sum().alias("no_media_calls"),
        pl.when(one_way).then("start").min().alias("first_one_way"),
    ]


def describe_media(streams: dict[str, Any], calls: dict[str, Any]) -> dict[str, Any]:
    packets, lost, first = streams.get("packets", 0), streams.get("lost", 0), calls.get("first_one_way")
    return {
        "streams": streams.get("streams", 0),
        "packets": packets,
        "lost": lost,
        "loss_pct": share_pct(lost, packets - streams.get("duplicates", 0) + lost),
        "mean_jitter_ms": read_stats(streams, "mean_jitter_ms"),
        "max_delta_ms": read_stats(streams, "max_delta_ms"),
        "one_way_calls": calls.get("one_way_calls", 0),
        "no_media_calls": calls.get("no_media_calls", 0),
        "first_one_way_time": None if first is None else first / 1e9,
    }
