"""One row a second. An attempt's failure and delays count in the second in which it began."""

import polars as pl

from sipcap._analysis import Analysis
from sipcap._attempts.attempts import FAILED, SUCCEEDED, TIMED_OUT, after
from sipcap._attempts.statistics import percentile
from sipcap._facts.codes import SECOND
from sipcap._load.plan import step_of

# Of a longer stretch in which nothing happens, the rest is left out: a clock may have jumped by years.
_LONGEST_IDLE_S = 3600
# Beyond this many idle seconds, the longest stretches are left out too, so that size follows the traffic.
_MOST_IDLE_S = 300_000
_COUNTS = [
    "attempts",
    "calls",
    "invites",
    "registrations",
    "successes",
    "failures",
    "timeouts",
    "retransmissions",
]


def _per_second(rows: pl.LazyFrame, time: pl.Expr, **figures: pl.Expr) -> pl.LazyFrame:
    return rows.group_by(second=time // SECOND).agg(**figures).drop_nulls("second")


def _delays(name: str, delay: pl.Expr) -> dict[str, pl.Expr]:
    return {f"{name}_p{rank}_ms": percentile(pl.when(SUCCEEDED).then(delay), rank / 100) for rank in (50, 95)}


def timeline(analysis: Analysis) -> pl.LazyFrame:
    facts, plan = analysis.facts, analysis.plan
    calls, answered = plan.attempts.calls.lazy(), plan.attempts.calls.lazy().filter(SUCCEEDED)
    began = pl.coalesce("offered", "start")
    parts = [
        _per_second(
            plan.load,
            pl.col("offered"),
            attempts=pl.len(),
            failures=FAILED.sum(),
            timeouts=TIMED_OUT.sum(),
            retransmissions=pl.sum("retransmissions"),
        ),
        _per_second(plan.load.filter(SUCCEEDED), pl.col("decided"), successes=pl.len()),
        _per_second(
            calls,
            began,
            calls=pl.len(),
            invites=pl.col("invites").cast(pl.Int64).sum(),
            **_delays("srd", pl.col("srd_ms")),
            **_delays("answer_delay", pl.col("final_ms")),
            **_delays("dut_delay", pl.col("inside_ms")),
        ),
        _per_second(
            plan.attempts.registrations.lazy(),
            began,
            registrations=pl.len(),
            **_delays("rrd", pl.col("delay_ms")),
        ),
        _per_second(answered, after("start", pl.col("final_ms")), up=pl.len()),
        _per_second(answered, after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s")), down=pl.len()),
        _per_second(
            facts.tables["stream_seconds"],
            pl.col("second").cast(pl.Int64) * SECOND,
            rtp_packets=pl.col("packets").cast(pl.Int64).sum(),
            rtp_lost=pl.col("lost").cast(pl.Int64).sum(),
            mean_jitter_ms=pl.col("jitter_ms").cast(pl.Float64).mean().round(6),
            max_delta_ms=pl.col("max_delta_ms").max().cast(pl.Float64).round(3),
        ),
    ]
    frames = pl.collect_all(parts)
    rows = _seconds(
        frames, facts.first_time // SECOND, facts.last_time // SECOND, facts.totals["first_time"] is None
    )
    for frame in frames:
        rows = rows.join(frame.lazy(), on="second", how="left")
    counts = pl.col(*_COUNTS, "up", "down", "rtp_packets", "rtp_lost").fill_null(0).cast(pl.Int64)
    return (
        rows.sort("second")
        .with_columns(counts)
        .select(
            (pl.col("second") * SECOND).cast(pl.Datetime("ns", "UTC")).alias("time"),
            step_of(pl.col("second") * SECOND + SECOND // 2, plan.steps).alias("step"),
            *_COUNTS,
            (pl.col("up") - pl.col("down")).cum_sum().alias("concurrent_calls"),
            pl.col("^.*_p(50|95)_ms$"),
            *("rtp_packets", "rtp_lost"),
            (100 * pl.col("rtp_lost") / (pl.col("rtp_packets") + pl.col("rtp_lost")))
            .fill_nan(None)
            .clip(0, 100)
            .alias("loss_pct"),
            *("mean_jitter_ms", "max_delta_ms"),
        )
    )


def _seconds(frames: list[pl.DataFrame], first: int, last: int, no_packets: bool) -> pl.LazyFrame:
    ends = pl.Series("second", [] if no_packets else [first, last], dtype=pl.Int64)
    busy = pl.concat([ends, *(frame["second"] for frame in frames)]).unique().sort()
    second = pl.col("second")
    gap = (second.shift(-1) - second).fill_null(1)
    filled = pl.int_ranges(second, second + pl.when(gap <= _longest_filled(busy)).then(gap).otherwise(1))
    return busy.to_frame().lazy().select(filled.explode())


def _longest_filled(busy: pl.Series) -> int:
    """The longest gap between busy seconds that gets its rows. Gaps of one length are treated alike."""
    gap = pl.col("gap")
    lengths = busy.diff().drop_nulls().alias("gap").value_counts().sort(gap)
    filled = lengths.filter(gap <= _LONGEST_IDLE_S, ((gap - 1) * pl.col("count")).cum_sum() <= _MOST_IDLE_S)
    return int(filled["gap"][-1]) if len(filled) else 1
