"""The RTP packets, and the whole streams, that went missing in each step."""

from dataclasses import dataclass

import polars as pl

from sipcap._attempts import media
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan
from sipcap._tuning import AUDIO_STOPPED_S, CLEARLY_MORE, MINOR_SHARE


@dataclass(frozen=True)
class MediaCounts:
    """Of the streams that the DUT sent in a step's steady part, and of the step's calls."""

    packets: int = 0
    lost: int = 0
    # On their way to the DUT.
    lost_from_caller: int = 0
    lost_from_callee: int = 0
    relayed_packets: int = 0
    # Left out in pauses that may be silence or loss: more than at the lightest load, and all that the
    # streams' sources sent.
    unexplained: int = 0
    withheld: int = 0
    added_jitter_ms: float | None = None
    transit_ms: float | None = None
    calls: int = 0
    silent_calls: int = 0
    silenced_by_dut: int = 0
    # Those of them in which its relay is seen to fail.
    silenced_by_relay: int = 0
    silenced_by_generator: int = 0

    @property
    def expected(self) -> int:
        return self.packets + self.lost

    @property
    def lost_in_dut(self) -> int:
        return max(self.lost - self.lost_from_caller - self.lost_from_callee, 0)


def count_media(
    facts: Facts, plan: Plan, streams: pl.DataFrame, stretches: pl.LazyFrame
) -> dict[int, MediaCounts]:
    sent = (
        stretches.filter("from_dut")
        .group_by("step")
        .agg(
            pl.col("packets", "lost", "unexplained", "withheld").sum(),
            pl.median("transit_ms"),
            lost_from_caller=pl.col("in_lost").filter("forward").sum(),
            lost_from_callee=pl.col("in_lost").filter(~pl.col("forward")).sum(),
            relayed_packets=pl.col("packets").filter(pl.col("in_lost").is_not_null()).sum(),
            added_jitter_ms=(pl.col("mean_jitter_ms") - pl.col("in_mean_jitter_ms")).median(),
        )
    )
    expected = media.expects_audio(True, facts.last_time)
    cut_short = streams.filter(
        pl.col("from_dut") & (pl.col("in_end") - pl.col("end") > AUDIO_STOPPED_S * SECOND)
    )["key"]
    forward, backward, hops = pl.col("forward_hops"), pl.col("backward_hops"), pl.col("audio_hops")
    # A far end whose file is shorter than the caller's falls silent in every call.
    silence = pl.col("far_silence_s").fill_null(0)
    usual_silence = plan.attempts.calls.select(silence.filter(expected).quantile(MINOR_SHARE)).item() or 0
    stopped = silence > CLEARLY_MORE * usual_silence + AUDIO_STOPPED_S
    # A relay that has run out of ports leaves itself out of the SDP, and sees no audio.
    usual_hops = plan.attempts.calls.select(hops.filter(forward == hops).max()).item() or 0
    by_relay = (
        forward.is_between(1, hops - 1)
        | backward.is_between(1, hops - 1)
        | pl.col("key").is_in(cut_short.implode())
        | ((hops < usual_hops) & (forward + backward == 0))
    )
    by_dut = by_relay | (~pl.col("forwarded") & (forward > 0) & ((backward == 0) | stopped))
    silent = expected & (by_dut | stopped | (pl.min_horizontal(forward, backward) < hops))
    calls = (
        plan.attempts.calls.lazy()
        .drop_nulls("step")
        .group_by("step")
        .agg(
            calls=expected.sum(),
            silent_calls=silent.sum(),
            silenced_by_dut=(silent & by_dut).sum(),
            silenced_by_relay=(silent & by_relay).sum(),
            silenced_by_generator=(silent & ~by_dut & (forward == 0)).sum(),
        )
    )
    rows = sent.join(calls, on="step", how="full", coalesce=True).collect().to_dicts()
    return {row.pop("step"): MediaCounts(**{k: v for k, v in row.items() if v is not None}) for row in rows}
