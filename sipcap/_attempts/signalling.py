"""RFC 6076's figures, for a whole capture or for each step. docs/metrics.md has the definitions."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from sipcap._attempts.attempts import SUCCEEDED, TIMED_OUT, UNREACHABLE
from sipcap._attempts.statistics import read_stats, share_pct, stats
from sipcap._facts.codes import CALL_OUTCOMES, OUTCOMES, REGISTRATION_OUTCOMES, Outcome, outcome_is

_STATUS = pl.col("final_status")
_BYE_UNDECIDED = (
    pl.col("bye_status").is_in([401, 407]).fill_null(True)
    & ~pl.col("bye_timed_out")
    & ~pl.col("bye_abandoned")
)
_ENDED_IN_FAILURE = outcome_is(Outcome.REJECTED, Outcome.SERVER_ERROR, Outcome.CANCELLED)

# §4.3, §4.5: the delays of successes and of failures are never pooled.
CALL_DELAYS = {
    "srd_ms": pl.when(SUCCEEDED).then("srd_ms"),
    "failed_srd_ms": pl.when(_ENDED_IN_FAILURE).then("srd_ms"),
    "answer_delay_ms": pl.when(SUCCEEDED).then("final_ms"),
    "first_response_ms": pl.col("first_response_ms"),
    "sdd_ms": pl.col("sdd_ms"),
    "sdt_s": pl.when(~pl.col("bye_timed_out")).then("sdt_s"),
    "failed_sdt_s": pl.when("bye_timed_out").then("sdt_s"),
    "dut_delay_ms": pl.when(SUCCEEDED).then("inside_ms"),
    "callee_delay_ms": pl.when(SUCCEEDED).then(pl.col("beyond_ms").cast(pl.Float64)),
}

_DECIDED = ~outcome_is(Outcome.INCOMPLETE)
_NOT_REDIRECTED = _DECIDED & ~outcome_is(Outcome.REDIRECTED)
# Each ratio's attempts, and those of them that it counts.
CALL_RATIOS = {
    "ser_pct": (_NOT_REDIRECTED, SUCCEEDED),  # §4.6
    "seer_pct": (_NOT_REDIRECTED, SUCCEEDED | _STATUS.is_in([480, 486, 600, 603])),  # §4.7
    "isa_pct": (_DECIDED, TIMED_OUT | UNREACHABLE | _STATUS.is_in([408, 500, 503, 504])),  # §4.8
    "scr_pct": (_DECIDED & ~(SUCCEEDED & _BYE_UNDECIDED), pl.col("bye_status") < 300),  # §4.9
}
REGISTRATION_RATIOS = {"ira_pct": (_DECIDED, _ENDED_IN_FAILURE | TIMED_OUT | UNREACHABLE)}  # §4.2


def _ratios(ratios: dict[str, tuple[pl.Expr, pl.Expr]]) -> list[pl.Expr]:
    return [
        part.sum().alias(f"{name}.{role}")
        for name, (among, counted) in ratios.items()
        for role, part in (("among", among), ("counted", among & counted))
    ]


def _read_ratios(row: dict[str, Any], names: Iterable[str]) -> dict[str, float | None]:
    return {name: share_pct(row.get(f"{name}.counted", 0), row.get(f"{name}.among", 0)) for name in names}


_COUNTS = [
    pl.len().alias("attempts"),
    pl.col("retransmissions").cast(pl.Int64).sum(),
    *(outcome_is(outcome).sum().alias(outcome) for outcome in OUTCOMES),
]

CALL_FIGURES = [
    *_COUNTS,
    *(figure for name in CALL_DELAYS for figure in stats(name)),
    *_ratios(CALL_RATIOS),
    pl.col("late_answer").sum().alias("late_answers"),
    pl.col("invites").cast(pl.Int64).sum(),
]
# Of registrations too.
REQUEST_FIGURES = [*_COUNTS, *stats("delay_ms"), *_ratios(REGISTRATION_RATIOS)]


def call_samples(calls: pl.LazyFrame, counted: pl.Expr | bool = True) -> pl.LazyFrame:
    """Ready for CALL_FIGURES. Only `counted` rows give delays; all give counts."""
    return calls.with_columns(**{name: pl.when(counted).then(delay) for name, delay in CALL_DELAYS.items()})


def request_samples(requests: pl.LazyFrame, counted: pl.Expr) -> pl.LazyFrame:
    return requests.with_columns(delay_ms=pl.when(counted).then("delay_ms"))


def _counts(row: dict[str, Any], names: list[str]) -> dict[str, Any]:
    outcomes = {name: row.get(outcome, 0) for name, outcome in zip(names, OUTCOMES, strict=True)}
    return {
        "attempts": row.get("attempts", 0),
        "outcomes": outcomes,
        "retransmissions": row.get("retransmissions", 0),
    }


def describe_calls(row: dict[str, Any]) -> dict[str, Any]:
    return {
        **_counts(row, CALL_OUTCOMES),
        "invites": row.get("invites", 0),
        "late_answers": row.get("late_answers", 0),
        **{name: read_stats(row, name) for name in CALL_DELAYS},
        **_read_ratios(row, CALL_RATIOS),
    }


def describe_registrations(row: dict[str, Any]) -> dict[str, Any]:
    return {
        **_counts(row, REGISTRATION_OUTCOMES),
        "rrd_ms": read_stats(row, "delay_ms"),  # §4.1
        **_read_ratios(row, REGISTRATION_RATIOS),
    }


def describe_requests(row: dict[str, Any]) -> dict[str, Any]:
    return {**_counts(row, OUTCOMES), "delay_ms": read_stats(row, "delay_ms")}
