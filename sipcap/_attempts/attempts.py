"""Attempts of any method, with what the DUT did to them. Numbers only, so that millions fit in memory."""

from concurrent.futures import Future
from dataclasses import dataclass
from enum import StrEnum, auto

import polars as pl

from sipcap._attempts import faults
from sipcap._attempts.connections import Secured, secure_connections
from sipcap._attempts.dut import Dut
from sipcap._attempts.groundwork import OF_ANY_ATTEMPT
from sipcap._attempts.handling import handling
from sipcap._facts.codes import Outcome, endpoint, outcome_is
from sipcap._facts.facts import Facts
from sipcap._facts.keys import with_row_of_key

# Calls open with a REGISTER where this many follow one...
_OPENED_SHARE = 0.8
# ...under the same Call-ID, or after a pause this even: a script's, and not chance.
_PAUSE_SPREAD_MS = 1000

SUCCEEDED = outcome_is(Outcome.SUCCEEDED)
FAILED = outcome_is(Outcome.SERVER_ERROR, Outcome.TIMEOUT, Outcome.STALLED, Outcome.UNREACHABLE)
UNREACHABLE = outcome_is(Outcome.UNREACHABLE)
TIMED_OUT = outcome_is(Outcome.TIMEOUT, Outcome.STALLED)
REFUSED = outcome_is(Outcome.REJECTED, Outcome.AUTH_FAILED, Outcome.CANCELLED)
INCOMPLETE = outcome_is(Outcome.INCOMPLETE)
BYE_FAILED = pl.col("bye_timed_out") | (pl.col("bye_status") >= 408).fill_null(pl.col("bye_abandoned"))
# A node of the DUT failed it, whatever another then made of it.
RETRIED = pl.col("retried_from").is_not_null()


class Kind(StrEnum):
    """Each is also the name of its table."""

    CALLS = auto()
    REGISTRATIONS = auto()
    REQUESTS = auto()


@dataclass(frozen=True)
class Attempts:
    """`offered` is when the generator began an attempt; null for one that never reached the DUT.

    `calls` has the rows of its table of facts, in their order.
    """

    calls: pl.DataFrame
    registrations: pl.DataFrame
    requests: pl.DataFrame
    calls_open_with_register: bool
    # Calls get through, and no leg out of the DUT is seen: its own time cannot be told from the callee's.
    one_sided: bool
    # See `faults`. A connection that failed stands for an attempt of one kind that could not be sent.
    after_answer: pl.DataFrame
    failed_connections: pl.DataFrame
    connected_kind: Kind
    secured: Secured | None = None

    @property
    def load_is_hidden(self) -> bool:
        return bool(self.secured and self.secured.load_is_hidden)

    @property
    def only_connections(self) -> bool:
        """The load is TLS connections in which no SIP was read."""
        stand_ins = self.secured is not None and self.secured.stand_ins.height > 0
        return stand_ins and self.connected_kind is Kind.REQUESTS and not self.requests["offered"].count()

    def has_load(self, kind: Kind) -> bool:
        return bool(
            self.of(kind)["offered"].count()
            or (kind is self.connected_kind and self.failed_connections.height)
        )

    def of(self, kind: Kind) -> pl.DataFrame:
        return {Kind.CALLS: self.calls, Kind.REGISTRATIONS: self.registrations}.get(kind, self.requests)


def after(time: str, milliseconds: pl.Expr) -> pl.Expr:
    # A delay always fits, and the check would double the cost.
    return pl.col(time) + (milliseconds * 1e6).cast(pl.Int64, wrap_numerical=True)


def gather_attempts(facts: Facts, judged_calls: Future[pl.LazyFrame], dut: Dut) -> Attempts:
    tables = facts.tables
    onward = handling(tables["request_legs"], dut).lazy()
    registrations, requests = pl.collect_all(
        [
            _transactional(tables["registrations"], onward, dut, "client", "user", "binding", "opened_call"),
            _transactional(tables["requests"], onward, dut, "method"),
        ]
    )
    handled = handling(tables["legs"], dut)
    calls = with_row_of_key(judged_calls.result().collect(engine="in-memory"), handled)
    reached = pl.col("forwarded").is_not_null() | (not dut.endpoints)
    got_through = calls.select((SUCCEEDED | (pl.col("srd_status") < 200)).any()).item()
    one_sided = bool(got_through) and not calls["forwarded"].any()
    opened = _open_with_register(calls.filter(reached) if calls["register_start"].count() else calls.clear())
    calls = calls.with_columns(
        offered=pl.when(reached).then(pl.coalesce("register_start", "start") if opened else "start"),
        inside_ms=pl.when(not one_sided).then("inside_ms"),
    )
    calls = calls.drop("register_start", "register_pause_ms", "register_shares_call_id")
    if secured := secure_connections(facts, dut, list(Kind)):
        opener = tables["calls"].select("key", opener=pl.coalesce("register_key", "key") if opened else "key")
        calls = _from_the_syn(calls, opener.collect().join(secured.openers, left_on="opener", right_on="key"))
        registrations, requests = (_from_the_syn(rows, secured.openers) for rows in (registrations, requests))
    connected, connections = faults.failed_connections(facts, dut, list(Kind), secured)
    return Attempts(
        faults.with_retries(calls, tables["legs"], dut),
        faults.with_retries(registrations, tables["request_legs"], dut),
        faults.with_retries(requests, tables["request_legs"], dut),
        opened,
        one_sided,
        faults.after_answer(facts, calls, dut),
        connections.with_columns(offered="start"),
        Kind.CALLS if opened and connected == Kind.REGISTRATIONS else Kind(connected),
        secured,
    )


def _from_the_syn(rows: pl.DataFrame, openers: pl.DataFrame) -> pl.DataFrame:
    """A queue in the handshakes holds requests back, so only the SYNs show the rate that was offered."""
    rows = rows.join(openers.select("key", "connected"), on="key", how="left", maintain_order="left")
    offered = pl.when(pl.col("offered").is_not_null()).then(pl.min_horizontal("connected", "offered"))
    return rows.with_columns(offered=offered).drop("connected")


def _transactional(rows: pl.LazyFrame, onward: pl.LazyFrame, dut: Dut, *own: str) -> pl.LazyFrame:
    """Attempts that end with their final response. One that took a single hop has no legs."""
    reached = dut.receives() | pl.col("server").is_not_null() | (not dut.endpoints)
    delay = pl.when(SUCCEEDED).then("final_ms")
    return rows.join(onward, on="key", how="left").select(
        *OF_ANY_ATTEMPT,
        *own,
        "beyond_ms",
        pl.col("failed_beyond").fill_null(False),
        pl.col("server", "node").fill_null(endpoint("dst")),
        offered=pl.when(reached).then("start"),
        delay_ms=delay,
        inside_ms=(delay - pl.col("caller_ms") - pl.col("beyond_ms").fill_null(0)).clip(0),
    )


def _open_with_register(calls: pl.DataFrame) -> bool:
    pauses = calls["register_pause_ms"]
    if calls.is_empty() or calls["register_start"].count() < _OPENED_SHARE * calls.height:
        return False
    spread = (pauses.quantile(0.9) or 0) - (pauses.quantile(0.1) or 0)
    return calls["register_shares_call_id"].sum() >= _OPENED_SHARE * calls.height or spread < _PAUSE_SPREAD_MS


def offered_load(attempts: Attempts, kind: Kind) -> pl.LazyFrame:
    """One row for each attempt of a kind that reached the DUT, whichever request it began with.

    `decided` is its final response, `released` its BYE, and `closed` the BYE's answer.
    """
    shared = [
        "key",
        "offered",
        "start",
        "src",
        "outcome",
        "final_status",
        "first_response_ms",
        "node",
        "server",
        "retried_from",
    ]
    shared += ["needless_retransmissions", *(n for n in ("step", "steady") if n in attempts.calls.columns)]
    decided = after("start", pl.coalesce("final_ms", "unreachable_ms"))
    rows = attempts.of(Kind.REQUESTS if kind is Kind.REQUESTS else Kind.REGISTRATIONS).lazy()
    if kind is Kind.CALLS:
        # A REGISTER that failed kept its call from being made.
        rows = rows.filter(~pl.col("opened_call") & ~SUCCEEDED & attempts.calls_open_with_register)
    load = rows.select(
        *shared,
        "retransmissions",
        "failed_beyond",
        method=pl.col("method") if kind is Kind.REQUESTS else pl.lit(None, pl.UInt16),
        decided=decided,
        released=decided,
        closed=decided,
        rang=False,
        final_response_missed=False,
    )
    if kind is Kind.CALLS:
        # A BYE that timed out without being sent again was answered where the capture did not see it.
        seen = ~pl.col("bye_timed_out") | (pl.col("retransmissions") > 0)
        bye = pl.when(seen).then(pl.col("final_ms") + 1e3 * pl.col("sdt_s"))
        opening = pl.col("register_retransmissions") * int(attempts.calls_open_with_register)
        calls = attempts.calls.lazy().select(
            *shared,
            pl.col("retransmissions") + opening,
            pl.col("failed_beyond").fill_null(False),
            method=pl.lit(None, pl.UInt16),
            decided=decided,
            released=pl.when(SUCCEEDED).then(after("start", bye)).otherwise(decided),
            closed=pl.when(SUCCEEDED)
            .then(after("start", bye + pl.col("sdd_ms").fill_null(0)))
            .otherwise(decided),
            rang=(pl.col("srd_status") < 200).fill_null(False),
            final_response_missed="final_response_missed",
        )
        load = pl.concat([calls, load])
    if kind is attempts.connected_kind and attempts.failed_connections.height:
        ended = pl.coalesce(after("start", pl.col("settled_ms")), pl.when(UNREACHABLE).then("start"))
        connections = attempts.failed_connections.lazy().with_columns(
            **dict.fromkeys(["decided", "released", "closed"], ended),
            **dict.fromkeys(["retransmissions", "needless_retransmissions"], pl.lit(0, pl.UInt32)),
            **dict.fromkeys(["failed_beyond", "rang", "final_response_missed"], False),
            server="node",
        )
        if kind is Kind.REQUESTS:
            connections = connections.with_columns(
                method=pl.lit(attempts.requests["method"].mode().min(), pl.UInt16)
            )
        load = pl.concat([load, connections.drop("settled_ms")], how="diagonal")
    return load.filter(pl.col("offered").is_not_null())
