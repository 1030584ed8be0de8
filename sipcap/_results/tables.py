"""The public tables: names for the engine's numbers, rows in time order. docs/results.md has the columns."""

from collections.abc import Callable
from typing import Any

import polars as pl

from sipcap._analysis import Analysis
from sipcap._assess.aftermath import is_failure
from sipcap._attempts import media
from sipcap._attempts.attempts import BYE_FAILED, FAILED, SUCCEEDED, Kind, after
from sipcap._facts import codes
from sipcap._facts.codes import Outcome, named, outcome_is
from sipcap._load.plan import step_of
from sipcap._present.failures import describe_node_steps
from sipcap._results.connections import connections_table
from sipcap._results.summary_tables import failures_table, incidents_table, nodes_table, steps_table
from sipcap._results.timeline import timeline

TIME = pl.Datetime("ns", "UTC")


def _time(column: str) -> pl.Expr:
    return pl.col(column).cast(TIME)


def _hop(analysis: Analysis) -> list[pl.Expr]:
    hosts = analysis.facts.totals["hosts"]
    return [named("src", hosts), pl.col("src_port"), named("dst", hosts), pl.col("dst_port")]


def _transport() -> pl.Expr:
    return named("transport", codes.TRANSPORTS)


def _with_step(rows: pl.LazyFrame, analysis: Analysis) -> pl.LazyFrame:
    attempts = analysis.plan.attempts
    steps = pl.concat(attempts.of(kind).lazy().select("key", "step") for kind in Kind)
    return rows.join(steps, on="key", how="left")


def _with_fate(rows: pl.LazyFrame, kind: Kind, analysis: Analysis) -> pl.LazyFrame:
    """Adds the node that served each attempt, whether it failed, and the headers that were asked for.

    Within steps, `failed` is what the `failures` table counts.
    """
    attempts, facts, key = analysis.plan.attempts.of(kind), analysis.facts, pl.col("key")
    by_itself = FAILED | pl.col("retried_from").is_not_null()
    if kind is Kind.CALLS:
        faults = analysis.plan.attempts.after_answer.filter(~pl.col("may_be_scripted"))
        by_itself |= BYE_FAILED | key.is_in(faults["key"].implode())
    if analysis.plan.steps and kind is analysis.plan.kind:
        judged = analysis.assessment.samples.outcomes.filter(is_failure(analysis.assessment.trials)).collect()
        by_itself = (
            pl.when(pl.col("step").is_null()).then(by_itself).otherwise(key.is_in(judged["key"].implode()))
        )
    names = {one: facts.endpoint_name(one) for one in attempts["server"].drop_nulls().unique()}
    node = pl.col("server").replace_strict(names, default=None, return_dtype=pl.String)
    rows = rows.join(attempts.lazy().select("key", node=node, failed=by_itself), on="key", how="left")
    for number in range(len(facts.reading.headers)):
        values = facts.tables["headers"].filter(header=number).sort("frame").unique("key", keep="first")
        rows = rows.join(
            values.select("key", pl.col("value").alias(f"header {number}")), on="key", how="left"
        )
    return rows.sort("start", "key")


def _fate(analysis: Analysis, end: pl.Expr) -> list[pl.Expr]:
    headers = (
        pl.col(f"header {number}").alias(name) for number, name in enumerate(analysis.facts.reading.headers)
    )
    return [end.cast(TIME).alias("end"), pl.col("node"), pl.col("failed"), *headers]


_DECIDED = after("start", pl.coalesce("final_ms", "unreachable_ms"))
_HUNG_UP = after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s") + pl.col("sdd_ms").fill_null(0))


def _calls(analysis: Analysis) -> pl.LazyFrame:
    facts, attempts = analysis.facts, analysis.plan.attempts
    own = attempts.calls.lazy().select(
        "key", "step", "inside_ms", "beyond_ms", "refusal_relayed", "swallowed"
    )
    worst = (
        analysis.streams.lazy()
        .group_by("key")
        .agg(
            pl.col("mean_jitter_ms", "max_delta_ms").max(),
            loss_pct=media.loss_pct().max(),
            mos=media.mos().min(),
        )
    )
    refused = outcome_is(Outcome.REJECTED, Outcome.SERVER_ERROR, Outcome.AUTH_FAILED, Outcome.REDIRECTED)
    maker = pl.when(pl.col("refusal_relayed").fill_null(True)).then(pl.lit("callee")).otherwise(pl.lit("dut"))
    can_tell = not attempts.one_sided or not analysis.dut.endpoints
    opened = pl.col("register_shares_call_id") | attempts.calls_open_with_register
    rows = facts.tables["calls"].join(own, on="key", how="left").join(worst, on="key", how="left")
    faults = attempts.after_answer.lazy().filter(~pl.col("may_be_scripted")).select("key", "fault")
    rows = rows.join(faults, on="key", how="left")
    return _with_fate(rows, Kind.CALLS, analysis).select(
        "call_id",
        _time("start"),
        *("frame", "step", "caller", "callee"),
        *_hop(analysis),
        _transport(),
        named("outcome", codes.CALL_OUTCOMES),
        "final_status",
        pl.when(outcome_is(Outcome.CANCELLED))
        .then(pl.lit("caller"))
        .when(refused & can_tell)
        .then(maker)
        .alias("ended_by"),
        "challenged",
        pl.when(opened).then("rrd_ms").alias("rrd_ms"),
        *("first_response_ms", "srd_ms", "srd_status"),
        pl.when(SUCCEEDED).then("final_ms").alias("answer_delay_ms"),
        *(
            "sdt_s",
            "sdd_ms",
            "bye_status",
            "bye_timed_out",
            "late_answer",
            "retransmissions",
            "timeouts",
            "legs",
        ),
        dut_delay_ms="inside_ms",
        callee_delay_ms=pl.col("beyond_ms").cast(pl.Float64).round(3),
        lost_in_dut=pl.when(not attempts.one_sided).then(
            pl.col("swallowed").cast(pl.String).replace("0", "INVITE")
        ),
        failed_after_answer=named("fault", codes.FAULTS),
        audio=media.audio(media.expects_audio(not analysis.streams.is_empty(), facts.last_time)),
        **{name: pl.col(name) for name in ("mean_jitter_ms", "max_delta_ms", "loss_pct", "mos")},
        **{
            column.meta.output_name(): column
            for column in _fate(analysis, pl.when(SUCCEEDED).then(_HUNG_UP).otherwise(_DECIDED))
        },
    )


def _legs(analysis: Analysis) -> pl.LazyFrame:
    return (
        _with_step(analysis.facts.tables["legs"], analysis)
        .sort("start", "frame", "key")
        .select(
            "call_id",
            pl.coalesce("parent_call_id", "call_id"),
            _time("start"),
            *("frame", "step"),
            *_hop(analysis),
            _transport(),
            named("linked_by", codes.LINKS),
            *("final_status", "retransmissions", "retried_elsewhere"),
            receiver_delay_ms="inside_ms",
            next_hop_delay_ms=pl.col("beyond_ms").cast(pl.Float64).round(3),
        )
    )


def _registrations(analysis: Analysis) -> pl.LazyFrame:
    rows = _with_fate(
        _with_step(analysis.facts.tables["registrations"], analysis), Kind.REGISTRATIONS, analysis
    )
    # The client's last successful change to its binding was to add it.
    changed = pl.when(SUCCEEDED & (pl.col("binding") != codes.BINDINGS.index("query"))).then("binding")
    bound = (changed.shift().forward_fill().over("client") == 0).fill_null(False)
    kind = (
        pl.when((pl.col("binding") == 0) & bound)
        .then(pl.lit("refresh"))
        .otherwise(named("binding", codes.BINDINGS))
    )
    return rows.select(
        "call_id",
        _time("start"),
        *("frame", "step", "aor"),
        *_hop(analysis),
        _transport(),
        kind.alias("kind"),
        "challenged",
        named("outcome", codes.REGISTRATION_OUTCOMES),
        *("final_status", "first_response_ms"),
        pl.when(SUCCEEDED).then("final_ms").alias("rrd_ms"),
        "retransmissions",
        *_fate(analysis, _DECIDED),
    )


def _requests(analysis: Analysis) -> pl.LazyFrame:
    rows = _with_fate(_with_step(analysis.facts.tables["requests"], analysis), Kind.REQUESTS, analysis)
    return rows.select(
        "call_id",
        named("method", analysis.facts.totals["methods"]),
        _time("start"),
        *("frame", "step", "sender", "recipient"),
        *_hop(analysis),
        _transport(),
        "challenged",
        named("outcome", codes.OUTCOMES),
        *("final_status", "first_response_ms"),
        pl.when(SUCCEEDED).then("final_ms").alias("delay_ms"),
        "retransmissions",
        *_fate(analysis, _DECIDED),
    )


def _transactions(analysis: Analysis) -> pl.LazyFrame:
    tables = analysis.facts.tables
    attempts = pl.concat(tables[name].select("key", own_id="call_id") for name in Kind)
    rows = _with_step(tables["transactions"], analysis).join(attempts, on="key", how="left")
    rows = rows.with_columns(pl.coalesce("call_id", "own_id"))
    return rows.sort("start", "frame", "call_id", "cseq", "method").select(
        "call_id",
        named("method", analysis.facts.totals["methods"]),
        "cseq",
        *_hop(analysis),
        _transport(),
        _time("start"),
        *("frame", "step", "first_response_ms", "final_response_ms", "final_status", "retransmissions"),
        *("response_retransmissions", "timed_out"),
    )


def _messages(analysis: Analysis) -> pl.LazyFrame:
    rows = _with_step(analysis.facts.tables["messages"].with_row_index(), analysis)
    return rows.sort("time", "index").select(
        _time("time"),
        *("frame", "step"),
        *_hop(analysis),
        _transport(),
        "call_id",
        named("method", analysis.facts.totals["methods"]),
        *("status", "reason", "cseq", "retransmission"),
    )


def _streams(analysis: Analysis) -> pl.LazyFrame:
    names = analysis.facts.tables["streams"].select("stream", "call_id")
    rows = _with_step(analysis.streams.lazy().join(names, on="stream"), analysis)
    relayed = pl.when("from_dut")
    # Where the relay kept the sequence numbers, counting packets in and out also shows a lost tail.
    counted = (pl.col("in_packets").cast(pl.Int64) - pl.col("packets")).clip(0)
    by_gaps = (pl.col("lost") - pl.col("in_lost")).clip(0)
    return rows.sort("start", "stream").select(
        "call_id",
        _time("start"),
        _time("end"),
        "frame",
        pl.when(pl.col("key").is_null())
        .then(step_of(pl.col("start"), analysis.plan.steps))
        .otherwise("step")
        .alias("step"),
        *_hop(analysis),
        *("ssrc", "payload_type", "codec", "clock_hz", "packets", "lost"),
        media.loss_pct().alias("loss_pct"),
        *("duplicates", "reordered", "restarts", "dtmf_events", "mean_jitter_ms", "max_jitter_ms"),
        *("max_delta_ms", "max_gap_ms"),
        media.mos().alias("mos"),
        *("rtcp_lost", "rtcp_jitter_ms", "rtcp_rtt_ms", "from_dut"),
        dut_lost=relayed.then(pl.when(pl.col("transit_ms").is_not_null()).then(counted).otherwise(by_gaps)),
        dut_jitter_ms=relayed.then(pl.col("mean_jitter_ms") - pl.col("in_mean_jitter_ms")),
        dut_transit_ms=relayed.then("transit_ms"),
    )


def public_tables(analysis: Analysis, summary: dict[str, Any]) -> dict[str, Callable[[], pl.LazyFrame]]:
    """Each is built only when asked for."""
    builders: dict[str, Callable[[Analysis], pl.LazyFrame]] = {
        "calls": _calls,
        "legs": _legs,
        "registrations": _registrations,
        "requests": _requests,
        "transactions": _transactions,
        "streams": _streams,
        "connections": connections_table,
        "timeline": timeline,
        "steps": lambda _: steps_table(summary),
        "failures": lambda _: failures_table(summary),
        "nodes": lambda _: nodes_table(
            [row for node in analysis.nodes for row in describe_node_steps(node, analysis)]
        ),
        "incidents": lambda _: incidents_table(summary),
    }
    if analysis.facts.reading.messages:
        builders["messages"] = _messages

    def later(build: Callable[[Analysis], pl.LazyFrame]) -> Callable[[], Any]:
        # Unsigned columns would wrap round in a user's first subtraction.
        return lambda: build(analysis).with_columns(pl.selectors.integer().cast(pl.Int64))

    return {name: later(build) for name, build in builders.items()}
