"""How much the capture lost, from what the traffic proves was sent: a response its request, an ACK its
response."""

import math
from typing import NamedTuple

import polars as pl

from sipcap._attempts.attempts import Kind
from sipcap._attempts.dut import Dut
from sipcap._facts.codes import Fault, fault_is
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


def estimate_capture_loss(facts: Facts, dut: Dut, plan: Plan) -> dict[int, CaptureLoss]:
    """By step. It is empty where nothing shows any loss."""
    calls = plan.attempts.calls.select("step", missed="final_response_missed").drop_nulls("step")
    requests = facts.tables["missed_requests"].collect()
    if requests.height + calls["missed"].sum() < _FEWEST_PROOFS:
        return {}
    # A capture that begins under load opens with responses to requests that were sent before it.
    longest_ms = max(plan.attempts.of(kind).select(pl.max("final_ms")).item() or 0 for kind in Kind)
    lead_in = facts.first_time + min(round(longest_ms * 1e6), facts.timeout_ns)
    missed = requests.lazy().filter(pl.col("time") > lead_in).with_columns(missed=True)
    seen = facts.tables["transactions"].select(time="start", server="dst", missed=False)
    at_dut = pl.concat([missed, seen]).filter(pl.col("server").is_in(dut.hosts) | (not dut.hosts))
    proofs = pl.concat(
        [at_dut.select(step_of(pl.col("time"), plan.steps).alias("step"), "missed"), calls.lazy()]
    )
    by_step = proofs.drop_nulls("step").group_by("step").agg(pl.sum("missed"), pl.len()).collect()
    if by_step["missed"].sum() < _FEWEST_PROOFS:
        return {}
    return {step: CaptureLoss(missed, proved) for step, missed, proved in by_step.rows()}


def without_captures_gaps(outcomes: pl.LazyFrame, losses: dict[int, CaptureLoss]) -> pl.LazyFrame:
    """A request that is unanswered and yet not sent again looks just like one whose response the capture
    lost, an unmet challenge like a lost retry, and the DUT's hang-up like a lost BYE. As many as its loss
    explains are no failures."""
    if not losses:
        return outcomes
    expected = {step: loss.highest_share * loss.proved for step, loss in losses.items()}
    explained = {step: math.ceil(count + 2 * math.sqrt(count)) for step, count in expected.items()}
    unmet_challenge = pl.col("refused") & pl.col("status").is_in([401, 407])
    unrepeated = (pl.col("timed_out") | pl.col("overdue") | unmet_challenge) & pl.col("retransmissions").eq(0)
    room = pl.col("step").replace_strict(explained, default=0)
    suspect = unrepeated | fault_is(Fault.HUNG_UP)
    gap = suspect & (suspect.cum_sum().over("step", order_by="time") <= room)
    cleared = pl.col("failed", "timed_out", "unrepeated", "overdue", "refused", "incomplete") & ~gap
    missed = pl.col("final_missed") | gap & ~pl.col("hang_up")
    return (
        outcomes.with_columns(cleared, final_missed=missed, fault=pl.when(~gap).then("fault"))
        .collect()
        .lazy()
    )
