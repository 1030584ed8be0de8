"""Judges a limit on any other figure of a step, with the interval that suits its statistic."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from sipcap._assess.findings import Cause, Finding, Judgement, Share, judge_share
from sipcap._attempts.statistics import PERCENTILES, percentile
from sipcap._measures.figures import split_name
from sipcap._measures.names import Criterion, Party
from sipcap._options import FLOORS
from sipcap._tuning import ERROR_RATE

_VALUE = pl.col("value")


def judge_figure(name: str, samples: pl.LazyFrame, limit: float) -> Iterator[tuple[int, Finding]]:
    statistic, is_floor = split_name(name)[1], name in FLOORS
    bad = limit > _VALUE if is_floor else limit < _VALUE
    figure = {"mean": _VALUE.mean(), "max": _VALUE.max()}.get(statistic)
    rows = samples.group_by("step").agg(
        pl.len(),
        bad=bad.sum(),
        beyond=(bad & pl.col("beyond")).sum(),
        figure=percentile(_VALUE, PERCENTILES[statistic]) if figure is None else figure,
        deviation=_VALUE.std().fill_null(math.inf),
    )
    for step, total, count, beyond, value, deviation in rows.collect(engine="in-memory").rows():
        share = None
        if name.endswith("_pct"):
            share = Share(count, total, 1 - limit / 100 if is_floor else limit / 100)
        elif statistic != "mean":
            share = Share(count, total, 1 - PERCENTILES.get(statistic, 1))
        excess = limit - value if is_floor else value - limit
        judgement = judge_share(share) if share else _judge_mean(excess, deviation / math.sqrt(total))
        party = Party.CALLEE if 2 * beyond > count else Party.DUT
        yield step, Finding(Criterion.FIGURE, judgement, Cause.OVER_LIMIT, party, share, value, limit, name)


def _judge_mean(excess: float, standard_error: float) -> Judgement:
    if excess > NormalDist().inv_cdf(1 - ERROR_RATE) * standard_error:
        return Judgement.FAILED
    return Judgement.UNSURE if excess > 0 else Judgement.PASSED
