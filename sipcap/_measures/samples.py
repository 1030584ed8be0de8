"""The rows that steps are judged on: each set-up and hang-up, each delay, and each stretch of a stream."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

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
from sipcap._facts.codes import TRANSPORTS, Outcome, outcome_is
from sipcap._facts.facts import Facts
from sipcap._load.plan import Axis, Plan, Step, of_step, place_in, step_of
from sipcap._measures.figures import figure_samples
from sipcap._measures.media import PACKET_INTERVAL_MS
from sipcap._measures.names import PARTIES, Criterion
from sipcap._options import Judging
from sipcap._tuning import JUDGED_ATTEMPTS

SET_UP_DELAYS = {
    Kind.CALLS: Criterion.SRD,
    Kind.REGISTRATIONS: Criterion.RRD,
    Kind.REQUESTS: Criterion.REQUEST_DELAY,
}
_TIME = pl.col("time")
Column = pl.Expr | str | None


class Samples(NamedTuple):
    """Every frame has `step` and `time`, which is null for media.

    A delay has its `total`, and the parts of `dut`, `callee` and `generator` where the capture shows them.
    """

    outcomes: pl.LazyFrame
    delays: dict[Criterion, pl.LazyFrame]
    figures: dict[str, pl.LazyFrame]
    streams: pl.LazyFrame | None

    def without(self, stretches: list[tuple[int, int]]) -> "Samples":
        outside = place_in(_TIME, _merged(stretches)).is_null()
        delays = {criterion: rows.filter(outside) for criterion, rows in self.delays.items()}
        figures = {name: rows.filter(outside) for name, rows in self.figures.items()}
        return Samples(self.outcomes.filter(outside), delays, figures, self.streams)


def _merged(stretches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def gather_samples(
    facts: Facts, plan: Plan, streams: pl.DataFrame, stretches: pl.LazyFrame | None, judging: Judging
) -> Samples:
    attempts, outcomes, delays = plan.attempts, _set_ups(facts, plan), {}
    # Registrations beside calls are part of their script. Anything else beside the load is background.
    for kind in [plan.kind, *[Kind.REGISTRATIONS] * (plan.of_calls and attempts.registrations.height > 0)]:
        # A redirect is a redirect server's answer, though RFC 6076 gives it no SRD.
        served = attempts.of(kind).lazy().filter(outcome_is(Outcome.SUCCEEDED, Outcome.REDIRECTED))
        total = pl.coalesce("srd_ms", "final_ms") if kind is Kind.CALLS else "final_ms"
        delays[SET_UP_DELAYS[kind]] = _delay(served, "offered", total, "inside_ms", "beyond_ms", "caller_ms")
    if attempts.secured:
        delays[Criterion.HANDSHAKE] = _handshakes(attempts.secured.handshakes.lazy(), plan.steps)
    if plan.of_calls:
        hang_ups, own = _hang_ups(facts, plan), pl.col("bye_inside_ms").clip(0, pl.col("sdd_ms"))
        delays[Criterion.SDD] = _delay(hang_ups, "time", "sdd_ms", own, pl.col("sdd_ms") - own)
        # Only those that went wrong are counted; the rest are judged by their delay.
        later = [
            hang_ups.filter(~pl.col("succeeded") | pl.col("failed") | pl.col("refused")),
            *_after_answer(plan),
        ]
        outcomes = pl.concat([outcomes, *later], how="diagonal_relaxed").select(*outcomes.collect_schema())
        outcomes = outcomes.with_columns(cs.boolean().fill_null(False))
    if judging.limit(Criterion.FIRST_RESPONSE) is not None:
        delays[Criterion.FIRST_RESPONSE] = _delay(plan.load, "offered", "first_response_ms")
    if stretches is not None:
        delays |= media_delays(stretches)
    outcomes, *frames = (rows.lazy() for rows in pl.collect_all([outcomes, *delays.values()]))
    figures = figure_samples(plan, streams, stretches, judging)
    return Samples(outcomes, dict(zip(delays, frames, strict=True)), figures, stretches)


def _delay(
    rows: pl.LazyFrame, time: Column, total: Column, dut: Column = None, callee: Column = None,
    generator: Column = None,
) -> pl.LazyFrame:  # fmt: skip
    chosen = rows.select(
        "step", "steady", "node", time=time, total=total, dut=dut, callee=callee, generator=generator
    )
    return chosen.drop_nulls(["step", "total"]).cast({cs.by_name("total", *PARTIES): pl.Float32})


def _handshakes(rows: pl.LazyFrame, steps: list[Step]) -> pl.LazyFrame:
    """From the SYN to the last Finished, in the steps that have enough of them to be judged by."""
    steady = pl.col("start").is_between(
        of_step(s.steady_start for s in steps), of_step(s.steady_end for s in steps)
    )
    placed = rows.with_columns(step=step_of(pl.col("start"), steps)).with_columns(steady=steady)
    enough = placed.filter(pl.len().over("step") >= JUDGED_ATTEMPTS)
    return _delay(enough, "start", "total", "dut", generator=pl.col("total") - pl.col("dut"))


def _within_steps(time: pl.Expr, plan: Plan) -> pl.Expr:
    """Away from a step's edges. A storm's refreshes come long after it, and all count."""
    start, end = of_step(s.sure_start for s in plan.steps), of_step(s.steady_end for s in plan.steps)
    return time.is_between(start, end) | (plan.axis is Axis.BURST_SIZE)


def _has_waited(since: pl.Expr, facts: Facts) -> pl.Expr:
    """Unanswered for three times T1, a request has been sent twice more; it is not merely on its way."""
    return facts.watched_until(since) - since > 3 * facts.reading.t1_ns


def _may_hide_answers(facts: Facts, plan: Plan) -> bool:
    """Nothing proves a final response but an INVITE's. A client on UDP that has none sends its request again,
    and one on TCP never does, so there only a gap in the stream gives reason to doubt.

    Over TLS the engine has already set aside each request whose answer a gap may hide.
    """
    used = {TRANSPORTS[n] for n in facts.tables[plan.kind].select("transport").unique().collect().to_series()}
    return bool(used <= {"udp"} or (facts.totals["skipped_stream_bytes"] and used - {"tls", "wss"}))


def _set_ups(facts: Facts, plan: Plan) -> pl.LazyFrame:
    unanswered = pl.col("first_response_ms").is_null() | pl.col("final_status").is_null() & ~pl.col("rang")
    # No call that was answered or refused rang for half as long.
    longest_ring = (pl.col("decided") - pl.col("start")).max()
    waited = _has_waited(pl.col("start") + pl.when(unanswered).then(0).otherwise(2 * longest_ring), facts)
    missed = pl.col("final_response_missed")
    may_hide_answers = not plan.of_calls and _may_hide_answers(facts, plan)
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


def _after_set_up(rows: pl.LazyFrame, plan: Plan) -> pl.LazyFrame:
    """What befalls a call meets the load of the step in which it happens. In a pause, it is its call's."""
    during = step_of(_TIME, plan.steps)
    placed = rows.with_columns(step=pl.coalesce(during, "step"), paused=during.is_null(), hang_up=True)
    return placed.with_columns(counted=pl.col("paused") | _within_steps(_TIME, plan))


def _hang_ups(facts: Facts, plan: Plan) -> pl.LazyFrame:
    timeout, status = facts.timeout_ns, pl.col("bye_status")
    sent = after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s")) - pl.col("bye_timed_out") * timeout
    failed = BYE_FAILED & (status.is_null() | (status == 408) | status.is_between(500, 599))
    calls = plan.attempts.calls.lazy().drop_nulls(["step", "sdt_s"]).with_columns(time=sent)
    return _after_set_up(calls, plan).select(
        *("key", "step", "time", "hang_up", "counted", "sdd_ms", "bye_inside_ms", "retransmissions"),
        node="server",
        failed_beyond="bye_failed_beyond",
        steady=pl.when("paused").then("steady").otherwise("counted"),
        status=status,
        settled=pl.when("bye_timed_out").then(_TIME + timeout).otherwise(after("time", pl.col("sdd_ms"))),
        succeeded=pl.col("sdd_ms").is_not_null(),
        failed=failed,
        timed_out="bye_timed_out",
        unrepeated=pl.col("bye_timed_out")
        & (pl.col("retransmissions") == 0)
        & (plan.attempts.calls["bye_timed_out"].any() and _may_hide_answers(facts, plan)),
        refused=BYE_FAILED & ~failed,
        overdue=status.is_null() & ~BYE_FAILED & _has_waited(_TIME, facts),
    )


def _after_answer(plan: Plan) -> Iterator[pl.LazyFrame]:
    if (faults := plan.attempts.after_answer).height:
        rows = faults.join(plan.attempts.calls.select("key", "step").drop_nulls(), on="key").lazy()
        failed = ~pl.col("may_be_scripted")
        yield _after_set_up(rows, plan).with_columns(failed=failed, failed_beyond="beyond", settled="time")


def media_delays(stretches: pl.LazyFrame) -> dict[Criterion, pl.LazyFrame]:
    return {
        Criterion.MAX_DELTA: _media_delay(stretches, "judged_delta_ms", PACKET_INTERVAL_MS),
        Criterion.JITTER: _media_delay(stretches, "mean_jitter_ms", 0),
    }


def _media_delay(stretches: pl.LazyFrame, column: str, undisturbed: float) -> pl.LazyFrame:
    """The DUT is charged only with what changed between its way in and its way out."""
    incoming, forward = pl.col(f"in_{column}"), pl.col("forward")
    own = pl.col(column) - (incoming - undisturbed).clip(0).fill_null(0)
    sent = stretches.filter("from_dut").with_columns(steady=True, node=pl.lit(None, pl.Int64))
    callee, generator = (pl.when(way).then(incoming) for way in (~forward, forward))
    return _delay(sent, pl.lit(None, pl.Int64), column, own, callee, generator)
