"""Pauses in the DUT's streams that are no silence.

A relay that drops packets and numbers the rest anew looks like a sender that paused. So does a healthy DUT
that suppresses silence or takes out tones. Only load tells them apart: packets are lost if streams of their
kind keep one pace at the lightest load, and fall short of it at a higher one. The rest is in doubt.
"""

import polars as pl

from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Step, of_step
from sipcap._tuning import ERROR_RATE, FEWEST_ATTEMPTS

# Half the shortest usual interval between packets.
_PAUSE_MS = 5
# So many packets can be inside a relay at the edge of a count; more where talkspurts begin and end there.
_IN_TRANSIT, _IN_TRANSIT_WITH_SILENCE = 2, 6
# Text and video have no steady pace.
_AUDIO_CLOCKS_HZ = (8000, 48_000)
# Streams off their pace, and packets short of it, are too few to fail a step under this share.
_STRAY_SHARE = 0.01
# Chance seldom moves a mean by so many standard errors.
_CLEAR_RISE = 3
_ALIKE = ["codec", "in_codec", "forward", "reoffered", "in_plain", "in_paused"]

_RELAYED = pl.col("upstream").is_not_null()
_OWN_PAUSE = pl.col("paused") & ~pl.col("in_paused")
_NEVER_SENT = pl.col("in_numbered") - pl.col("numbered")
_SLACK = pl.when("in_paused").then(_IN_TRANSIT_WITH_SILENCE).otherwise(_IN_TRANSIT)


def with_dropped_packets(
    facts: Facts, steps: list[Step], streams: pl.DataFrame, seconds: pl.LazyFrame, stretches: pl.DataFrame
) -> pl.DataFrame:
    """Adds what a relay dropped unseen to `lost` and `max_delta_ms`. `withheld` counts the other packets by
    which a pausing stream falls short of its source, and `unexplained` those in doubt that came with load."""
    sent = _beside_sources(streams)
    if not sent.select((pl.col("paused") | pl.col("slower")).any()).item():
        return stretches.with_columns(unexplained=0, withheld=0, dropped=0, gap_ms=pl.lit(None, pl.Float64))
    counts = _counted(_with_spans(facts, sent), seconds)
    found = _in_doubt(_missing(_with_usual_pace(counts, steps)))
    return stretches.join(found, on=["stream", "step"], how="left").with_columns(
        pl.col("lost") + pl.col("dropped").fill_null(0),
        pl.max_horizontal("max_delta_ms", "gap_ms"),
        pl.col("unexplained", "withheld", "dropped").fill_null(0),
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
            .agg(numbered.sum().alias(f"{prefix}count"))
        )

    edges = seconds.group_by("step").agg(step_first=second.min(), step_last=second.max())
    return (
        count("stream", "")
        .join(count("upstream", "in_"), on=["stream", "step"], how="left")
        .join(sent, on="stream")
        .join(edges, on="step")
        .with_columns(
            seconds=pl.min_horizontal("last", "step_last") - pl.max_horizontal("first", "step_first") + 1,
        )
        .with_columns(basis=pl.when(pl.col("upstream").is_null()).then("seconds").otherwise("in_count"))
        .filter(pl.col("basis") > 0)
        .collect()
    )


def _with_usual_pace(counts: pl.DataFrame, steps: list[Step]) -> pl.DataFrame:
    """What is `due` of a stream at the pace of its like at their lightest load, and whether they kept it."""
    load, lightest, usual = pl.col("load"), pl.col("lightest"), pl.col("usual")
    on_pace = ((pl.col("due") - pl.col("count")).abs() <= _SLACK).filter(lightest)
    return (
        counts.with_columns(load=of_step([round(1000 * step.offered_load) for step in steps]))
        .with_columns(enough=pl.len().over(*_ALIKE, "load") >= FEWEST_ATTEMPTS)
        .with_columns(lightest_load=load.filter("enough").min().over(_ALIKE))
        .with_columns(lightest=load == pl.col("lightest_load"))
        .with_columns(usual=(pl.col("count") / pl.col("basis")).filter(lightest).median().over(_ALIKE))
        .with_columns(copied=_RELAYED & ((usual - 1).abs() < _STRAY_SHARE))
        .with_columns(due=(pl.col("basis") * pl.when("copied").then(1).otherwise(usual)).round())
        .with_columns(regular=on_pace.mean().over(_ALIKE) >= 1 - _STRAY_SHARE)
    )


def _missing(counts: pl.DataFrame) -> pl.DataFrame:
    """The packets by which a stream falls short of a pace that its like kept at a lighter load."""
    short, copied = (pl.col("due") - pl.col("count")).cast(pl.Int64), pl.col("copied")
    # What was only held up comes out later, so a copy with pauses needs no slack.
    for_good = pl.min_horizontal(short, _NEVER_SENT)
    missing = pl.when(copied).then(for_good).otherwise(short)
    slack = pl.when(copied & (pl.col("paused") | pl.col("in_paused"))).then(0).otherwise(_SLACK)
    checked = pl.col("regular") & (pl.col("load") > pl.col("lightest_load")) & (_RELAYED | _OWN_PAUSE)
    return counts.with_columns(missing=pl.when(checked & (missing > slack)).then(missing).otherwise(0))


def _came_with_load() -> pl.Expr:
    """So many streams fall short that, had they always done so, the lightest load would have shown one."""
    light = pl.col("lightest").sum().over(_ALIKE)
    share = (pl.col("missing") > 0).sum().over(*_ALIKE, "load") / (pl.len().over(*_ALIKE, "load") + light)
    return (1 - share) ** light < ERROR_RATE


def _in_doubt(counts: pl.DataFrame) -> pl.DataFrame:
    """Parts what was surely `dropped` from what may be silence."""
    missing, dropped, load = pl.col("missing"), pl.col("dropped"), pl.col("load")
    rest = pl.min_horizontal(pl.col("in_count") - pl.col("count"), _NEVER_SENT) - dropped
    # Longer packets are fewer too, but evenly spaced.
    uneven = pl.col("slower") & (pl.col("max_gap_ms") - 1e-6 / pl.col("pace") > _PAUSE_MS)
    gaps = pl.col("paused") | uneven
    # A new offer may be a hold, on which a DUT rightly passes nothing on.
    sure = _RELAYED & ~pl.col("reoffered") & (gaps | ~pl.col("slower")) & _came_with_load()
    withheld = pl.when(gaps & (rest > _SLACK) | (missing > dropped)).then(rest.clip(0))
    # Streams without a source have no share, and are left out of these means.
    share = pl.col("withheld") / pl.col("in_count")
    at_first = share.filter(load == load.filter(_RELAYED).min())
    rise = share.mean().over("step") - at_first.mean()
    error = share.std().over("step") * (1 / share.count().over("step") + 1 / at_first.count()).sqrt()
    risen = pl.when(rise > _CLEAR_RISE * error).then((rise * pl.col("in_count")).round().cast(pl.Int64))
    gap_ms = pl.min_horizontal("max_gap_ms", (dropped + 1) * 1000 * pl.col("seconds") / pl.col("due"))
    return (
        counts.with_columns(dropped=missing * sure)
        .with_columns(withheld=withheld.fill_null(0))
        .select(
            *("stream", "step", "dropped", "withheld"),
            unexplained=pl.when(_RELAYED)
            .then(pl.max_horizontal(risen, missing - dropped))
            .otherwise(missing),
            gap_ms=pl.when(_OWN_PAUSE & (dropped > 0)).then(gap_ms),
        )
    )
