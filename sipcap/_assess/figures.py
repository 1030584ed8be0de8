"""Judges a limit on any other figure of a step, with the interval that suits its statistic."""

import math
from collections.abc import Iterator
from statistics import NormalDist

import polars as pl

from sipcap._assess.findings import Cause, Criterion, Finding, Judgement, Party, Share
from sipcap._assess.intervals import judge_share
from sipcap._attempts import media, signalling
from sipcap._attempts.attempts import INCOMPLETE, SUCCEEDED, Kind
from sipcap._attempts.statistics import PERCENTILES, percentile
from sipcap._load.plan import Plan
from sipcap._options import FIGURE_LIMITS, FLOORS, STATISTICS, Judging
from sipcap._tuning import ERROR_RATE

_VALUE = pl.col("value")


def _split(name: str) -> tuple[str, str]:
    """Into what is measured and its statistic. A ratio and a score are means."""
    statistic = next((one for one in STATISTICS if name.endswith(f"_{one}_ms")), None)
    return (name.removesuffix(f"_{statistic}_ms"), statistic) if statistic else (name, "mean")


def figure_samples(
    plan: Plan, streams: pl.DataFrame, stretches: pl.LazyFrame | None, judging: Judging
) -> dict[str, pl.LazyFrame]:
    """For each such limit, a `value` for each sample, and whether it was the callee's doing (`beyond`)."""
    calls, registrations, requests = (plan.attempts.of(kind).lazy() for kind in Kind)
    ratios = (
        signalling.CALL_RATIOS | signalling.REGISTRATION_RATIOS | {"success_pct": (~INCOMPLETE, SUCCEEDED)}
    )
    sources = {"ira_pct": registrations, "rrd": registrations, "request": requests, "success_pct": plan.load}
    samples = {}
    for name in (name for name, limit in judging.limits.items() if name in FIGURE_LIMITS and limit != "off"):
        measured, time, beyond = _split(name)[0], pl.col("offered"), pl.lit(False)
        rows = sources.get(measured, calls)
        if measured in ratios:
            among, counted = ratios[measured]
            rows, value, beyond = (
                rows.filter(among),
                counted.fill_null(False) * 100.0,
                pl.col("failed_beyond"),
            )
        elif measured == "mos":
            rows, value = streams.lazy().join(calls, on="key"), media.mos()
        elif measured in ("max_delta", "jitter"):
            if stretches is None:
                continue
            rows, time = stretches.filter("from_dut"), pl.lit(None, pl.Int64)
            value = pl.col("max_delta_ms" if measured == "max_delta" else "mean_jitter_ms")
        else:
            rows, value = (
                rows.filter("steady"),
                signalling.CALL_DELAYS.get(f"{measured}_ms", pl.col("delay_ms")),
            )
            if measured not in ("sdd", "dut_delay", "first_response"):
                beyond = 2 * pl.col("beyond_ms") > value
        chosen = rows.select("step", time=time, value=value.cast(pl.Float64), beyond=beyond.fill_null(False))
        samples[name] = chosen.drop_nulls(["step", "value"])
    return samples


def judge_figure(name: str, samples: pl.LazyFrame, limit: float) -> Iterator[tuple[int, Finding]]:
    statistic, is_floor = _split(name)[1], name in FLOORS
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
