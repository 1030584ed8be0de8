"""Everything that the criteria look at, for each step."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import polars as pl

from sipcap._attempts import media
from sipcap._attempts.attempts import FAILED, INCOMPLETE, REFUSED, SUCCEEDED, TIMED_OUT
from sipcap._attempts.statistics import by_step, percentile
from sipcap._facts.codes import SECOND, Outcome, outcome_is
from sipcap._facts.facts import Facts
from sipcap._load.steps import Plan, Step, of_step, step_of
from sipcap._options import Judging

# A step's delays are followed through this many parts, to see a backlog grow or drain.
PARTS = 4
# A relayed stream that stops this long before its source has lost its media.
_CUT_SHORT = 2 * SECOND
# The usual packet interval: what a stream's largest gap would be had nobody disturbed it.
_PACKET_INTERVAL_MS = 20

Row = dict[str, Any]


@dataclass(frozen=True)
class Spread:
    p50: float
    p95: float


@dataclass(frozen=True)
class Figure:
    """A delay, and each party's part in it where the capture shows that."""

    total: Spread
    parts: dict[str, Spread]
    # The medians of the step's successive parts.
    course: list[float]


@dataclass(frozen=True)
class Measures:
    step: Step
    load: Row
    calls: Row
    # Of all streams, and of those that the DUT sent, in the steady part.
    streams: Row
    sent: Row
    figures: dict[str, Figure] = field(default_factory=dict)
    # Successes a second while its load ran, whichever step they began in.
    goodput: float = 0.0
    cpu_pct: float | None = None
    memory_pct: float | None = None

    @property
    def decided(self) -> int:
        return int(self.load.get("attempts", 0) - self.load.get("incomplete", 0))


def measure(facts: Facts, plan: Plan, streams: pl.DataFrame, judging: Judging) -> list[Measures]:
    if not plan.steps:
        return []
    calls, registrations = plan.attempts.calls.lazy(), plan.attempts.registrations.lazy()
    stretches = _stream_stretches(facts, plan.steps, streams)
    sent = stretches.filter("from_dut")
    load = by_step(plan.load.with_columns(_load_marks(facts, plan)), _LOAD_FIGURES)
    successes = plan.load.filter(SUCCEEDED).select(step=step_of(pl.col("decided"), plan.steps))
    succeeded = by_step(successes, [pl.len()])
    per_call = by_step(*_call_figures(facts, plan, streams))
    all_streams, sent_streams = by_step(stretches, media.STREAM_FIGURES), by_step(sent, _LOSS_FIGURES)
    parties = {"dut": pl.col("inside_ms"), "callee": pl.col("beyond_ms"), "generator": pl.col("caller_ms")}
    # A redirect is a redirect server's answer, though RFC 6076 gives it no SRD.
    served = calls.filter(outcome_is(Outcome.SUCCEEDED, Outcome.REDIRECTED) & pl.col("steady"))
    figures = {
        "srd": _figures(served, pl.coalesce("srd_ms", "final_ms"), parties, plan),
        "rrd": _figures(registrations.filter(SUCCEEDED & pl.col("steady")), pl.col("rrd_ms"), parties, plan),
        "max_delta": _figures(
            sent, pl.col("max_delta_ms"), _added("max_delta_ms", _PACKET_INTERVAL_MS), None
        ),
        "jitter": _figures(sent, pl.col("mean_jitter_ms"), _added("mean_jitter_ms", 0), None),
    }
    if judging.limit("first_response") is not None:
        figures["first_response"] = _figures(
            plan.load.filter("steady"), pl.col("first_response_ms"), {}, None
        )
    return [
        Measures(
            step,
            load=load.get(step.number, {}),
            calls=per_call.get(step.number, {}),
            streams=all_streams.get(step.number, {}),
            sent=sent_streams.get(step.number, {}),
            figures={name: found[step.number] for name, found in figures.items() if step.number in found},
            goodput=succeeded.get(step.number, {}).get("len", 0) / step.seconds,
            cpu_pct=_usage(judging, step, 2),
            memory_pct=_usage(judging, step, 3),
        )
        for step in plan.steps
    ]


def _part(plan: Plan) -> pl.Expr:
    start = of_step([step.steady_start for step in plan.steps])
    length = of_step([step.steady_end - step.steady_start + 1 for step in plan.steps])
    return (pl.col("offered") - start) // (length // PARTS + 1)


def _load_marks(facts: Facts, plan: Plan) -> list[pl.Expr]:
    # Unanswered for three times T1, it has been sent again twice; it is not merely on its way.
    patience = 3 * facts.reading.t1_ns
    silent = pl.col("first_response_ms").is_null() | pl.col("final_status").is_null() & ~pl.col("rang")

    return [
        (
            (INCOMPLETE & silent & (facts.last_time - pl.col("start") > patience))
            | (pl.col("bye_waits") & (facts.last_time - pl.col("closed") > patience))
        ).alias("overdue"),
        pl.coalesce("decided", pl.col("start") + 64 * facts.reading.t1_ns).alias("settled"),
        (_part(plan) >= PARTS - 1).alias("late"),
        (REFUSED | pl.col("bye_failed")).alias("refused"),
    ]


_LOAD_FIGURES = [
    pl.len().alias("attempts"),
    SUCCEEDED.sum().alias("succeeded"),
    FAILED.sum().alias("failed"),
    TIMED_OUT.sum().alias("timed_out"),
    INCOMPLETE.sum().alias("incomplete"),
    pl.col("settled").max(),
    pl.col("overdue", "late", "refused", "bye_failed").sum(),
    (FAILED & pl.col("failed_beyond")).sum().alias("failed_beyond"),
    (TIMED_OUT & pl.col("failed_beyond")).sum().alias("timed_out_beyond"),
    (pl.col("refused") & pl.col("failed_beyond")).sum().alias("refused_beyond"),
    ((FAILED | pl.col("refused")) & pl.col("late")).sum().alias("bad_late"),
    pl.col("retransmissions", "needless_retransmissions").cast(pl.Int64).sum(),
    pl.when(FAILED).then("final_status").drop_nulls().mode().min().alias("error_status"),
    pl.when(REFUSED).then("final_status").drop_nulls().mode().min().alias("refusal_status"),
]

_LOSS_FIGURES = [
    pl.len().alias("streams"),
    pl.col("packets", "lost").sum(),
    (pl.col("lost") - pl.col("in_lost").fill_null(0)).sum().alias("added_lost"),
    pl.col("in_lost").filter("forward").sum().alias("lost_from_caller"),
    pl.col("in_lost").filter(~pl.col("forward")).sum().alias("lost_from_callee"),
    (pl.col("mean_jitter_ms") - pl.col("in_mean_jitter_ms")).median().alias("added_jitter_ms"),
    pl.col("transit_ms").median(),
]


def _call_figures(facts: Facts, plan: Plan, streams: pl.DataFrame) -> tuple[pl.LazyFrame, list[pl.Expr]]:
    expected = media.expects_audio(not streams.is_empty(), facts.last_time)
    cut = streams.filter(pl.col("from_dut") & (pl.col("in_end") - pl.col("end") > _CUT_SHORT))["key"]
    forward, backward, hops = pl.col("forward_hops"), pl.col("backward_hops"), pl.col("audio_hops")
    stopped_inside = forward.is_between(1, hops - 1) | backward.is_between(1, hops - 1)
    by_dut = (
        stopped_inside
        | pl.col("key").is_in(cut.implode())
        | (~pl.col("forwarded") & (forward > 0) & (backward == 0))
    )
    lost = expected & (by_dut | (pl.min_horizontal(forward, backward) < hops))
    return plan.attempts.calls.lazy(), [
        *media.audio_figures(expected),
        expected.sum().alias("with_audio"),
        lost.sum().alias("lost_audio"),
        (lost & by_dut).sum().alias("lost_audio_dut"),
        (lost & ~by_dut & (forward == 0)).sum().alias("lost_audio_generator"),
        (SUCCEEDED & (pl.col("srd_status") >= 200) & (pl.col("swallowed") < 200)).sum().alias("lost_ringing"),
        (pl.col("swallowed") >= 200).sum().alias("lost_finals"),
        (pl.col("swallowed") == 0).sum().alias("lost_requests"),
    ]


def _stream_stretches(facts: Facts, steps: list[Step], streams: pl.DataFrame) -> pl.LazyFrame:
    """Each stream's figures over the whole seconds of each steady part, beside its source's."""
    windows = []
    for step in steps:
        # A ramp's slices have no steady part, and share out every second among them.
        margin = 0 if step.ramp else SECOND // 2
        start, end = step.steady_start + margin, (step.end if step.ramp else step.steady_end) - margin
        if step.plateau:
            start, end = step.plateau[0] + margin, step.plateau[1] - margin
        windows.append(Step(step.number, start, max(end, start), 0, 0, 0))
    middle = pl.col("second").cast(pl.Int64) * SECOND + SECOND // 2
    seconds = facts.tables["stream_seconds"].with_columns(step=step_of(middle, windows)).drop_nulls("step")
    stretches = seconds.group_by("stream", "step").agg(
        pl.col("packets", "lost").cast(pl.Int64).sum(),
        pl.col("max_delta_ms").max().cast(pl.Float64),
        pl.col("transit_ms").cast(pl.Float64).mean(),
        mean_jitter_ms=pl.col("jitter_ms").cast(pl.Float64).mean(),
    )
    own = stretches.collect().join(streams.select("stream", "upstream", "from_dut", "forward"), on="stream")
    sources = own.select(
        "step",
        pl.col("stream").alias("upstream"),
        pl.col("lost", "max_delta_ms", "mean_jitter_ms").name.prefix("in_"),
    )
    return own.join(sources, on=["upstream", "step"], how="left").with_columns(duplicates=0).lazy()


def _added(column: str, undisturbed: float) -> dict[str, pl.Expr]:
    """The DUT is charged only with what changed between its way in and its way out."""
    incoming = pl.col(f"in_{column}")
    return {
        "dut": pl.col(column) - (incoming - undisturbed).clip(0).fill_null(0),
        "generator": pl.when("forward").then(incoming),
        "callee": pl.when(~pl.col("forward")).then(incoming),
    }


def _figures(
    rows: pl.LazyFrame, total: pl.Expr, parties: dict[str, pl.Expr], plan: Plan | None
) -> dict[int, Figure]:
    """With a plan, also the course of the figure through each step."""
    series = {"total": total, **parties}
    samples = rows.select("step", **series, part=pl.lit(0) if plan is None else _part(plan)).drop_nulls(
        "total"
    )
    samples = samples.collect().lazy()
    spreads = [percentile(pl.col(name), q).alias(f"{name}{q}") for name in series for q in (0.5, 0.95)]
    parts = samples.filter(pl.col("part") < PARTS).group_by("step", "part").agg(pl.median("total"), pl.len())
    courses: dict[int, list[float]] = {}
    for step, _, median, _ in parts.filter(pl.col("len") >= 3).sort("part").collect().rows():
        courses.setdefault(step, []).append(median)
    figures = {}
    for step, row in by_step(samples, spreads).items():
        found = {n: Spread(row[f"{n}0.5"], row[f"{n}0.95"]) for n in series if row[f"{n}0.5"] is not None}
        course = courses.get(step, [])
        figures[step] = Figure(found.pop("total"), found, course if len(course) == PARTS else [])
    return figures


def _usage(judging: Judging, step: Step, column: int) -> float | None:
    """The mean of the samples that lie mostly in the steady part, or else of those that cover it."""
    start, end = step.steady_start / SECOND, step.end / SECOND
    samples = [(one[0], one[1], value) for one in judging.usage or [] if (value := one[column]) is not None]
    inside = [value for a, b, value in samples if start <= a and b <= end]
    inside = inside or [
        v for a, b, v in samples if min(b, end) - max(a, start) >= 0.5 * min(b - a, end - start)
    ]
    return fmean(inside) if inside else None
