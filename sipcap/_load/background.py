"""Tells the test's own attempts from keep-alives and other hosts' trickle."""

import polars as pl

from sipcap._attempts.attempts import Attempts, Kind, offered_load
from sipcap._facts.codes import SECOND
from sipcap._load.pieces import Span
from sipcap._tuning import MINOR_SHARE, NEARLY_ALL, SHORTEST_RAMP_S, SLOWEST_RATE, TRICKLE_RATE

SENDER = ["src", "method"]


def peak_rate(load: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Attempts a second in the busiest few seconds, which does not depend on how long the capture ran."""
    stretch = (pl.col("offered") - pl.min("offered")) // round(SHORTEST_RAMP_S * SECOND)
    counts = load.lazy().group_by(*by, stretch).len()
    peak = (pl.max("len") / SHORTEST_RAMP_S).alias("peak")
    return (counts.group_by(by).agg(peak) if by else counts.select(peak)).collect()


def without_trickle(load: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the senders that are minor, unless together they are not."""
    if all(load[column].min() == load[column].max() for column in SENDER):
        return load
    senders = peak_rate(load, *SENDER)
    busiest = senders.select(pl.max("peak")).item()
    least = max(MINOR_SHARE * busiest, min(TRICKLE_RATE, busiest / 2))
    minor = senders.filter(pl.col("peak") < least)
    trickle = load.join(minor, on=SENDER, how="semi", nulls_equal=True)
    if trickle.is_empty() or peak_rate(trickle).item() > least:
        return load
    return load.join(minor, on=SENDER, how="anti", nulls_equal=True, maintain_order="left")


def without_keep_alives(load: pl.DataFrame, options: int | None) -> pl.DataFrame:
    """OPTIONS, whose method's number is `options`, are a load only where they are the busiest method."""
    if options is None or not (load["method"] == options).any():
        return load
    busiest = peak_rate(load, "method").sort("peak", "method")["method"][-1]
    return load if busiest == options else load.filter(pl.col("method").ne_missing(options))


def candidates(attempts: Attempts, only: Kind | None, methods: list[str]) -> dict[Kind, pl.DataFrame]:
    """The kinds that could be the load. Calls come first, since others often only serve them, but a minor
    kind comes after all that are not."""
    columns = ["key", "offered", "released", "closed", "outcome", "retransmissions", *SENDER]
    options = methods.index("OPTIONS") if "OPTIONS" in methods else None
    loads = {}
    for kind in (kind for kind in Kind if only in (None, kind) and attempts.has_load(kind)):
        load = offered_load(attempts, kind).select(columns).collect()
        loads[kind] = without_trickle(without_keep_alives(load, options))
    if only or (len(loads) < 2 and Kind.REQUESTS not in loads):
        return loads
    peaks = {kind: peak_rate(load).item() for kind, load in loads.items()}
    minor = MINOR_SHARE * max(peaks.values())
    return {
        kind: loads[kind]
        for kind in sorted(loads, key=lambda kind: peaks[kind] < minor)
        if peaks[kind] >= (TRICKLE_RATE if kind is Kind.REQUESTS else min(minor, TRICKLE_RATE))
    }


def without_idling(spans: list[Span]) -> list[Span]:
    """A trickle that comes back after the load was there all along. Before it only, it is the first step."""
    spans = [span for span in spans if span.value >= SLOWEST_RATE]
    highest = max((span.value for span in spans), default=0)
    ceiling = min(MINOR_SHARE * highest, TRICKLE_RATE * NEARLY_ALL)
    loaded = [index for index, span in enumerate(spans) if span.value >= ceiling or span.ramp]
    if not loaded or len(loaded) == len(spans) - loaded[0]:
        return spans
    return [spans[index] for index in loaded]
