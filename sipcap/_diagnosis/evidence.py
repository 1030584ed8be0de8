"""Frames and calls that show a verdict, for an engineer or a vendor to open."""

from enum import StrEnum, auto
from typing import NamedTuple

import polars as pl

from sipcap._assess.verdict import Verdict
from sipcap._attempts.attempts import SUCCEEDED, Kind
from sipcap._attempts.media import loss_pct
from sipcap._diagnosis.failed_requests import FailureGroup
from sipcap._facts.codes import SECOND
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan, Step
from sipcap._measures.names import MEDIA_CRITERIA


class Sign(StrEnum):
    FIRST_RETRANSMISSION = auto()
    FIRST_FAILURE = auto()
    # These went into the DUT and never came out.
    LOST_RINGING = auto()
    LOST_FINALS = auto()
    LOST_INVITES = auto()


class Evidence(NamedTuple):
    """`amount` is the seconds into the step for a first event, and otherwise a count."""

    sign: Sign
    frame: int
    amount: float


class WorstCall(NamedTuple):
    call_id: str
    step: int | None
    srd_ms: float | None


def find_evidence(facts: Facts, plan: Plan, step: Step, failures: list[FailureGroup]) -> list[Evidence]:
    def in_step(table: str, kind: Kind, wanted: pl.Expr, time: str, frame: str) -> pl.LazyFrame:
        keys = plan.attempts.of(kind).lazy().filter((pl.col("step") == step.number) & wanted).select("key")
        rows = facts.tables[table].select("key", time=time, frame=frame).join(keys, on="key", how="semi")
        return rows.drop_nulls()

    kinds = [
        plan.kind,
        *([Kind.REGISTRATIONS] if plan.attempts.calls_open_with_register and plan.of_calls else []),
    ]
    resent = (pl.col("retransmissions") > 0, "first_retransmission", "first_retransmission_frame")
    resends = pl.concat(in_step(kind, kind, *resent) for kind in kinds)
    queries = {
        Sign.FIRST_RETRANSMISSION: resends.select(pl.min("frame"), (pl.min("time") - step.start) / SECOND)
    }
    swallowed = pl.col("swallowed")
    if plan.of_calls and not plan.attempts.one_sided:
        for sign, wanted in (
            (Sign.LOST_RINGING, SUCCEEDED & swallowed.is_between(100, 199)),
            (Sign.LOST_FINALS, swallowed >= 200),
            (Sign.LOST_INVITES, swallowed == 0),
        ):
            legs = in_step("legs", Kind.CALLS, wanted, "start", "swallowed_frame")
            queries[sign] = legs.select(pl.min("frame"), pl.n_unique("key"))
    rows = [frame.row(0) for frame in pl.collect_all(queries.values())]
    found = [Evidence(sign, *row) for sign, row in zip(queries, rows, strict=True) if row[0] is not None]
    firsts = [
        (one.first_time, one.first_frame) for one in failures if one.step == step.number and one.first_frame
    ]
    return found + [
        Evidence(Sign.FIRST_FAILURE, frame, (time - step.start) / SECOND)
        for time, frame in sorted(firsts)[:1]
    ]


def find_worst_call(facts: Facts, plan: Plan, streams: pl.DataFrame, verdict: Verdict) -> WorstCall | None:
    """The slowest; or where media gave out, the one with the worst stream."""
    calls = plan.attempts.calls.select("key", "step", "srd_ms").with_row_index()
    worst = calls.filter(pl.col("srd_ms") == pl.max("srd_ms")).top_k(1, by="key")
    if verdict.gave_out and any(one.criterion in MEDIA_CRITERIA for one in verdict.gave_out.failures):
        by = [loss_pct(), pl.col("max_delta_ms"), pl.col("key")]
        worst = calls.join(streams.drop_nulls("key").top_k(1, by=by), on="key", how="semi")
    for row, _, step, srd_ms in worst.rows():
        # The calls are in the order of their table of facts, so one batch of Call-IDs is read.
        call_id = facts.tables["calls"].select("call_id").slice(row, 1).collect().item()
        return WorstCall(call_id, step, srd_ms)
    return None
