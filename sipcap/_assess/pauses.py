"""Pauses in the DUT's streams that are no silence.

A relay that drops packets and numbers the rest anew looks like a sender that paused. Only a count tells:
against the stream's source, or else against the pace that such streams keep at the lightest load.
"""

import polars as pl

from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Step, of_step
from sipcap._tuning import FEWEST_ATTEMPTS, NEARLY_ALL

# Half the shortest usual interval between packets.
_PAUSE_MS = 5
# So many packets can be inside a relay at the edge of a count; more where talkspurts begin and end there.
_IN_TRANSIT, _IN_TRANSIT_WITH_SILENCE = 2, 6
# Text and video have no steady pace.
_AUDIO_CLOCKS_HZ = (8000, 48_000)
# Streams off their pace, and packets short of it, are too few to fail a step under this share.
_STRAY_SHARE = 0.01
_ALIKE = ["codec", "in_codec", "forward", "reoffered"]


def with_dropped_packets(
    facts: Facts, steps: list[Step], streams: pl.DataFrame, seconds: pl.LazyFrame, stretches: pl.DataFrame
) -> pl.DataFrame:
    """Adds what a relay dropped unseen to `lost` and `max_delta_ms`. `unexplained` counts the packets that
    are missing from a stream whose source is not in the capture."""
    sent = _beside_sources(streams)
    if not sent.select((pl.col("paused") | pl.col("slower")).any()).item():
        return stretches.with_columns(unexplained=0)
    found = _missing(_counted(_with_spans(facts, sent), seconds), steps)
    missing, relayed = pl.col("missing").fill_null(0), pl.col("upstream").is_not_null()
    return (
        stretches.join(found, on=["stream", "step"], how="left")
        .with_columns(
            pl.col("lost") + missing * relayed,
            pl.max_horizontal("max_delta_ms", pl.when(relayed).then("gap_ms")),
            unexplained=missing * ~relayed,
        )
        .drop("missing", "gap_ms")
    )


def _beside_sources(streams: pl.DataFrame) -> pl.DataFrame:
    every = streams.select(
        *(
            "stream",
            "upstream",
            "key",
            "from_dut",
            "forward",
            "start",
            "end",
            "codec",
            "clock_hz",
            "max_gap_ms",
        ),
        paused=(pl.col("max_gap_ms") - pl.col("max_delta_ms").fill_null(0) > _PAUSE_MS).fill_null(False),
        numbered=pl.col("packets") + pl.col("lost"),
        plain=(pl.col("duplicates") == 0) & (pl.col("dtmf_events") == 0),
    ).with_columns(pace=(pl.col("numbered") - 1) / (pl.col("end") - pl.col("start")))
    of_source = pl.col("start", "end", "codec", "paused", "numbered", "plain", "pace").name.prefix("in_")
    return (
        every.filter(pl.col("from_dut") & pl.col("clock_hz").is_between(*_AUDIO_CLOCKS_HZ))
        .join(every.select(of_source, upstream="stream"), on="upstream", how="left")
        .with_columns(
            pl.col("in_paused").fill_null(False),
            slower=pl.col("pace") < (1 - _STRAY_SHARE) * pl.col("in_pace"),
        )
    )


def _with_spans(facts: Facts, sent: pl.DataFrame) -> pl.LazyFrame:
    """The whole seconds after the answer in which both streams ran, and whether the call was changed."""
    calls = facts.tables["calls"].select(
        "key", answered=pl.col("start") + (1e6 * pl.col("final_ms")).cast(pl.Int64)
    )
    offers = [number for number, name in enumerate(facts.totals["methods"]) if name in ("INVITE", "UPDATE")]
    offered = facts.tables["transactions"].filter(pl.col("method").is_in(offers)).group_by("key")
    return (
        sent.lazy()
        .join(calls, on="key", how="left")
        .join(offered.agg(last_offer=pl.max("start")), on="key", how="left")
        .with_columns(
            first=pl.max_horizontal("start", "in_start", "answered") // SECOND + 1,
            last=pl.min_horizontal("end", "in_end") // SECOND - 1,
            reoffered=(pl.col("last_offer") > pl.col("answered")).fill_null(False),
        )
    )


def _counted(sent: pl.LazyFrame, seconds: pl.LazyFrame) -> pl.DataFrame:
    """By stream and step: the packets that it numbered, and those of its source or else the seconds."""
    second = pl.col("second").cast(pl.Int64)
    sent = sent.collect().lazy()

    def count(whose: str, prefix: str) -> pl.LazyFrame:
        spans = sent.select("first", "last", "stream", counted=whose)
        rows = seconds.rename({"stream": "counted"}).join(spans, on="counted")
        numbered = pl.col("packets").cast(pl.Int64) + pl.col("lost")
        return (
            rows.filter(second.is_between("first", "last"))
            .group_by("stream", "step")
            .agg(numbered.sum().alias(f"{prefix}count"), pl.max("packets").alias(f"{prefix}peak"))
        )

    edges = seconds.group_by("step").agg(step_first=second.min(), step_last=second.max())
    # On hold a DUT may rightly pass nothing on, and it may drop duplicates and take out telephone events.
    copied = (
        (pl.col("codec") == pl.col("in_codec"))
        & (pl.col("peak").max().over("stream") >= NEARLY_ALL * pl.col("in_peak").max().over("stream"))
        & pl.col("in_plain")
        & ~pl.col("reoffered")
    )
    return (
        count("stream", "")
        .join(count("upstream", "in_"), on=["stream", "step"], how="left")
        .join(sent, on="stream")
        .join(edges, on="step")
        .with_columns(
            seconds=pl.min_horizontal("last", "step_last") - pl.max_horizontal("first", "step_first") + 1,
            copied=copied.fill_null(False),
        )
        .with_columns(basis=pl.when(pl.col("upstream").is_null()).then("seconds").otherwise("in_count"))
        .filter(pl.col("basis") > 0)
        .collect()
    )


def _missing(counts: pl.DataFrame, steps: list[Step]) -> pl.DataFrame:
    """A stream that is no plain copy is held to the lightest load's pace, if there all its like kept one."""
    load = of_step([round(1000 * step.offered_load) for step in steps])
    lightest, copied, count = pl.col("lightest"), pl.col("copied"), pl.col("count")
    usual = (count / pl.col("basis")).filter(lightest).median().over(_ALIKE)
    own_pause = pl.col("paused") & ~pl.col("in_paused")
    slack = pl.when("in_paused").then(_IN_TRANSIT_WITH_SILENCE).otherwise(_IN_TRANSIT * ~(copied & own_pause))
    short = pl.col("due") - count
    on_pace = (short.abs() <= slack).filter(lightest)
    regular = (on_pace.len() >= FEWEST_ATTEMPTS) & (on_pace.mean() >= 1 - _STRAY_SHARE)
    # What was only held up comes out later.
    for_good = pl.min_horizontal(short, pl.col("in_numbered") - pl.col("numbered"))
    off_pace = regular.over(_ALIKE) & (pl.col("upstream").is_not_null() | own_pause)
    missing = pl.when(copied).then(for_good).when(off_pace).then(short)
    interval_ms = 1000 * pl.col("seconds") / pl.col("due")
    gap_ms = pl.min_horizontal("max_gap_ms", (pl.col("missing") + 1) * interval_ms)
    return (
        counts.with_columns(load=load)
        .with_columns(lightest=pl.col("load") == pl.col("load").min().over(_ALIKE))
        .with_columns(due=(pl.col("basis") * pl.when(copied).then(1).otherwise(usual)).round().cast(pl.Int64))
        .with_columns(missing=missing)
        .filter(pl.col("missing") > slack)
        .select("stream", "step", "missing", gap_ms=pl.when(own_pause).then(gap_ms))
    )
