"""Moments in which a step's media was far worse than in the rest of it, and the media without them.

A stream has one longest gap, so a single hole in the capture, or one hiccup of a relay, marks every stream
that is up. An overloaded relay does the same harm second after second.
"""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from sipcap._attempts.attempts import after
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan, place_in
from sipcap._measures.figures import figure_samples
from sipcap._measures.measures import Measures
from sipcap._measures.media import (
    PACKET_INTERVAL_MS,
    beside_sources,
    count_media,
    judged_seconds,
    summed,
    with_judged_gaps,
)
from sipcap._measures.samples import Samples, media_delays
from sipcap._options import Judging
from sipcap._tuning import CLEARLY_MORE, MOST_UPSETS, NOTICEABLE_MS

_STRETCH = ["stream", "step"]


class Upset(NamedTuple):
    """One or two whole seconds. A gap counts in the second in which it ends, so it `began` before that."""

    step: int
    start: int
    end: int
    began: int


def without_upsets(
    facts: Facts,
    plan: Plan,
    streams: pl.DataFrame,
    samples: Samples,
    measures: Measures,
    troubled: list[int],
    judging: Judging,
) -> tuple[list[Upset], Samples, Measures]:
    """The delays in `measures` are not measured again. A soak's seconds are too many to hold in memory."""
    # A ramp's slices are moments themselves, so trouble that goes on into the next is none.
    troubled = [n for n in troubled if not (plan.steps[n - 1].ramp and {n - 1, n + 1} & {*troubled})]
    if not troubled or samples.streams is None:
        return [], samples, measures
    stretches = samples.streams.collect()
    seconds = judged_seconds(facts, plan.steps).filter(pl.col("step").is_in(troubled))
    unseen = _dropped_unseen(seconds, stretches)
    upsets = [
        upset
        for (step,), harm in _harm(seconds, unseen, streams).group_by("step", maintain_order=True)
        for upset in sorted(_standing_out(step, harm))
    ]
    if not upsets:
        return [], samples, measures
    during = place_in(pl.col("second").cast(pl.Int64) * SECOND, [(one.start, one.end) for one in upsets])
    own = pl.col("step").is_in([one.step for one in upsets])
    calm = _calm_stretches(seconds.filter(own, during.is_null()), stretches, unseen, during)
    rest = pl.concat([stretches.lazy().filter(~own), calm], how="diagonal_relaxed").collect().lazy()
    media = count_media(facts, _without_cut_calls(plan, upsets), streams, rest, measures.outgoing_loss)
    rest = with_judged_gaps(rest, media)
    # A MOS is of the whole stream.
    lost = seconds.filter(during.is_not_null()).group_by("stream").agg(in_upsets=pl.sum("lost")).collect()
    spared = streams.join(lost, on="stream", how="left").with_columns(
        lost=pl.col("lost") - pl.col("in_upsets").fill_null(0)
    )
    delays, figures = samples.delays | media_delays(rest), figure_samples(plan, spared, rest, judging)
    return upsets, Samples(samples.outcomes, delays, figures, rest), measures._replace(media=media)


def _without_cut_calls(plan: Plan, upsets: list[Upset]) -> Plan:
    """A call whose audio began or ended in an upset may seem to have had none, or to have lost it."""
    edges = [after("start", pl.col("final_ms") + ms) for ms in (0, 1e3 * pl.col("sdt_s"))]
    cut = pl.any_horizontal(edge.is_between(one.began, one.end) for edge in edges for one in upsets)
    calls = plan.attempts.calls.filter(~cut.fill_null(False))
    return plan._replace(attempts=replace(plan.attempts, calls=calls))


def _dropped_unseen(seconds: pl.LazyFrame, stretches: pl.DataFrame) -> pl.DataFrame:
    """When a relay that numbers its packets anew dropped them: in each second, how far it fell short."""
    dropping = stretches.filter(pl.col("dropped") > 0).select(*_STRETCH, "upstream", "dropped")
    numbered = seconds.select(*_STRETCH, "second", sent=pl.col("packets") + pl.col("lost"))
    sources = numbered.rename({"stream": "upstream", "sent": "came"})
    pace = ((pl.sum("sent") + pl.first("dropped")) / pl.sum("came")).over(_STRETCH)
    if dropping.is_empty():
        sources, numbered = sources.clear(), numbered.clear()
    return (
        sources.join(dropping.lazy(), on=["upstream", "step"])
        .join(numbered, on=[*_STRETCH, "second"], how="left")
        .select(*_STRETCH, "second", unseen=pace * pl.col("came") - pl.col("sent").fill_null(0))
        .collect()
    )


def _harm(seconds: pl.LazyFrame, unseen: pl.DataFrame, streams: pl.DataFrame) -> pl.DataFrame:
    """In each second, the milliseconds of audio that were missing or late in the DUT's average stream."""
    missing = pl.max_horizontal(
        PACKET_INTERVAL_MS * pl.col("lost"), pl.col("max_delta_ms") - PACKET_INTERVAL_MS, 0
    )
    harm = (missing + pl.col("jitter_ms").fill_null(0)).sum() + PACKET_INTERVAL_MS * pl.sum("unseen").clip(0)
    sent = seconds.filter(pl.col("stream").is_in(streams.filter("from_dut")["stream"].implode()))
    rows = pl.concat([sent, unseen.lazy()], how="diagonal").group_by("step", "second")
    by_second = rows.agg(
        ms=harm / pl.col("packets").count().clip(1), gap_ms=pl.max("max_delta_ms").fill_null(0)
    )
    return by_second.sort("second").collect()


def _standing_out(step: int, harm: pl.DataFrame) -> list[Upset]:
    """The worst moments, if each is clearly worse than every other second and they leave half the step."""
    left, gaps_ms = (dict(harm.select("second", name).rows()) for name in ("ms", "gap_ms"))
    taken: list[Upset] = []
    room, count = len(left) // 2, 0
    while room and len(taken) < MOST_UPSETS:
        worst = max(left, key=left.__getitem__)
        if taken and left[worst] < NOTICEABLE_MS:
            break
        # The streams' gaps may end on either side of a whole second, and jitter takes a while to settle.
        beside = sorted(left.keys() & {worst - 1, worst + 1}, key=left.__getitem__)[-1:]
        own = [worst, *beside][:room]
        peak, room = max([left.pop(second) for second in own]), room - len(own)
        start, end = min(own) * SECOND, (max(own) + 1) * SECOND
        taken.append(Upset(step, start, end, min(start, worst * SECOND - round(1e6 * gaps_ms[worst]))))
        if peak > CLEARLY_MORE * max(left.values()):
            count = len(taken)
    return taken[:count]


def _calm_stretches(
    calm: pl.LazyFrame, stretches: pl.DataFrame, unseen: pl.DataFrame, during: pl.Expr
) -> pl.LazyFrame:
    """What was dropped unseen outside the upsets still counts, with no longer a gap than it can have left."""
    excused = unseen.filter(during.is_not_null()).group_by(_STRETCH).agg(pl.sum("unseen").round().clip(0))
    dropped = (pl.col("dropped") - pl.col("unseen").fill_null(0)).clip(0).cast(pl.Int64)
    kept = ["upstream", "from_dut", "forward", "dropped", "gap_ms", "unexplained", "withheld"]
    own = (
        summed(calm)
        .join(stretches.select(*_STRETCH, *kept), on=_STRETCH)
        .join(excused, on=_STRETCH, how="left")
        .with_columns(
            pl.col("lost") + dropped,
            pl.max_horizontal(
                "max_delta_ms", pl.col("gap_ms").clip(None, (dropped + 1) * PACKET_INTERVAL_MS)
            ),
        )
    )
    return beside_sources(own.drop("unseen"))
