"""The rows that steps are judged on: each set-up and hang-up, each delay, and each stretch of a stream."""

from dataclasses import dataclass, replace

import polars as pl

from sipcap._assess.figures import figure_samples
from sipcap._assess.findings import Criterion
from sipcap._assess.pauses import with_dropped_packets
from sipcap._attempts.attempts import (
    BYE_FAILED,
    FAILED,
    INCOMPLETE,
    REFUSED,
    RETRIED,
    SUCCEEDED,
    TIMED_OUT,
    UNREACHABLE,
    Kind,
    after,
)
from sipcap._facts.codes import SECOND, TRANSPORTS, Outcome, outcome_is
from sipcap._facts.facts import Facts
from sipcap._load.plan import Axis, Plan, Step, of_step, place_in, step_of
from sipcap._options import Judging
from sipcap._tuning import JUDGED_ATTEMPTS

SET_UP_DELAYS = {
    Kind.CALLS: Criterion.SRD,
    Kind.REGISTRATIONS: Criterion.RRD,
    Kind.REQUESTS: Criterion.REQUEST_DELAY,
}
# The usual packet interval: what a stream's largest gap would be had nobody disturbed it.
_PACKET_INTERVAL_MS = 20


@dataclass(frozen=True)
class Samples:
    """Every frame has `step`, and those of signalling have `time`.

    A delay has its `total`, and the parts of `dut`, `callee` and `generator` where the capture shows them.
    """

    outcomes: pl.LazyFrame
    delays: dict[Criterion, pl.LazyFrame]
    media_delays: dict[Criterion, pl.LazyFrame]
    figures: dict[str, pl.LazyFrame]
    streams: pl.LazyFrame | None

    def without(self, stretches: list[tuple[int, int]]) -> "Samples":
        outside = place_in(pl.col("time"), stretches).is_null()
        delays = {criterion: rows.filter(outside) for criterion, rows in self.delays.items()}
        figures = {name: rows.filter(outside) for name, rows in self.figures.items()}
        return replace(self, outcomes=self.outcomes.filter(outside), delays=delays, figures=figures)


def gather_samples(facts: Facts, plan: Plan, streams: pl.DataFrame, judging: Judging) -> Samples:
    attempts = plan.attempts
    parts = {"dut": pl.col("inside_ms"), "callee": pl.col("beyond_ms"), "generator": pl.col("caller_ms")}
    outcomes, delays = [_set_ups(facts, plan)], {}
    # A redirect is a redirect server's answer, though RFC 6076 gives it no SRD.
    served = outcome_is(Outcome.SUCCEEDED, Outcome.REDIRECTED)
    # Registrations beside calls are part of their script. Anything else beside the load is background.
    for kind in [
        plan.kind,
        *([Kind.REGISTRATIONS] if plan.of_calls and attempts.registrations.height else []),
    ]:
        total = pl.coalesce("srd_ms", "final_ms") if kind is Kind.CALLS else pl.col("final_ms")
        delays[SET_UP_DELAYS[kind]] = _delay(
            attempts.of(kind).lazy().filter(served), pl.col("offered"), total, parts
        )
    if attempts.secured:
        delays[Criterion.HANDSHAKE] = _handshakes(attempts.secured.handshakes.lazy(), plan.steps)
    if plan.of_calls:
        hang_ups = _hang_ups(facts, plan)
        # Only those that went wrong are counted; the rest are judged by their delay.
        outcomes.append(
            hang_ups.filter(~pl.col("succeeded") | pl.col("failed") | pl.col("refused")).select(
                outcomes[0].collect_schema().names()
            )
        )
        outcomes.append(_after_answer(plan).select(outcomes[0].collect_schema().names()))
        own = pl.col("bye_inside_ms").clip(0, pl.col("sdd_ms"))
        parts = {"dut": own, "callee": pl.col("sdd_ms") - own}
        delays[Criterion.SDD] = _delay(hang_ups, pl.col("time"), pl.col("sdd_ms"), parts)
    if judging.limit(Criterion.FIRST_RESPONSE) is not None:
        delays[Criterion.FIRST_RESPONSE] = _delay(
            plan.load, pl.col("offered"), pl.col("first_response_ms"), {}
        )
    stretches = None if streams.is_empty() else _stream_stretches(facts, plan.steps, streams)
    media_delays = {} if stretches is None else _media_delays(stretches.filter("from_dut"))
    frames = [
        rows.lazy()
        for rows in pl.collect_all([pl.concat(outcomes, how="vertical_relaxed"), *delays.values()])
    ]
    return Samples(
        frames[0],
        dict(zip(delays, frames[1:], strict=True)),
        media_delays,
        figure_samples(plan, streams, stretches, judging),
        stretches,
    )


def _delay(rows: pl.LazyFrame, time: pl.Expr, total: pl.Expr, parts: dict[str, pl.Expr]) -> pl.LazyFrame:
    figures = {"total": total} | {
        party: parts.get(party, pl.lit(None)) for party in ("dut", "callee", "generator")
    }
    chosen = rows.select(
        "step", "steady", "node", time=time, **{n: e.cast(pl.Float32) for n, e in figures.items()}
    )
    return chosen.drop_nulls(["step", "total"])


def _handshakes(rows: pl.LazyFrame, steps: list[Step]) -> pl.LazyFrame:
    """From the SYN to the last Finished, in the steps that have enough of them to be judged by."""
    start = pl.col("start")
    steady = start.is_between(
        of_step([s.steady_start for s in steps]), of_step([s.steady_end for s in steps])
    )
    placed = rows.with_columns(step=step_of(start, steps)).with_columns(steady=steady)
    parts = {"dut": pl.col("dut"), "generator": pl.col("total") - pl.col("dut")}
    return _delay(placed.filter(pl.len().over("step") >= JUDGED_ATTEMPTS), start, pl.col("total"), parts)


def _within_steps(time: pl.Expr, plan: Plan) -> pl.Expr:
    """Away from a step's edges. A storm's refreshes come long after it, and all count."""
    start, end = of_step([s.sure_start for s in plan.steps]), of_step([s.steady_end for s in plan.steps])
    return time.is_between(start, end) | (plan.axis is Axis.BURST_SIZE)


def _has_waited(since: pl.Expr, facts: Facts) -> pl.Expr:
    """Unanswered for three times T1, a request has been sent twice more; it is not merely on its way."""
    return facts.watched_until(since) - since > 3 * facts.reading.t1_ns


def _set_ups(facts: Facts, plan: Plan) -> pl.LazyFrame:
    unanswered = pl.col("first_response_ms").is_null() | pl.col("final_status").is_null() & ~pl.col("rang")
    # No call that was answered or refused rang for half as long.
    longest_ring = (pl.col("decided") - pl.col("start")).max()
    waited = _has_waited(pl.col("start") + pl.when(unanswered).then(0).otherwise(2 * longest_ring), facts)
    missed = pl.col("final_response_missed")
    # Nothing proves a final response but an INVITE's. A client on UDP that has none sends its request again,
    # and one on TCP never does, so there only a gap in the stream gives reason to doubt.
    # Over TLS the engine has already set aside each request whose answer a gap may hide.
    used = {TRANSPORTS[n] for n in facts.tables[plan.kind].select("transport").unique().collect().to_series()}
    may_hide_answers = not plan.of_calls and bool(
        used <= {"udp"} or (facts.totals["skipped_stream_bytes"] and used - {"tls", "wss"})
    )
    return plan.load.drop_nulls("step").select(
        *("key", "step", "retransmissions", "needless_retransmissions"),
        node=pl.coalesce("retried_from", "node"),
        failed_beyond=pl.col("failed_beyond") & ~RETRIED,
        time="offered",
        hang_up=False,
        counted=_within_steps(pl.col("offered"), plan),
        status=pl.when(~RETRIED | FAILED).then("final_status"),
        first_response_ms=pl.col("first_response_ms").cast(pl.Float32),
        settled=pl.coalesce("decided", pl.col("start") + facts.timeout_ns),
        succeeded=SUCCEEDED,
        failed=FAILED | RETRIED,
        timed_out=TIMED_OUT,
        # A connection that failed has no key, and sent no request.
        unrepeated=TIMED_OUT
        & (pl.col("retransmissions") == 0)
        & pl.col("key").is_not_null()
        & may_hide_answers,
        refused=REFUSED & ~RETRIED,
        incomplete=INCOMPLETE & ~missed & ~RETRIED,
        overdue=INCOMPLETE & ~missed & ~RETRIED & waited.fill_null(False),
        final_missed=missed & ~RETRIED,
        unreachable=UNREACHABLE,
        retried=RETRIED & ~FAILED,
        fault=pl.lit(None, pl.UInt8),
    )


def _hang_ups(facts: Facts, plan: Plan) -> pl.LazyFrame:
    """A BYE meets the load of the step in which it is sent. In a pause, it belongs to its call's step."""
    timeout = facts.timeout_ns
    sent = after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s")) - pl.col("bye_timed_out") * timeout
    status, time = pl.col("bye_status"), pl.col("time")
    failed = BYE_FAILED & (status.is_null() | (status == 408) | status.is_between(500, 599))
    during = step_of(time, plan.steps)
    return (
        plan.attempts.calls.lazy()
        .filter(pl.col("step").is_not_null() & pl.col("sdt_s").is_not_null())
        .with_columns(time=sent)
        .with_columns(pl.coalesce(during, "step").alias("step"), paused=during.is_null())
        .with_columns(counted=pl.col("paused") | _within_steps(time, plan))
        .select(
            *(
                "key",
                "step",
                "time",
                "counted",
                "sdd_ms",
                "bye_inside_ms",
                "retransmissions",
                "needless_retransmissions",
            ),
            node="server",
            failed_beyond=pl.col("bye_failed_beyond").fill_null(False),
            hang_up=True,
            steady=pl.col("counted") & ~pl.col("paused") | pl.col("steady") & pl.col("paused"),
            status=status,
            first_response_ms=pl.lit(None, pl.Float32),
            settled=pl.when("bye_timed_out").then(time + timeout).otherwise(after("time", pl.col("sdd_ms"))),
            succeeded=pl.col("sdd_ms").is_not_null(),
            failed=failed,
            timed_out="bye_timed_out",
            unrepeated=False,
            refused=BYE_FAILED & ~failed,
            incomplete=False,
            overdue=status.is_null() & ~BYE_FAILED & _has_waited(time, facts),
            final_missed=False,
            unreachable=False,
            retried=False,
            fault=pl.lit(None, pl.UInt8),
        )
    )


def _after_answer(plan: Plan) -> pl.LazyFrame:
    """Like a BYE, such a fault meets the load of the step in which it happens."""
    calls, faults = plan.attempts.calls, plan.attempts.after_answer
    steps = (calls if faults.height else calls.clear()).select("key", "step").drop_nulls()
    during = step_of(pl.col("time"), plan.steps)
    never = [
        "succeeded",
        "timed_out",
        "unrepeated",
        "refused",
        "incomplete",
        "overdue",
        "final_missed",
        "unreachable",
        "retried",
    ]
    return (
        faults.join(steps, on="key")
        .lazy()
        .with_columns(pl.coalesce(during, "step").alias("step"), paused=during.is_null())
        .with_columns(
            **dict.fromkeys(never, False),
            **dict.fromkeys(["retransmissions", "needless_retransmissions"], 0),
            status=pl.lit(None, pl.UInt16),
            first_response_ms=pl.lit(None, pl.Float32),
            counted=pl.col("paused") | _within_steps(pl.col("time"), plan),
            hang_up=True,
            failed=~pl.col("may_be_scripted"),
            failed_beyond="beyond",
            settled="time",
        )
    )


def _stream_stretches(facts: Facts, steps: list[Step], streams: pl.DataFrame) -> pl.LazyFrame:
    """Each stream's figures over the whole seconds of each steady part, beside its source's."""
    windows = []
    for step in steps:
        # A ramp's slices have no steady part, and share out every second among them.
        margin = 0 if step.ramp else SECOND // 2
        start, end = step.plateau or (step.steady_start, step.end if step.ramp else step.steady_end)
        windows.append((start + margin, max(end - margin, start + margin)))
    middle = pl.col("second").cast(pl.Int64) * SECOND + SECOND // 2
    seconds = facts.tables["stream_seconds"].with_columns(step=place_in(middle, windows)).drop_nulls("step")
    stretches = seconds.group_by("stream", "step").agg(
        pl.col("packets", "lost").cast(pl.Int64).sum(),
        pl.col("max_delta_ms").max().cast(pl.Float64),
        pl.col("transit_ms").cast(pl.Float64).mean(),
        mean_jitter_ms=pl.col("jitter_ms").cast(pl.Float64).mean(),
    )
    own = stretches.collect().join(streams.select("stream", "upstream", "from_dut", "forward"), on="stream")
    own = with_dropped_packets(facts, steps, streams, seconds, own)
    sources = own.select(
        "step",
        pl.col("stream").alias("upstream"),
        pl.col("lost", "max_delta_ms", "mean_jitter_ms").name.prefix("in_"),
    )
    return own.join(sources, on=["upstream", "step"], how="left").with_columns(duplicates=0).lazy()


def _media_delays(sent: pl.LazyFrame) -> dict[Criterion, pl.LazyFrame]:
    """The DUT is charged only with what changed between its way in and its way out."""

    def delay(column: str, undisturbed: float) -> pl.LazyFrame:
        incoming = pl.col(f"in_{column}")
        return sent.drop_nulls(column).select(
            "step",
            steady=True,
            time=pl.lit(None, pl.Int64),
            total=column,
            dut=pl.col(column) - (incoming - undisturbed).clip(0).fill_null(0),
            callee=pl.when(~pl.col("forward")).then(incoming),
            generator=pl.when("forward").then(incoming),
        )

    return {
        Criterion.MAX_DELTA: delay("max_delta_ms", _PACKET_INTERVAL_MS),
        Criterion.JITTER: delay("mean_jitter_ms", 0),
    }
