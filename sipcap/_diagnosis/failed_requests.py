"""What failed in each step, who said so or stayed silent, and where the first such failure is."""

from dataclasses import dataclass
from enum import StrEnum, auto

import polars as pl

from sipcap._assess.aftermath import is_failure
from sipcap._assess.assessment import Assessment
from sipcap._attempts.attempts import Kind, after
from sipcap._facts.codes import FAULTS, Fault, endpoint
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan


class Stage(StrEnum):
    SET_UP = auto()
    IN_CALL = auto()
    HANG_UP = auto()


@dataclass(frozen=True)
class FailureGroup:
    """`status` is None for silence, and the first frame is then the request that timed out at the first
    time."""

    step: int
    stage: Stage
    # None for a connection that failed before any request.
    method: str | None
    fault: Fault | None
    status: int | None
    unreachable: bool
    sender: int | None
    count: int
    first_time: int
    first_frame: int | None
    # How many were passed on to a next hop that stayed silent, and which; and how many it had accepted.
    unanswered_beyond: int
    silent: list[int]
    accepted_beyond: int


def group_failures(facts: Facts, plan: Plan, assessment: Assessment) -> list[FailureGroup]:
    if not any(counts.failed or counts.refused for counts in assessment.measures.counts.values()):
        return []
    failed = assessment.samples.outcomes.filter(is_failure(assessment.trials)).collect()
    if failed.is_empty():
        return []
    methods = facts.totals["methods"]
    invite, ack, bye, register = (methods.index(name) for name in ("INVITE", "ACK", "BYE", "REGISTER"))
    own = {Kind.CALLS: pl.lit(invite), Kind.REGISTRATIONS: pl.lit(register), Kind.REQUESTS: pl.col("method")}
    keys = failed["key"].drop_nulls().implode()
    attempts = pl.concat(
        facts.tables[kind]
        .filter(pl.col("key").is_in(keys))
        .select("key", "frame", method=method.cast(pl.UInt16))
        for kind, method in own.items()
    )
    fault = pl.col("fault")
    of_faults = {FAULTS.index(Fault.HUNG_UP): bye, FAULTS.index(Fault.ACK_LOST): ack}
    method = pl.when(fault.is_not_null()).then(fault.replace_strict(of_faults, default=invite))
    stage = pl.when(fault.is_not_null()).then(pl.lit(Stage.IN_CALL.value))
    rows = (
        failed.lazy()
        .with_row_index("row")
        .join(attempts, on="key", how="left")
        .with_columns(
            method=method.when("hang_up").then(bye).otherwise("method").cast(pl.UInt16),
            stage=stage.when("hang_up")
            .then(pl.lit(Stage.HANG_UP.value))
            .otherwise(pl.lit(Stage.SET_UP.value)),
        )
    )
    traced = rows.join(_trace(rows.filter(fault.is_null()), facts, keys), on="row", how="left")
    silent = pl.when("failed_beyond").then("silent")
    time, frame = (
        pl.when(pl.col("timed_out") | pl.col("unreachable"))
        .then(pl.coalesce("settled", "time"))
        .otherwise(pl.coalesce("failed_at", "time")),
        pl.coalesce("failure_frame", "frame"),
    )
    groups = (
        traced.with_columns(status=pl.coalesce("status", pl.when("retried").then("sent_status")))
        .group_by(
            "step",
            "stage",
            "method",
            "fault",
            "status",
            "unreachable",
            sender=pl.when(pl.col("status").is_not_null())
            .then(pl.coalesce("maker", "node"))
            .otherwise(pl.coalesce(silent, "node")),
        )
        .agg(
            count=pl.len(),
            first_time=time.min(),
            first_frame=frame.get(time.arg_min()),
            unanswered_beyond=pl.count("silent"),
            silent=pl.col("silent").drop_nulls().unique().sort(),
            accepted_beyond=pl.sum("accepted"),
        )
        .sort("step", "first_time", "sender", "method")
    )
    found = groups.collect().to_dicts()
    for row in found:
        row["stage"] = Stage(row["stage"])
        row["method"] = None if row["method"] is None else methods[row["method"]]
        row["fault"] = None if row["fault"] is None else Fault(FAULTS[row["fault"]])
    return [FailureGroup(**row) for row in found]


def _trace(rows: pl.LazyFrame, facts: Facts, keys: pl.Series) -> pl.LazyFrame:
    """Follows each failed request through its hops, which begin one after the other."""
    hops = facts.tables["transactions"].filter(pl.col("key").is_in(keys))
    hops = hops.select(
        *("key", "method", "start", "frame", "final_frame", "final_status"),
        sender=endpoint("src"),
        receiver=endpoint("dst"),
        ended=after("start", pl.col("final_response_ms")),
    )
    status, sender = pl.col("final_status"), pl.col("sender")
    challenged = status.is_in([401, 407]).fill_null(False)
    joined = rows.select("row", "key", "method", "retried", seen="status").join(hops, on=["key", "method"])
    # The try that failed is the first one that was not merely challenged or redirected.
    tried = joined.filter(
        (~challenged & ~status.is_between(300, 399).fill_null(False)) | (status == pl.col("seen"))
    )
    in_time = (status >= 300) & ((pl.col("ended") <= pl.first("ended")) | pl.col("retried"))
    onward = sender != sender.first()
    answered = (pl.first("seen").is_not_null() | pl.first("retried")) & in_time.any()
    return (
        tried.sort("start", "frame")
        .group_by("row")
        .agg(
            maker=pl.col("receiver").filter(in_time).last(),
            sent_status=status.filter(in_time).last(),
            failed_at=pl.when(answered)
            .then(pl.col("ended").filter(in_time).first())
            .otherwise(pl.first("start")),
            failure_frame=pl.when(answered)
            .then(pl.col("final_frame").filter(in_time).first())
            .otherwise(pl.first("frame")),
            silent=pl.when(onward.last() & status.last().is_null()).then(pl.last("receiver")),
            accepted=(onward.last() & (status.last() < 300)).fill_null(False),
        )
    )
