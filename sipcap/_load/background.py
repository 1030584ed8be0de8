"""Tells the test's own attempts from keep-alives and other hosts' trickle."""

import polars as pl

from sipcap._attempts.attempts import Attempts, Kind, offered_load
from sipcap._facts.codes import SECOND
from sipcap._load.pieces import Span
from sipcap._tuning import MINOR_SHARE, SHORTEST_RAMP_S, SLOWEST_RATE, TRICKLE_RATE

SENDER = ["src", "method"]


def peak_rate(load: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Attempts a second in the busiest few seconds, which does not depend on how long the capture ran."""
    stretch = (pl.col("offered") - pl.min("offered")) // round(SHORTEST_RAMP_S * SECOND)
    counts = load.lazy().group_by(*by, stretch).len()
    peak = (pl.max("len") / SHORTEST_RAMP_S).alias("peak")
    return (counts.group_by(by).agg(peak) if by else counts.select(peak)).collect()


def without_trickle(load: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the senders that are minor, unless together they are a generator with many addresses."""
    senders = peak_rate(load, *SENDER) if load.select(SENDER).n_unique() > 1 else None
    if senders is None:
        return load
    busiest = senders.select(pl.max("peak")).item()
    minor = senders.filter(pl.col("peak") < max(MINOR_SHARE * busiest, min(TRICKLE_RATE, busiest / 2)))
    trickle = load.join(minor, on=SENDER, how="semi", nulls_equal=True)
    if trickle.is_empty() or peak_rate(trickle).item() > busiest / 2:
        return load
    return load.join(minor, on=SENDER, how="anti", nulls_equal=True, maintain_order="left")


def candidates(attempts: Attempts, only: Kind | None) -> dict[Kind, pl.DataFrame]:
    """The kinds that could be the load, each in time order. Calls come first: others often only serve
    them."""
    columns = ["key", "offered", "released", "closed", "outcome", "retransmissions", *SENDER]
    present = [kind for kind in Kind if only in (None, kind) and attempts.has_load(kind)]
    frames = pl.collect_all(
        offered_load(attempts, kind).select(columns).sort("offered", "key") for kind in present
    )
    loads = {kind: without_trickle(frame) for kind, frame in zip(present, frames, strict=True)}
    if only or (len(loads) < 2 and Kind.REQUESTS not in loads):
        return loads
    peaks = {kind: peak_rate(load).item() for kind, load in loads.items()}
    least = min(MINOR_SHARE * max(peaks.values()), TRICKLE_RATE)
    return {
        kind: load
        for kind, load in loads.items()
        if peaks[kind] >= (TRICKLE_RATE if kind is Kind.REQUESTS else least)
    }


def without_idling(spans: list[Span]) -> list[Span]:
    """A trickle that comes back after the load was there all along. Before it only, it is the first step."""
    spans = [span for span in spans if span.value >= SLOWEST_RATE]
    ceiling = min(
        MINOR_SHARE * max((span.value for span in spans), default=0), TRICKLE_RATE * (1 - MINOR_SHARE)
    )
    loaded = [index for index, span in enumerate(spans) if span.value >= ceiling or span.ramp]
    if not loaded or len(loaded) == len(spans) - loaded[0]:
        return spans
    return [spans[index] for index in loaded]
