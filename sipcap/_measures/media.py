"""The RTP packets, and the whole streams, that went missing in each step."""

from dataclasses import dataclass

import polars as pl

from sipcap._attempts import media
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan, Step, place_in
from sipcap._measures.capture_loss import CaptureLoss
from sipcap._measures.pauses import with_dropped_packets
from sipcap._tuning import AUDIO_STOPPED_S, CLEARLY_MORE, MINOR_SHARE

# The usual packet interval: what a stream's largest gap would be had nobody disturbed it.
PACKET_INTERVAL_MS = 20


@dataclass(frozen=True)
class MediaCounts:
    """Of the streams that the DUT sent in a step's steady part, and of the step's calls."""

    packets: int = 0
    lost: int = 0
    # On their way to the DUT.
    lost_from_caller: int = 0
    lost_from_callee: int = 0
    relayed_packets: int = 0
    # Of `lost`: the most that the capture is shown to have missed itself.
    maybe_arrived: int = 0
    # The receivers' RTCP or echo lacks those packets too.
    loss_confirmed: bool = False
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


def stream_stretches(facts: Facts, steps: list[Step], streams: pl.DataFrame) -> pl.LazyFrame:
    """Each stream's figures over the whole seconds of each steady part, beside its source's."""
    seconds = judged_seconds(facts, steps)
    own = summed(seconds).join(streams.select("stream", "upstream", "from_dut", "forward"), on="stream")
    return beside_sources(with_dropped_packets(facts, steps, streams, seconds, own))


def judged_seconds(facts: Facts, steps: list[Step]) -> pl.LazyFrame:
    windows = []
    for step in steps:
        # A ramp's slices have no steady part, and share out every second among them.
        margin = 0 if step.ramp else SECOND // 2
        start, end = step.plateau or (step.steady_start, step.end if step.ramp else step.steady_end)
        windows.append((start + margin, max(end - margin, start + margin)))
    middle = pl.col("second").cast(pl.Int64) * SECOND + SECOND // 2
    return facts.tables["stream_seconds"].with_columns(step=place_in(middle, windows)).drop_nulls("step")


def summed(seconds: pl.LazyFrame) -> pl.DataFrame:
    stretches = seconds.group_by("stream", "step").agg(
        pl.col("packets", "lost").cast(pl.Int64).sum(),
        pl.col("max_delta_ms").max().cast(pl.Float64),
        pl.col("transit_ms").cast(pl.Float64).mean(),
        mean_jitter_ms=pl.col("jitter_ms").cast(pl.Float64).mean(),
        # What would be left of the longest gap, had the packets that are missing from its second been there.
        filled_delta_ms=(pl.col("max_delta_ms") / (1 + pl.col("lost").clip(0))).max().cast(pl.Float64),
    )
    return stretches.collect()


def beside_sources(own: pl.DataFrame) -> pl.LazyFrame:
    sources = own.select(
        "step",
        pl.col("stream").alias("upstream"),
        pl.col("lost", "max_delta_ms", "filled_delta_ms", "mean_jitter_ms").name.prefix("in_"),
    )
    return own.join(sources, on=["upstream", "step"], how="left").with_columns(duplicates=0).lazy()


def with_judged_gaps(stretches: pl.LazyFrame, counts: dict[int, MediaCounts]) -> pl.LazyFrame:
    """Where most lost packets may have arrived, the gaps that they leave are the capture's too."""
    doubted = pl.col("step").is_in([step for step, one in counts.items() if 2 * one.maybe_arrived > one.lost])

    def judged(side: str) -> pl.Expr:
        seen, filled = (
            pl.col(f"{side}max_delta_ms"),
            pl.col(f"{side}filled_delta_ms").clip(PACKET_INTERVAL_MS),
        )
        return pl.when(doubted).then(pl.min_horizontal(seen, filled)).otherwise(seen)

    return stretches.with_columns(judged_delta_ms=judged(""), in_judged_delta_ms=judged("in_"))


def _as_received(streams: pl.DataFrame) -> pl.LazyFrame:
    """Each whole stream's loss in the capture, and at its receiver where RTCP or an echo tells."""
    ends = ["key", "ssrc", "src", "src_port", "dst", "dst_port"]
    opposite = ["key", "ssrc", "dst", "dst_port", "src", "src_port"]
    echoes = streams.lazy().filter(~pl.col("from_dut")).unique(ends, keep="none")
    pairs = streams.lazy().join(echoes, left_on=ends, right_on=opposite, how="left", suffix="_back")
    # Two ends that play one recording share its SSRC too, but only an echo follows packet by packet.
    lags_ms = [(pl.col(f"{edge}_back") - pl.col(edge)) / 1e6 for edge in ("start", "end")]
    echoed = pl.all_horizontal(lag.is_between(0, PACKET_INTERVAL_MS / 2) for lag in lags_ms)
    at_receiver = pl.coalesce(pl.col("rtcp_lost").clip(0), pl.when(echoed).then("lost_back"))
    return pairs.select("stream", in_capture="lost", at_receiver=at_receiver)


def count_media(
    facts: Facts, plan: Plan, streams: pl.DataFrame, stretches: pl.LazyFrame, losses: dict[int, CaptureLoss]
) -> dict[int, MediaCounts]:
    """`losses` are the capture's, of the SIP that the DUT sent."""
    lost, in_capture = pl.col("lost"), pl.col("in_capture")
    told = in_capture.filter(pl.col("at_receiver").is_not_null()).sum()
    # A receiver's last report misses the end of its stream, so it understates.
    missing_share = (CLEARLY_MORE * pl.sum("at_receiver") / told).clip(0, 1)
    confirmed = pl.when(told > MINOR_SHARE * in_capture.sum()).then(missing_share)
    # A relay that keeps the numbers cannot pass on a packet that never reached it.
    passed_on_unseen = (lost < pl.col("in_lost")).filter(
        pl.col("transit_ms").is_not_null()
    ).mean() > MINOR_SHARE
    shares = {step: loss.highest_share for step, loss in losses.items() if loss.missed}
    sip_share = pl.col("step").first().replace_strict(shares, default=0.0, return_dtype=pl.Float64)
    maybe_arrived = pl.max_horizontal(
        (1 - confirmed) * pl.min_horizontal(lost.sum(), in_capture.sum()),
        pl.when(passed_on_unseen).then(pl.sum("in_lost")),
        sip_share * (pl.col("packets") + lost).sum(),
    )
    sent = (
        stretches.filter("from_dut")
        .join(_as_received(streams), on="stream")
        .group_by("step")
        .agg(
            pl.col("packets", "lost", "unexplained", "withheld").sum(),
            pl.median("transit_ms"),
            lost_from_caller=pl.col("in_lost").filter("forward").sum(),
            lost_from_callee=pl.col("in_lost").filter(~pl.col("forward")).sum(),
            relayed_packets=pl.col("packets").filter(pl.col("in_lost").is_not_null()).sum(),
            maybe_arrived=pl.min_horizontal(maybe_arrived.ceil().cast(pl.Int64), lost.sum()),
            # The mirror leaves no gap that the numbers do not show.
            loss_confirmed=(confirmed > 1 / 2) | (2 * in_capture.sum() < lost.sum()),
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
