"""The samples of any other figure that the user gave a limit."""

import polars as pl

from sipcap._attempts import media, signalling
from sipcap._attempts.attempts import INCOMPLETE, SUCCEEDED, Kind
from sipcap._load.plan import Plan
from sipcap._options import FIGURE_LIMITS, STATISTICS, Judging


def split_name(name: str) -> tuple[str, str]:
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
        measured, time, beyond = split_name(name)[0], pl.col("offered"), pl.lit(False)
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
