"""How much the capture lost, from what the traffic proves was sent: a response its request, an ACK its
response."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from sipcap._attempts.attempts import Kind, after
from sipcap._attempts.dut import Dut
from sipcap._facts.codes import SECOND, Fault, fault_is
from sipcap._facts.facts import Facts
from sipcap._load.plan import Plan, step_of
from sipcap._measures.intervals import upper_bound

# Fewer in a whole test are strays, such as a very late response.
_FEWEST_PROOFS = 3


class CaptureLoss(NamedTuple):
    """In one step: of so many messages that something else proves, so many are not in the capture."""

    missed: int = 0
    proved: int = 0

    @property
    def share(self) -> float:
        return self.missed / self.proved if self.proved else 0.0

    @property
    def highest_share(self) -> float:
        return upper_bound(self.missed, self.proved) if self.proved else 0.0


def estimate_capture_loss(
    facts: Facts, dut: Dut, plan: Plan, outgoing: bool = False
) -> dict[int, CaptureLoss]:
    """By step, of the DUT's exchanges with its callers; or with `outgoing`, of all that the DUT sent, since a
    mirror can lose one direction alone. It is empty where nothing shows any loss."""
    calls = plan.attempts.calls.select("step", missed="final_response_missed").drop_nulls("step")
    requests = facts.tables["missed_requests"].collect()
    if requests.height + calls["missed"].sum() < _FEWEST_PROOFS:
        return {}
    # A capture that begins under load opens with responses to requests that were sent before it.
    longest_ms = max(plan.attempts.of(kind).select(pl.max("final_ms")).item() or 0 for kind in Kind)
    lead_in = facts.first_time + min(round(longest_ms * 1e6), facts.timeout_ns)
    missed = requests.lazy().filter(pl.col("time") > lead_in).with_columns(missed=True)
    seen = facts.tables["transactions"].select(time="start", server="dst", missed=False)
    to_dut = pl.col("server").is_in(dut.hosts)
    chosen = pl.concat([missed, seen]).filter((to_dut != outgoing) | (not dut.hosts))
    proofs = pl.concat(
        [chosen.select(step_of(pl.col("time"), plan.steps).alias("step"), "missed"), calls.lazy()]
    )
    by_step = proofs.drop_nulls("step").group_by("step").agg(pl.sum("missed"), pl.len()).collect()
    if by_step["missed"].sum() < _FEWEST_PROOFS:
        return {}
    return {step: CaptureLoss(missed, proved) for step, missed, proved in by_step.rows()}


def _unanswered_but_hung_up(facts: Facts, plan: Plan) -> pl.Series:
    """The keys of calls with no answer in the capture, whose BYE was accepted all the same."""
    bye = pl.col("method").is_in([n for n, name in enumerate(facts.totals["methods"]) if name == "BYE"])
    accepted = facts.tables["transactions"].filter(bye, pl.col("final_status").is_between(200, 299))
    calls = plan.attempts.calls.lazy().filter(pl.col("final_status").is_null()).select("key")
    return calls.join(accepted, on="key", how="semi").collect()["key"]


def without_captures_gaps(
    outcomes: pl.LazyFrame, facts: Facts, plan: Plan, losses: dict[int, CaptureLoss]
) -> pl.LazyFrame:
    """A request that is unanswered and yet not sent again looks just like one whose response the capture
    lost, an unmet challenge like a lost retry, and the DUT's hang-up like a lost BYE. As many as its loss
    could explain are no failures, but those that it hardly would have `maybe_failed`."""
    if not losses:
        return outcomes.with_columns(maybe_failed=False)

    def explained(suspect: pl.Expr, exposed: Mapping[int, float]) -> pl.Expr:
        """`exposed` counts, by step, the messages whose loss would look like that."""
        expected = {step: loss.highest_share * exposed.get(step, 0) for step, loss in losses.items()}
        most = {step: math.ceil(count + 2 * math.sqrt(count)) for step, count in expected.items()}
        room = pl.col("step").replace_strict(most, default=0)
        return suspect & (suspect.cum_sum().over("step", order_by="time") <= room)

    unmet_challenge = pl.col("refused") & pl.col("status").is_in([401, 407])
    unrepeated = (pl.col("timed_out") | pl.col("overdue") | unmet_challenge) & pl.col("retransmissions").eq(0)
    gap = explained(unrepeated, {step: loss.proved for step, loss in losses.items()})
    maybe_failed = pl.lit(False)
    if plan.of_calls:
        # A call has one BYE to lose the answer to. Its own answer goes unseen only if the ACK is lost too.
        calls = dict(plan.attempts.calls.group_by("step").len().rows())
        without_ack = {step: loss.highest_share * calls.get(step, 0) for step, loss in losses.items()}
        hung_up = pl.col("key").is_in(_unanswered_but_hung_up(facts, plan).implode())
        suspect, bye = unrepeated & pl.col("timed_out") & ~hung_up, pl.col("hang_up")
        likely = explained(suspect & ~bye, without_ack) | explained(suspect & bye, calls)
        maybe_failed = gap & suspect & ~likely
    gap |= explained(fault_is(Fault.HUNG_UP), _short_calls(plan))
    cleared = pl.col("failed", "timed_out", "unrepeated", "overdue", "refused", "incomplete") & ~gap
    missed = pl.col("final_missed") | gap & ~pl.col("hang_up")
    changed = {"final_missed": missed, "maybe_failed": maybe_failed, "fault": pl.when(~gap).then("fault")}
    return outcomes.with_columns(cleared, **changed).collect().lazy()


def _short_calls(plan: Plan) -> dict[int, int]:
    """By step, the calls that ended as soon as those that the DUT seems to have dropped. A BYE lost from any
    other call shows no early end."""
    dropped = plan.attempts.after_answer.filter(fault_is(Fault.HUNG_UP)).select("key", "time")
    calls = plan.attempts.calls.select("key", "step", "sdt_s", answered=after("start", pl.col("final_ms")))
    lasted_s = (pl.col("time") - pl.col("answered")) / SECOND
    short = pl.col("time").is_not_null() | (pl.col("sdt_s") <= lasted_s.max())
    return dict(calls.join(dropped, on="key", how="left").filter(short).group_by("step").len().rows())
