"""The capture in a harness's terms. Times are seconds since 1970."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sipcap._run import Run

# SIPp gives up when a request's next copy would be due at 63 T1, half a second before Timer B or F.
_PATIENCE_T1 = 63
# A script holds its calls alike. One that lasted under this share of the usual time was aborted.
_ABORTED_SHARE = 0.1
# SIPp pays no heed to ICMP, and waits for its timeout.
_TIMED_OUT = ["timeout", "stalled", "unreachable"]
_SUCCEEDED = ["answered", "registered", "succeeded"]
_KINDS = ("calls", "registrations", "requests")
_KIND_OF_AXIS = {
    "registrations_per_s": "registrations",
    "burst_size": "registrations",
    "requests_per_s": "requests",
}

# How a script ended. Any other ending is a request's name and what became of it, such as "INVITE 486".
CLEAN, OPEN, LATE, ABORTED = "clean", "open", "late", "aborted"


@dataclass(frozen=True)
class Wire:
    """`attempts` are calls, and registrations or other requests. `scripts` joins those of one pass through
    a scenario. `kind` names the table that the load is of."""

    attempts: pl.DataFrame
    scripts: pl.DataFrame
    steps: list[dict[str, Any]]
    axis: str
    workload: str | None
    kind: str
    first_time: float
    last_time: float
    repeated_acks: int
    closed_windows: list[int]
    calls_open_with_register: bool

    def load_of(self, scripts: pl.DataFrame) -> pl.DataFrame:
        """Without the other kind of traffic. A REGISTER that should have opened a call is load."""
        if self.kind != "calls":
            return scripts.filter(~pl.col("is_call"))
        return scripts.filter(pl.col("is_call") | (~pl.col("succeeded") & self.calls_open_with_register))

    def window_closed(self, scripts: pl.DataFrame) -> bool:
        """Whether TCP held the sender back while these were under way."""
        if not self.closed_windows or not scripts["over_tcp"].any():
            return False
        return any(
            scripts["start"][0] - 1 <= second <= scripts["start"][-1] for second in self.closed_windows
        )


def read_wire(run: Run) -> Wire:
    summary = run.summary
    kind = _kind(summary)
    attempts = _attempts(run, kind, _PATIENCE_T1 * summary["settings"]["t1_ms"])
    return Wire(
        attempts,
        _scripts(attempts),
        summary["steps"],
        summary["capacity"]["axis"],
        summary["capacity"].get("workload"),
        kind,
        summary["capture"]["first_time"] or 0,
        summary["capture"]["last_time"] or 0,
        summary["sip"]["ack_retransmissions"],
        sorted({second for second, *_ in run._facts.totals["closed_windows"]}),
        attempts.select((pl.col("is_call") & pl.col("rrd_ms").is_not_null()).any()).item(),
    )


def _kind(summary: dict[str, Any]) -> str:
    """Virtual users are on one axis whatever they send."""
    steps = summary["steps"]
    if steps and summary["capacity"].get("workload") == "closed":
        load = sum(step["attempts"] for step in steps)
        return min(_KINDS, key=lambda kind: abs(sum(step[kind]["attempts"] for step in steps) - load))
    return _KIND_OF_AXIS.get(summary["capacity"]["axis"], "calls")


def _attempts(run: Run, kind: str, patience_ms: float) -> pl.DataFrame:
    start = pl.col("start").dt.epoch("ns") / 1e9
    shared: list[str | pl.Expr] = [
        "call_id",
        start,
        "step",
        "src",
        "transport",
        "outcome",
        "final_status",
        "first_response_ms",
    ]
    calls = run.scan("calls").select(
        *shared,
        *(
            "rrd_ms",
            "srd_ms",
            "srd_status",
            "answer_delay_ms",
            "sdt_s",
            "sdd_ms",
            "bye_status",
            "bye_timed_out",
        ),
        is_call=True,
        method=pl.lit("INVITE"),
        delay_ms=pl.lit(None, pl.Float64),
    )
    if kind == "requests":
        others = run.scan("requests").select(*shared, "method", "delay_ms", is_call=False)
    else:
        others = run.scan("registrations").select(*shared, "rrd_ms", is_call=False, method=pl.lit("REGISTER"))
    attempts = pl.concat([calls, others], how="diagonal").sort("start")

    # The caller's own requests belong to the latest attempt under their Call-ID.
    answered_after = pl.col("final_response_ms").fill_null(patience_ms).clip(upper_bound=patience_ms) / 1e3
    invite = pl.col("method") == "INVITE"
    silence_ms = pl.when(invite).then("first_response_ms").otherwise("final_response_ms")
    owners = attempts.select("call_id", "src", owner="start")
    requests = (
        run.scan("transactions")
        .filter(pl.col("method") != "ACK")
        .with_columns(start)
        .sort("start")
        .join_asof(owners, left_on="start", right_on="owner", by=["call_id", "src"], check_sortedness=False)
        .group_by("call_id", "owner")
        .agg(
            pl.col("retransmissions").sum(),
            repeated_answers=pl.col("response_retransmissions").filter(invite).sum(),
            first_bye_status=pl.col("final_status").filter(pl.col("method") == "BYE").first(),
            end=(pl.col("start") + answered_after).max(),
            late=((silence_ms > patience_ms) | (pl.col("final_response_ms") > patience_ms)).any(),
        )
    )
    return (
        attempts.join(requests, left_on=["call_id", "start"], right_on=["call_id", "owner"], how="left")
        .with_columns(
            pl.col("retransmissions", "repeated_answers").fill_null(0),
            end=pl.coalesce("end", "start"),
            succeeded=pl.col("outcome").is_in(_SUCCEEDED),
            timed_out=pl.col("outcome").is_in(_TIMED_OUT),
            over_tcp=pl.col("transport") != "udp",
            ending=_ending(),
            # SIPp takes "anything///ID" for the call with that ID.
            name=pl.col("call_id").str.replace("^.*///", ""),
        )
        .sort("start")
        .with_columns(turn=(pl.col("is_call").cum_sum().over("name").cast(pl.Int64) - 1).clip(0))
        .with_row_index("script")
        .with_columns(pl.col("script").min().over("name", "turn"))
        .collect()
    )


def _ending() -> pl.Expr:
    method, outcome = pl.col("method"), pl.col("outcome")
    return (
        pl.when(outcome == "incomplete")
        .then(pl.lit(OPEN))
        .when(outcome.is_in(_TIMED_OUT))
        .then(method + " timeout")
        .when(pl.col("late") & outcome.is_in(["auth_failed", "registered", "succeeded"]))
        .then(pl.lit(LATE))
        .when(~outcome.is_in(_SUCCEEDED))
        .then(pl.format("{} {}", method, pl.coalesce(pl.col("final_status").cast(pl.String), outcome)))
        .when("bye_timed_out")
        .then(pl.lit("BYE timeout"))
        .when(pl.col("bye_status") >= 300)  # SIPp follows a refused BYE with another, as it aborts the call
        .then(pl.format("BYE {}", pl.coalesce("first_bye_status", "bye_status")))
        .when("late")
        .then(pl.lit(LATE))
        .when(pl.col("is_call") & pl.col("sdd_ms").is_null() & (pl.col("sdd_ms").count() > 0))
        .then(pl.lit(OPEN))
        .when(pl.col("sdt_s") < _ABORTED_SHARE * pl.col("sdt_s").median())
        .then(pl.lit(ABORTED))
        .otherwise(pl.lit(CLEAN))
    )


def _scripts(attempts: pl.DataFrame) -> pl.DataFrame:
    troubled = pl.col("ending") != CLEAN
    return (
        attempts.group_by("script")
        .agg(
            pl.col("start").min(),
            pl.col("end").max(),
            pl.col("call_id", "final_status").last(),
            pl.col("step").drop_nulls().first(),
            pl.col("is_call", "timed_out", "over_tcp").any(),
            pl.col("succeeded").all(),
            pl.col("retransmissions", "repeated_answers").sum(),
            ending=pl.col("ending").filter(troubled).first().fill_null(CLEAN),
            went_on=(pl.col("timed_out").shift().fill_null(False) & ~pl.col("is_call").shift()).any(),
            # SIPp's default Call-ID is NUMBER-PID@ADDRESS.
            process=pl.col("name").first().str.extract(r"^\d+-(\d+)@"),
        )
        .sort("start")
    )
