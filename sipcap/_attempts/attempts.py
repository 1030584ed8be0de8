"""Calls and registrations with what the DUT did to them. Numbers only, so that millions fit in memory."""

from dataclasses import dataclass

import polars as pl

from sipcap._attempts.dut import Dut
from sipcap._facts.codes import Outcome, endpoint, outcome_is
from sipcap._facts.facts import Facts

# Calls open with a REGISTER where this many follow one...
_OPENED_SHARE = 0.8
# ...under the same Call-ID, or after a pause this even: a script's, and not chance.
_PAUSE_SPREAD_MS = 1000

SUCCEEDED = outcome_is(Outcome.SUCCEEDED)
FAILED = outcome_is(Outcome.SERVER_ERROR, Outcome.TIMEOUT, Outcome.STALLED)
TIMED_OUT = outcome_is(Outcome.TIMEOUT, Outcome.STALLED)
REFUSED = outcome_is(Outcome.REJECTED, Outcome.AUTH_FAILED, Outcome.CANCELLED)
INCOMPLETE = outcome_is(Outcome.INCOMPLETE)
BYE_FAILED = pl.col("bye_timed_out") | (pl.col("bye_status") >= 408).fill_null(False)

_CALL_COLUMNS = [
    "key", "start", "outcome", "final_status", "first_response_ms", "srd_ms", "srd_status", "final_ms",
    "caller_ms", "sdt_s", "sdd_ms", "bye_status", "bye_timed_out", "late_answer", "invites",
    "retransmissions", "needless_retransmissions", "expects_audio", "audio_hops", "forward_hops",
    "backward_hops", "register_start", "register_pause_ms", "register_shares_call_id",
    "register_retransmissions",
]  # fmt: skip
_HANDLING_COLUMNS = ["forwarded", "inside_ms", "beyond_ms", "refusal_relayed", "failed_beyond", "swallowed"]


@dataclass(frozen=True)
class Attempts:
    """`offered` is when the generator began an attempt; null for one that never reached the DUT."""

    calls: pl.DataFrame
    registrations: pl.DataFrame
    calls_open_with_register: bool
    # Calls get through, and no leg out of the DUT is seen: its own time cannot be told from the callee's.
    one_sided: bool


def after(time: str, milliseconds: pl.Expr) -> pl.Expr:
    return pl.col(time) + (milliseconds * 1e6).cast(pl.Int64)


def gather_attempts(facts: Facts, dut: Dut) -> Attempts:
    at_dut = facts.tables["legs"].filter(dut.receives()).select("key", *_HANDLING_COLUMNS).collect()
    if at_dut["key"].n_unique() < at_dut.height:  # a spiral, or a cluster's members calling one another
        at_dut = at_dut.unique("key", keep="first", maintain_order=True)
    calls = facts.tables["calls"].select(_CALL_COLUMNS).join(at_dut.lazy(), on="key", how="left").collect()
    registrations = _registrations(facts, dut)
    reached = pl.col("forwarded").is_not_null() | (not dut.endpoints)
    got_through = calls.select((SUCCEEDED | (pl.col("srd_status") < 200)).any()).item()
    one_sided = bool(got_through) and not calls["forwarded"].any()
    opened = _open_with_register(calls.filter(reached) if calls["register_start"].count() else calls.clear())
    calls = calls.with_columns(
        offered=pl.when(reached).then(pl.coalesce("register_start", "start") if opened else "start"),
        inside_ms=pl.when(not one_sided).then("inside_ms"),
    )
    calls = calls.drop("register_start", "register_pause_ms", "register_shares_call_id")
    return Attempts(calls, registrations, opened, one_sided)


def _registrations(facts: Facts, dut: Dut) -> pl.DataFrame:
    reached = dut.receives() | dut.receives("next") | (not dut.endpoints)
    beyond = pl.when(~dut.receives("next")).then("beyond_ms")
    legs = facts.tables["request_legs"]
    rrd = pl.when(SUCCEEDED).then("final_ms")
    return (
        facts.tables["registrations"]
        .join(
            legs.filter(depth=0).unique("key").select("key", "beyond_ms", "failed_beyond"),
            on="key",
            how="left",
        )
        .join(
            legs.filter(depth=1).unique("key").select("key", next="dst", next_port="dst_port"),
            on="key",
            how="left",
        )
        .with_columns(pl.col("failed_beyond").fill_null(False))
        .select(
            *("key", "client", "user", "start", "binding", "outcome", "final_status", "first_response_ms"),
            *("final_ms", "caller_ms", "retransmissions", "needless_retransmissions", "opened_call"),
            offered=pl.when(reached).then("start"),
            rrd_ms=rrd,
            beyond_ms=beyond,
            inside_ms=(rrd - pl.col("caller_ms") - beyond.fill_null(0)).clip(0),
            failed_beyond=pl.col("failed_beyond") & ~endpoint("next").is_in(dut.endpoints).fill_null(False),
        )
        .collect()
    )


def _open_with_register(calls: pl.DataFrame) -> bool:
    pauses = calls["register_pause_ms"]
    if calls.is_empty() or calls["register_start"].count() < _OPENED_SHARE * calls.height:
        return False
    spread = (pauses.quantile(0.9) or 0) - (pauses.quantile(0.1) or 0)
    return calls["register_shares_call_id"].sum() >= _OPENED_SHARE * calls.height or spread < _PAUSE_SPREAD_MS


def offered_load(attempts: Attempts, of_calls: bool) -> pl.LazyFrame:
    """One row for each attempt that counts as load, whichever request it began with."""
    shared = ["key", "offered", "outcome", "final_status", "first_response_ms", "needless_retransmissions"]
    shared += [name for name in ("step", "steady") if name in attempts.calls.columns]
    decided = after("start", pl.col("final_ms"))
    registrations = attempts.registrations.lazy()
    if of_calls:
        # A REGISTER that failed kept its call from being made.
        registrations = registrations.filter(
            ~pl.col("opened_call") & ~SUCCEEDED & attempts.calls_open_with_register
        )
    load = registrations.select(
        *shared,
        "start",
        "retransmissions",
        "failed_beyond",
        decided=decided,
        closed=decided,
        bye_failed=False,
        bye_waits=False,
        rang=False,
    )
    if of_calls:
        hung_up = after("start", pl.col("final_ms") + 1e3 * pl.col("sdt_s") + pl.col("sdd_ms").fill_null(0))
        opening = pl.col("register_retransmissions") * int(attempts.calls_open_with_register)
        calls = attempts.calls.lazy().select(
            *shared,
            "start",
            pl.col("retransmissions") + opening,
            pl.col("failed_beyond").fill_null(False),
            decided=decided,
            closed=pl.when(SUCCEEDED).then(hung_up).otherwise(decided),
            bye_failed=BYE_FAILED,
            bye_waits=pl.col("sdt_s").is_not_null()
            & pl.col("bye_status").is_null()
            & ~pl.col("bye_timed_out"),
            rang=(pl.col("srd_status") < 200).fill_null(False),
        )
        load = pl.concat([calls, load])
    return load.filter(pl.col("offered").is_not_null())
